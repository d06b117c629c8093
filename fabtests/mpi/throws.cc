// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// An error handler throws through MPI, and so through the wrapper, three times.

#include <cstdio>
#include <mpi.h>
#include <stdexcept>

static void raise_error(MPI_Comm *, int *, ...)
{
	throw std::runtime_error("caught");
}

int main(int argc, char **argv)
{
	MPI_Errhandler handler;

	MPI_Init(&argc, &argv);
	MPI_Comm_create_errhandler(raise_error, &handler);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	for (int i = 0; i < 3; i++) {
		try {
			MPI_Send(&i, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
		} catch (const std::runtime_error &error) {
			std::puts(error.what());
		}
		MPI_Barrier(MPI_COMM_WORLD);
	}
	return MPI_Finalize();
}
