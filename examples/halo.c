/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An ordinary MPI program, which knows nothing of fiscope: a ring exchange at three sizes. */

#include <mpi.h>
#include <stdio.h>

#define STEPS 1000
#define LARGEST (256 * 1024)

int main(int argc, char **argv)
{
	static const int sizes[] = { 64, 4096, LARGEST };
	static char out[LARGEST], in[LARGEST];
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int step = 0; step < STEPS; step++)
		for (int i = 0; i < 3; i++)
			MPI_Sendrecv(out, sizes[i], MPI_BYTE, (rank + 1) % size, i, in, sizes[i],
				     MPI_BYTE, (rank + size - 1) % size, i, MPI_COMM_WORLD,
				     MPI_STATUS_IGNORE);
	if (!rank)
		printf("halo: %d ranks each sent %d messages of 64 B, 4 KiB and 256 KiB\n", size,
		       STEPS);
	MPI_Finalize();
	return 0;
}
