/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Makes calls of every kind on three ranks, and checks their results. For each it writes what should
 * be recorded to expected.RANK: "RANK CALL SENT_BYTES RECEIVED_BYTES".
 */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RANKS 3
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__))
#define CALL_AS(name, function, sent, received, ...) \
	(EXPECT(!MPI_##function(__VA_ARGS__)), note(#name, sent, received))
#define CALL(name, ...) CALL_AS(name, name, __VA_ARGS__)

static int rank, left, right, out[64], in[64];
static MPI_Request requests[8];
static MPI_Status statuses[8];
/* GCC would take the constant for an array that is too short. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;
static FILE *notes;

static void fail(int line)
{
	fprintf(stderr, "rank %d failed at line %d\n", rank, line);
	exit(1);
}

static void note(const char *name, int sent, int received)
{
	fprintf(notes, "%d MPI_%s %d %d\n", rank, name, sent, received);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few of these calls. */
static void blocking_messages(void)
{
	static char buffer[4096];
	MPI_Datatype strided;
	void *detached;
	int size;

	CALL(Sendrecv, 12, 12, out, 3, MPI_INT, right, 1, in, 50, MPI_INT, MPI_ANY_SOURCE,
	     MPI_ANY_TAG, WORLD, statuses);
	EXPECT(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 1 && in[0] == left);
	CALL(Barrier, 0, 0, WORLD);
	CALL(Sendrecv_replace, 16, 16, in, 2, MPI_DOUBLE, left, 2, right, 2, WORLD, IGNORE);
	CALL(Send, 0, 0, out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	CALL(Recv, 0, 0, in, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);

	MPI_Type_vector(3, 2, 4, MPI_INT, &strided);
	CALL(Type_commit, 0, 0, &strided);
	MPI_Buffer_attach(buffer, sizeof(buffer));
	CALL(Bsend, 48, 0, out, 2, strided, right, 3, WORLD);
	CALL(Type_free, 0, 0, &strided);
	CALL(Probe, 0, 0, left, MPI_ANY_TAG, WORLD, IGNORE);
	CALL(Recv, 0, 48, in, 64, MPI_INT, left, MPI_ANY_TAG, WORLD, IGNORE);

	/* MPI gives this one the handle that it has just taken back. */
	MPI_Type_contiguous(5, MPI_CHAR, &strided);
	CALL(Type_commit, 0, 0, &strided);
	CALL(Bsend, 5, 0, out, 1, strided, right, 3, WORLD);
	CALL(Recv, 0, 5, in, 1, strided, left, 3, WORLD, IGNORE);
	CALL(Type_free, 0, 0, &strided);
	CALL(Buffer_detach, 0, 0, &detached, &size);
}

static void nonblocking_messages(void)
{
	int done = 0, index, indices[8];
	MPI_Message message;

	for (int i = 0; i < 3; i++)
		CALL(Irecv, 0, 8, &in[8 * i], 8, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, &requests[i]);
	for (int i = 3; i < 6; i++)
		CALL(Isend, 8, 0, out, 2, MPI_INT, right, 4, WORLD, &requests[i]);
	CALL(Waitany, 0, 0, 3, requests, &index, IGNORE);
	for (int left_over = 2; left_over; left_over -= done)
		CALL(Waitsome, 0, 0, 3, requests, &done, indices, statuses);
	CALL(Waitany, 0, 0, 3, requests, &index, IGNORE);
	EXPECT(index == MPI_UNDEFINED);
	CALL(Waitall, 0, 0, 6, requests, statuses);

	CALL(Irecv, 0, 12, in, 8, MPI_INT, MPI_ANY_SOURCE, 10, WORLD, &requests[0]);
	CALL(Isend, 12, 0, out, 3, MPI_INT, right, 10, WORLD, &requests[1]);
	CALL(Waitall, 0, 0, 2, requests, no_statuses);

	CALL(Issend, 4, 0, out, 1, MPI_INT, left, 5, WORLD, &requests[0]);
	CALL(Mprobe, 0, 0, right, 5, WORLD, &message, IGNORE);
	CALL(Mrecv, 0, 4, in, 9, MPI_INT, &message, IGNORE);
	for (done = 0; !done;)
		CALL(Test, 0, 0, &requests[0], &done, IGNORE);

	CALL(Isend, 20, 0, out, 5, MPI_INT, left, 6, WORLD, &requests[0]);
	for (done = 0; !done;)
		CALL(Improbe, 0, 0, MPI_ANY_SOURCE, 6, WORLD, &done, &message, IGNORE);
	CALL(Imrecv, 0, 20, in, 9, MPI_INT, &message, &requests[1]);
	for (done = 0; !done;)
		CALL(Testall, 0, 0, 2, requests, &done, statuses);

	CALL(Irecv, 0, 0, in, 1, MPI_INT, left, 7, WORLD, &requests[0]);
	CALL(Cancel, 0, 0, &requests[0]);
	CALL(Wait, 0, 0, &requests[0], IGNORE);
}

static void persistent_messages(void)
{
	CALL(Recv_init, 0, 0, in, 9, MPI_INT, left, 8, WORLD, &requests[0]);
	CALL(Send_init, 0, 0, out, 7, MPI_INT, right, 8, WORLD, &requests[1]);
	for (int i = 0; i < 3; i++) {
		CALL(Startall, 28, 28, 2, requests);
		CALL(Waitall, 0, 0, 2, requests, statuses);
	}
	CALL(Start, 0, 28, &requests[0]);
	CALL(Start, 28, 0, &requests[1]);
	CALL(Waitall, 0, 0, 2, requests, statuses);
	CALL(Request_free, 0, 0, &requests[0]);
	CALL(Request_free, 0, 0, &requests[1]);
}

/* Where MPI ignores an argument, these give one that would crash or raise an error if it were read. */
static void collectives(void)
{
	const int counts[RANKS] = { 1, 2, 3 }, places[RANKS] = { 0, 8, 16 };
	const int own[RANKS] = { rank + 1, rank + 1, rank + 1 }, offsets[RANKS] = { 0, 32, 64 };
	const MPI_Datatype types[RANKS] = { MPI_SHORT, MPI_SHORT, MPI_SHORT };
	MPI_Datatype at_root = rank == 1 ? MPI_INT : MPI_DATATYPE_NULL;
	MPI_Datatype elsewhere = rank == 1 ? MPI_DATATYPE_NULL : MPI_INT;
	int own_bytes = 4 * (rank + 1);

	CALL(Barrier, 0, 0, WORLD);
	CALL(Bcast, 20, 0, in, 5, MPI_INT, 2, WORLD);
	CALL(Allreduce, 4, 0, &rank, in, 1, MPI_INT, MPI_SUM, WORLD);
	EXPECT(in[0] == 3);
	CALL(Allreduce, 12, 0, MPI_IN_PLACE, in, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
	CALL(Reduce, 8, 0, out, in, 2, MPI_INT, MPI_MAX, 0, WORLD);
	CALL(Scan, 4, 0, out, in, 1, MPI_INT, MPI_SUM, WORLD);
	CALL(Gather, 8, 0, rank == 1 ? MPI_IN_PLACE : out, 2, elsewhere, in, 2, at_root, 1, WORLD);
	CALL(Gatherv, own_bytes, 0, out, rank + 1, MPI_INT, in, rank == 1 ? counts : NULL,
	     rank == 1 ? places : NULL, at_root, 1, WORLD);
	CALL(Scatter, rank == 1 ? 24 : 0, rank == 1 ? 0 : 8, out, 2, at_root, in, 2, MPI_INT, 1,
	     WORLD);
	CALL(Scatterv, rank == 1 ? 24 : 0, rank == 1 ? 0 : own_bytes, out,
	     rank == 1 ? counts : NULL, rank == 1 ? places : NULL, at_root, in, rank + 1, MPI_INT,
	     1, WORLD);
	CALL(Allgather, 8, 0, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
	CALL(Allgatherv, own_bytes, 0, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places,
	     MPI_INT, WORLD);
	CALL(Alltoall, 24, 0, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
	CALL(Alltoallv, 24, 0, out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD);
	CALL(Alltoallw, 12, 0, out, counts, offsets, types, in, own, offsets, types, WORLD);
	CALL(Reduce_scatter, 24, 0, out, in, counts, MPI_INT, MPI_SUM, WORLD);
	CALL(Reduce_scatter_block, 24, 0, out, in, 2, MPI_INT, MPI_SUM, WORLD);
	CALL(Iallreduce, 4, 0, out, in, 1, MPI_INT, MPI_MIN, WORLD, &requests[0]);
	CALL(Ibarrier, 0, 0, WORLD, &requests[1]);
	CALL(Waitall, 0, 0, 2, requests, statuses);
}

static void communicators(void)
{
	MPI_Comm reversed, copy, side, bridge, ring;
	int size = RANKS, periodic = 1, root;

	CALL(Comm_split, 0, 0, WORLD, 0, -rank, &reversed);
	CALL(Comm_set_name, 0, 0, reversed, "reversed");
	CALL(Comm_idup, 0, 0, reversed, &copy, &requests[0]);
	CALL(Wait, 0, 0, &requests[0], IGNORE);
	CALL(Sendrecv, 4, 4, out, 1, MPI_INT, 2 - right, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, copy,
	     IGNORE);
	EXPECT(in[0] == left);
	CALL(Comm_free, 0, 0, &copy);

	CALL(Comm_split, 0, 0, WORLD, rank == 2, rank, &side);
	CALL(Intercomm_create, 0, 0, side, 0, WORLD, rank == 2 ? 0 : 2, 99, &bridge);
	if (rank == 1)
		CALL(Send, 24, 0, out, 6, MPI_INT, 0, 0, bridge);
	if (rank == 2)
		CALL(Recv, 0, 24, in, 6, MPI_INT, 1, 0, bridge, IGNORE);
	root = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0;
	CALL(Bcast, rank == 1 ? 0 : 8, 0, in, 2, MPI_INT, root, bridge);
	CALL(Comm_dup, 0, 0, bridge, &copy);
	CALL(Barrier, 0, 0, copy);

	CALL(Cart_create, 0, 0, WORLD, 1, &size, &periodic, 0, &ring);
	CALL(Neighbor_alltoall, 16, 0, out, 2, MPI_INT, in, 2, MPI_INT, ring);
	CALL(Neighbor_allgather, 8, 0, out, 2, MPI_INT, in, 2, MPI_INT, ring);
}

static void windows(void)
{
	MPI_Group world, origin, target;
	MPI_Win window;
	int *memory;

	CALL(Win_allocate, 0, 0, sizeof(in), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
	CALL(Win_fence, 0, 0, 0, window);
	CALL(Put, 40, 0, out, 10, MPI_INT, right, 0, 10, MPI_INT, window);
	CALL(Accumulate, 8, 0, out, 2, MPI_INT, right, 20, 2, MPI_INT, MPI_REPLACE, window);
	CALL(Win_fence, 0, 0, MPI_MODE_NOSUCCEED, window);
	EXPECT(memory[0] == left);

	CALL(Win_lock, 0, 0, MPI_LOCK_EXCLUSIVE, right, 0, window);
	CALL(Get, 0, 12, in, 3, MPI_INT, right, 0, 3, MPI_INT, window);
	CALL(Fetch_and_op, 4, 4, out, &in[8], MPI_INT, right, 30, MPI_SUM, window);
	CALL(Get_accumulate, 0, 8, NULL, 0, MPI_INT, &in[10], 2, MPI_INT, right, 0, 2, MPI_INT,
	     MPI_NO_OP, window);
	CALL(Rput, 4, 0, out, 1, MPI_INT, right, 40, 1, MPI_INT, window, &requests[0]);
	CALL(Wait, 0, 0, &requests[0], IGNORE);
	CALL(Win_flush, 0, 0, right, window);
	CALL(Win_unlock, 0, 0, right, window);
	CALL(Barrier, 0, 0, WORLD);

	MPI_Comm_group(WORLD, &world);
	MPI_Group_incl(world, 1, &left, &origin);
	MPI_Group_incl(world, 1, &right, &target);
	CALL(Win_post, 0, 0, origin, 0, window);
	CALL(Win_start, 0, 0, target, 0, window);
	CALL(Win_complete, 0, 0, window);
	CALL(Win_wait, 0, 0, window);
	CALL(Win_free, 0, 0, &window);
}

static void files(void)
{
	MPI_File file;

	CALL(File_open, 0, 0, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
	CALL(File_write_at_all, 40, 0, file, 40 * rank, out, 10, MPI_INT, IGNORE);
	CALL(File_sync, 0, 0, file);
	CALL(Barrier, 0, 0, WORLD);
	CALL(File_sync, 0, 0, file);
	CALL(File_read_at, 0, 20, file, 100, in, 10, MPI_INT, IGNORE);
	EXPECT(in[0] == 2);
	CALL(File_iread_at, 0, 8, file, 0, in, 2, MPI_INT, &requests[0]);
	CALL(Wait, 0, 0, &requests[0], IGNORE);
	CALL(File_close, 0, 0, &file);
}

#ifdef LARGE_COUNTS
static void mpi_4(void)
{
	const MPI_Count counts[RANKS] = { 2, 2, 2 };
	const MPI_Aint places[RANKS] = { 0, 2, 4 };

	CALL_AS(Isend, Isend_c, 36, 0, out, 9, MPI_INT, right, 9, WORLD, &requests[0]);
	CALL_AS(Recv, Recv_c, 0, 36, in, 9, MPI_INT, left, 9, WORLD, IGNORE);
	CALL(Wait, 0, 0, &requests[0], IGNORE);
	CALL_AS(Alltoallv, Alltoallv_c, 24, 0, out, counts, places, MPI_INT, in, counts, places,
		MPI_INT, WORLD);
	CALL(Allreduce_init, 0, 0, out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
	     &requests[0]);
	CALL(Start, 12, 0, &requests[0]);
	CALL(Wait, 0, 0, &requests[0], IGNORE);
	CALL(Request_free, 0, 0, &requests[0]);
}
#endif
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int main(int argc, char **argv)
{
	char name[32];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	snprintf(name, sizeof(name), "expected.%d", rank);
	notes = fopen(name, "w");
	EXPECT(notes);
	left = (rank + RANKS - 1) % RANKS;
	right = (rank + 1) % RANKS;
	for (size_t i = 0; i < sizeof(out) / sizeof(*out); i++)
		out[i] = rank;
	blocking_messages();
	nonblocking_messages();
	persistent_messages();
	collectives();
	communicators();
	windows();
	files();
#ifdef LARGE_COUNTS
	mpi_4();
#endif
	return fclose(notes) || MPI_Finalize();
}
