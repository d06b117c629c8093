/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each kind of MPI traffic at a size of its own, so that a report shows which went through
 * libfabric. With "hang", each rank instead waits for a message that the next one never sends.
 */

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define ROUNDS 10
#define MESSAGE_SIZE 1000
#define COLLECTIVE_SIZE 2000
#define WINDOW_SIZE 4000
#define AWAITED_TAG 42

static char out[WINDOW_SIZE], in[WINDOW_SIZE];

static void put_through_a_window(int next)
{
	MPI_Win window;
	void *base;

	MPI_Win_allocate(WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
	MPI_Win_fence(0, window);
	for (int i = 0; i < ROUNDS; i++) {
		MPI_Put(out, WINDOW_SIZE, MPI_BYTE, next, 0, WINDOW_SIZE, MPI_BYTE, window);
		MPI_Win_fence(0, window);
	}
	MPI_Win_free(&window);
}

static void hang(int next)
{
	MPI_Request anything;
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	MPI_Irecv(out, 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &anything);
	fputs("hanging\n", stdout); /* in one write, so that the ranks' lines do not mix */
	fflush(stdout);
	MPI_Recv(in, MESSAGE_SIZE, MPI_BYTE, next, AWAITED_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&anything, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
	const char *ending = argc > 1 ? argv[1] : "";
	int rank, size, next;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	next = (rank + 1) % size;
	for (int i = 0; i < ROUNDS; i++) {
		MPI_Sendrecv(out, MESSAGE_SIZE, MPI_BYTE, next, 0, in, MESSAGE_SIZE, MPI_BYTE,
			     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Bcast(out, COLLECTIVE_SIZE, MPI_BYTE, 0, MPI_COMM_WORLD);
	}
	if (!strcmp(ending, "window"))
		put_through_a_window(next);
	if (!strcmp(ending, "hang"))
		hang(next);
	MPI_Finalize();
	return 0;
}
