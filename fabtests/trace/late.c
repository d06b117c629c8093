/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Rank 0 waits a second for a message from rank 1. */

#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char message[777];
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank) {
		sleep(1);
		MPI_Send(message, sizeof(message), MPI_BYTE, 0, 1, MPI_COMM_WORLD);
	} else {
		MPI_Recv(message, sizeof(message), MPI_BYTE, 1, 1, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
	}
	MPI_Finalize();
	return 0;
}
