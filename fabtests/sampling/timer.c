/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A PMPI tool to compare with. Preloaded, it times MPI calls, and each rank writes TIMER_DIR/RANK:
 * "run SECONDS", and then "CALL COUNT SENT_BYTES SECONDS" for each call that was made.
 */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static struct total {
	const char *call;
	long count;
	long bytes;
	double seconds;
	struct total *next;
} * totals;
static double started;

static long bytes_of(int count, MPI_Datatype type)
{
	int size;

	PMPI_Type_size(type, &size);
	return (long)count * size;
}

static void charge(struct total *total, double seconds, long bytes)
{
	if (!total->count++) {
		total->next = totals;
		totals = total;
	}
	total->seconds += seconds;
	total->bytes += bytes;
}

#define TIMED(name, sent, parameters, ...)                     \
	int name parameters                                    \
	{                                                      \
		static struct total total = { .call = #name }; \
		double since = PMPI_Wtime();                   \
		int result = P##name(__VA_ARGS__);             \
		double seconds = PMPI_Wtime() - since;         \
                                                               \
		charge(&total, seconds, sent);                 \
		return result;                                 \
	}

/* clang-format off */
TIMED(MPI_Send, bytes_of(count, type),
      (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      buf, count, type, to, tag, comm)
TIMED(MPI_Recv, 0,
      (void *buf, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status),
      buf, count, type, from, tag, comm, status)
TIMED(MPI_Irecv, 0,
      (void *buf, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request),
      buf, count, type, from, tag, comm, request)
TIMED(MPI_Sendrecv, bytes_of(out_count, out_type),
      (const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in,
       int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status),
      out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status)
TIMED(MPI_Wait, 0, (MPI_Request *request, MPI_Status *status), request, status)
TIMED(MPI_Barrier, 0, (MPI_Comm comm), comm)
TIMED(MPI_Bcast, bytes_of(count, type),
      (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm),
      buf, count, type, root, comm)
TIMED(MPI_Reduce, bytes_of(count, type),
      (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm),
      in, out, count, type, op, root, comm)
TIMED(MPI_Allreduce, bytes_of(count, type),
      (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      in, out, count, type, op, comm)
TIMED(MPI_Scan, bytes_of(count, type),
      (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      in, out, count, type, op, comm)
TIMED(MPI_Cart_create, 0,
      (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder, MPI_Comm *grid),
      comm, count, sizes, periods, reorder, grid)
TIMED(MPI_Comm_free, 0, (MPI_Comm *comm), comm)
/* clang-format on */

/* Like Score-P and mpiP, it may make calls of its own: here a barrier before each gather. */
int MPI_Gather(const void *out, int out_count, MPI_Datatype out_type, void *in, int in_count,
	       MPI_Datatype in_type, int root, MPI_Comm comm)
{
	static struct total total = { .call = "MPI_Gather" };
	double since = PMPI_Wtime(), seconds;
	int result;

	PMPI_Barrier(comm);
	result = PMPI_Gather(out, out_count, out_type, in, in_count, in_type, root, comm);
	seconds = PMPI_Wtime() - since;
	charge(&total, seconds, bytes_of(out_count, out_type));
	return result;
}

int MPI_Init(int *argc, char ***argv)
{
	int result = PMPI_Init(argc, argv);

	started = PMPI_Wtime();
	return result;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
	int result = PMPI_Init_thread(argc, argv, required, provided);

	started = PMPI_Wtime();
	return result;
}

int MPI_Finalize(void)
{
	double run = PMPI_Wtime() - started;
	char path[4096];
	int rank, result;
	FILE *file;

	PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
	result = PMPI_Finalize();
	snprintf(path, sizeof(path), "%s/%d", getenv("TIMER_DIR"), rank);
	file = fopen(path, "w");
	if (!file)
		abort();
	fprintf(file, "run %f\n", run);
	for (const struct total *total = totals; total; total = total->next)
		fprintf(file, "%s %ld %ld %f\n", total->call, total->count, total->bytes,
			total->seconds);
	fclose(file);
	return result;
}
