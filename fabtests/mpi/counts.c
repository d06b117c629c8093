/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Three ranks call each collective that has arrays of counts. The counts agree, except in the
 * non-blocking calls, whose receive counts are too large. Arguments that MPI ignores are invalid.
 */

#include <mpi.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv)
{
	static const int counts[] = { 1, 2, 3 }, places[] = { 0, 8, 16 }, offsets[] = { 0, 32, 64 };
	const MPI_Datatype types[] = { MPI_CHAR, MPI_SHORT, MPI_INT };
	static int in[64], out[64];
	MPI_Request request;
	int rank, index;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);

	const int own[] = { rank + 1, rank + 1, rank + 1 }, fours[] = { 4, 4, 4 };
	const MPI_Datatype own_types[] = { types[rank], types[rank], types[rank] };
	const int *at_root = rank == 1 ? counts : (const int *)8;
	MPI_Datatype root_type = rank == 1 ? MPI_INT : MPI_DATATYPE_NULL;
	MPI_Datatype other_type = rank == 1 ? MPI_DATATYPE_NULL : MPI_INT;

	MPI_Gatherv(rank == 1 ? MPI_IN_PLACE : out, rank + 1, other_type, in, at_root, places,
		    root_type, 1, WORLD);
	MPI_Scatterv(out, at_root, places, root_type, rank == 1 ? MPI_IN_PLACE : in, rank + 1,
		     other_type, 1, WORLD);
	MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD);
	MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD);
	MPI_Alltoallw(out, counts, offsets, types, in, own, offsets, own_types, WORLD);
	MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);

	MPI_Igatherv(out, rank + 1, MPI_INT, in, fours, places, MPI_INT, 1, WORLD, &request);
	MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
	MPI_Iscatterv(out, counts, places, MPI_INT, in, 4, MPI_INT, 1, WORLD, &request);
	MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
