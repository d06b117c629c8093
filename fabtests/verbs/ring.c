/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* ring COUNT SIZE...: each MPI rank sends COUNT messages of each SIZE to the next, which checks them. */

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static char out[1 << 20], in[1 << 20];

static void exchange(int step, size_t size)
{
	int rank, ranks;

	if (size > sizeof(out))
		MPI_Abort(MPI_COMM_WORLD, 2);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	memset(out, step, size);
	MPI_Sendrecv(out, (int)size, MPI_BYTE, (rank + 1) % ranks, 0, in, (int)size, MPI_BYTE,
		     (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (memcmp(in, out, size) != 0)
		MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	for (int i = 2; i < argc; i++)
		for (int step = 1; step <= strtol(argv[1], NULL, 0); step++)
			exchange(step, strtoul(argv[i], NULL, 0));
	MPI_Finalize();
	return 0;
}
