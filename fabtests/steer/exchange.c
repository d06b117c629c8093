/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Usage: exchange FILE. Every MPI rank trades messages with every other until FILE exists. */

#include <mpi.h>
#include <unistd.h>

/* Too long to be injected, so that each send has a completion. */
#define MESSAGE_SIZE 4096

int main(int argc, char **argv)
{
	static char out[MESSAGE_SIZE], in[MESSAGE_SIZE];
	int rank, size, done = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	while (!done) {
		for (int step = 1; step < size; step++)
			MPI_Sendrecv(out, MESSAGE_SIZE, MPI_CHAR, (rank + step) % size, 0, in,
				     MESSAGE_SIZE, MPI_CHAR, (rank + size - step) % size, 0,
				     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		done = !access(argv[1], F_OK);
		MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
		usleep(1000);
	}
	MPI_Finalize();
	return 0;
}
