/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The ground truth: preloaded, it times MPI calls, each by its return address. Each rank
 * writes TIMER_DIR/RANK: "run SECONDS", then "CALL MODULE OFFSET SECONDS" for each site.
 */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SITES 4096

static struct site {
	const char *call;
	void *address;
	double seconds;
} sites[SITES];
static double started;

static void charge(const char *call, void *address, double since)
{
	size_t i = (uintptr_t)address % SITES;

	while (sites[i].address && sites[i].address != address)
		i = (i + 1) % SITES;
	sites[i] = (struct site){ call, address, sites[i].seconds + PMPI_Wtime() - since };
}

#define TIMED(call, parameters, ...)                               \
	int call parameters                                        \
	{                                                          \
		double since = PMPI_Wtime();                       \
		int result = P##call(__VA_ARGS__);                 \
                                                                   \
		charge(#call, __builtin_return_address(0), since); \
		return result;                                     \
	}

/* clang-format off */
TIMED(MPI_Send, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      buf, count, type, to, tag, comm)
TIMED(MPI_Ssend, (const void *buf, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm),
      buf, count, type, to, tag, comm)
TIMED(MPI_Recv, (void *buf, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
		 MPI_Status *status),
      buf, count, type, from, tag, comm, status)
TIMED(MPI_Irecv, (void *buf, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
		  MPI_Request *request),
      buf, count, type, from, tag, comm, request)
TIMED(MPI_Sendrecv, (const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag,
		     void *in, int in_count, MPI_Datatype in_type, int from, int in_tag,
		     MPI_Comm comm, MPI_Status *status),
      out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status)
TIMED(MPI_Wait, (MPI_Request *request, MPI_Status *status), request, status)
TIMED(MPI_Test, (MPI_Request *request, int *done, MPI_Status *status), request, done, status)
TIMED(MPI_Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]),
      count, requests, statuses)
TIMED(MPI_Barrier, (MPI_Comm comm), comm)
TIMED(MPI_Bcast, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm),
      buf, count, type, root, comm)
TIMED(MPI_Allreduce, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
		      MPI_Comm comm),
      in, out, count, type, op, comm)
TIMED(MPI_Scan, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      in, out, count, type, op, comm)
TIMED(MPI_Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[],
			int reorder, MPI_Comm *grid),
      comm, count, sizes, periods, reorder, grid)
/* clang-format on */

int MPI_Init(int *argc, char ***argv)
{
	int result = PMPI_Init(argc, argv);

	started = PMPI_Wtime();
	return result;
}

int MPI_Finalize(void)
{
	double run = PMPI_Wtime() - started;
	char path[4096];
	Dl_info module;
	FILE *file;
	int rank;

	PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
	snprintf(path, sizeof(path), "%s/%d", getenv("TIMER_DIR"), rank);
	file = fopen(path, "w");
	if (!file)
		return PMPI_Abort(MPI_COMM_WORLD, 1);
	fprintf(file, "run %f\n", run);
	for (struct site *site = sites; site < sites + SITES; site++)
		if (site->address && dladdr(site->address, &module))
			fprintf(file, "%s %s %tx %f\n", site->call, module.dli_fname,
				(char *)site->address - (char *)module.dli_fbase, site->seconds);
	fclose(file);
	return PMPI_Finalize();
}
