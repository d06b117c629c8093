/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Two ranks exchange a message. The argument makes rank 1 late, or its buffer too short. */

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *fault = argc > 1 ? argv[1] : "", *launched_as = getenv("PMI_RANK");
	static char buffer[1024];
	int rank;

	if (!strcmp(fault, "late") && launched_as && !strcmp(launched_as, "1"))
		sleep(3);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0)
		MPI_Send(buffer, sizeof(buffer), MPI_CHAR, 1, 0, MPI_COMM_WORLD);
	else
		MPI_Recv(buffer, strcmp(fault, "short") ? sizeof(buffer) : 8, MPI_CHAR, 0, 0,
			 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
