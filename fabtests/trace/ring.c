/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Identical messages around a ring, so that only their order tells which receive took which; then
 * a message from each rank to rank 0, which receives from any source.
 */

#include <mpi.h>

#define LAPS 20
#define SMALL 100
#define LARGE 70000
#define TO_ROOT 777

int main(int argc, char **argv)
{
	static char out[LARGE], in[LARGE];
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int i = 0; i < 2 * LAPS; i++)
		MPI_Sendrecv(out, i % 2 ? LARGE : SMALL, MPI_BYTE, (rank + 1) % size, 0, in, LARGE,
			     MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
	if (rank)
		MPI_Send(out, TO_ROOT, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
	for (int i = 1; !rank && i < size; i++)
		MPI_Recv(in, LARGE, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Finalize();
	return 0;
}
