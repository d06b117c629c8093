/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An ordinary MPI program, which knows nothing of fiscope: heat spreads over a plate that is
 * divided among the ranks by rows. It has a common flaw, for the report to find.
 */

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 1024
#define COLUMNS 1024
#define STEPS 1500
#define BURNER_ROWS 256

typedef double row[COLUMNS];

static int rank, size, rows;

static void exchange_halos(row *plate)
{
	int above = rank ? rank - 1 : MPI_PROC_NULL;
	int below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

	MPI_Sendrecv(plate[1], COLUMNS, MPI_DOUBLE, above, 0, plate[rows + 1], COLUMNS, MPI_DOUBLE,
		     below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Sendrecv(plate[rows], COLUMNS, MPI_DOUBLE, below, 1, plate[0], COLUMNS, MPI_DOUBLE,
		     above, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void burn(row cells)
{
	for (int j = 1; j < COLUMNS - 1; j++)
		cells[j] += exp(-cells[j] / 100);
}

/* Rows are shared out evenly, but those over the burner take far longer. */
static double relax(row *from, row *to)
{
	double change = 0;

	for (int i = 1; i <= rows; i++) {
		for (int j = 1; j < COLUMNS - 1; j++)
			to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] +
				    from[i][j + 1]) /
				   4;
		if (rank * rows + i > ROWS - BURNER_ROWS)
			burn(to[i]);
		for (int j = 1; j < COLUMNS - 1; j++)
			change += fabs(to[i][j] - from[i][j]);
	}
	return change;
}

static double total_change(double change)
{
	double total;

	MPI_Allreduce(&change, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	return total;
}

int main(int argc, char **argv)
{
	double change = 0;
	row *plates[2];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	rows = ROWS / size;
	plates[0] = calloc(2 * ((size_t)rows + 2), sizeof(row));
	if (!plates[0])
		return MPI_Abort(MPI_COMM_WORLD, 1);
	plates[1] = plates[0] + rows + 2;
	for (int step = 0; step < STEPS; step++) {
		exchange_halos(plates[step % 2]);
		change = total_change(relax(plates[step % 2], plates[!(step % 2)]));
	}
	if (!rank)
		printf("heat: the last of %d steps changed the plate by %.0f\n", STEPS, change);
	free(plates[0]);
	return MPI_Finalize();
}
