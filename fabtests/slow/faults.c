/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * MPI programs of two ranks that lose time in a known way: faults NAME. They sleep in place of
 * computing, and by wide margins, so that other load on the machine cannot hide the fault.
 */

#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define LARGE (1 << 20)
#define MS 1000

static int rank, sum;
static char buffer[LARGE];

static void undriven_receive(void)
{
	MPI_Request request;

	for (int step = 0; step < 4; step++) {
		if (rank == 1) {
			MPI_Irecv(buffer, LARGE, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request);
			usleep(250 * MS);
			MPI_Wait(&request, IGNORE); /* mark: late wait */
		} else {
			usleep(20 * MS);
			MPI_Send(buffer, LARGE, MPI_BYTE, 1, 0, WORLD); /* mark: blocked send */
			usleep(250 * MS);
		}
		MPI_Barrier(WORLD);
	}
}

static void tiny_calls(void)
{
	for (double end = MPI_Wtime() + 0.7; MPI_Wtime() < end || sum < 20000; sum++)
		MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, buffer, 1, MPI_INT, 0, 0, MPI_COMM_SELF,
			     IGNORE);
}

static void sleeping_server(void)
{
	for (int request = 0, found; request < 15; request++) {
		if (rank == 0) {
			usleep(MS);
			MPI_Sendrecv(&rank, 1, MPI_INT, 1, 0, &sum, 1, MPI_INT, 1, 0, WORLD,
				     IGNORE);
			continue;
		}
		while (MPI_Iprobe(0, 0, WORLD, &found, IGNORE), !found) /* mark: poll */
			usleep(40 * MS);
		MPI_Recv(&sum, 1, MPI_INT, 0, 0, WORLD, IGNORE);
		MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
	}
}

static void slows_down(void)
{
	for (int step = 0; step < 36; step++) {
		usleep(rank == 1 && step >= 28 ? 320 * MS : 60 * MS);
		MPI_Barrier(WORLD);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} faults[] = { { "undriven-receive", undriven_receive },
		       { "tiny-calls", tiny_calls },
		       { "sleeping-server", sleeping_server },
		       { "slows-down", slows_down } };

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	for (size_t i = 0; argc > 1 && i < sizeof(faults) / sizeof(*faults); i++)
		if (!strcmp(argv[1], faults[i].name))
			faults[i].run();
	return MPI_Finalize();
}
