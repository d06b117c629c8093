/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* with_helper COMMAND: rank 1 has a shell start the command, and then all ranks work for a while. */

#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, sum;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	/* NOLINTNEXTLINE(cert-env33-c) */
	if (rank == 1 && system(argv[1]))
		MPI_Abort(MPI_COMM_WORLD, 1);
	while (MPI_Allreduce(&(int){ !access("stop", F_OK) }, &sum, 1, MPI_INT, MPI_SUM,
			     MPI_COMM_WORLD),
	       !sum)
		usleep(10000);
	return MPI_Finalize();
}
