/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ranks 0 and 1 exchange messages, and so do 2 and 3. */

#include <mpi.h>

#define MESSAGES 20

int main(int argc, char **argv)
{
	char message[64] = "";
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < MESSAGES; i++)
		MPI_Sendrecv_replace(message, sizeof(message), MPI_CHAR, rank ^ 1, 0, rank ^ 1, 0,
				     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
