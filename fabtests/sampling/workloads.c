/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI programs whose time goes to known places: workloads NAME STEPS. Tests find lines by their marks. */

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define LARGE (8 << 20)

static int rank, size, steps, sum;
static char out[LARGE], in[LARGE];

static double cpu_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void compute(double ms)
{
	for (double until = cpu_ms() + ms; cpu_ms() < until;)
		;
}

static inline __attribute__((always_inline)) void reduce(void)
{
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD); /* mark: reduce */
}

static void imbalance(int step)
{
	compute(rank == 1 ? 27 : 9);
	reduce();
	if (rank == 0) {
		compute(4);
		MPI_Send(out, 4096, MPI_BYTE, 1, step, WORLD);
	} else if (rank == 1) {
		MPI_Recv(in, 4096, MPI_BYTE, 0, step, WORLD, MPI_STATUS_IGNORE); /* mark: receive */
	}
}

/* The ranks take turns at being late, so all wait and none is to blame. */
static void balanced(int step)
{
	compute((step + rank) % 2 ? 7 : 4);
	reduce();
}

static void slightly_slow(int step __attribute__((unused)))
{
	compute(rank == size - 1 ? 12 : 10);
	reduce();
}

static void late_receiver(int step)
{
	if (rank == 0)
		MPI_Ssend(out, 64, MPI_BYTE, 1, step, WORLD); /* mark: synchronous send */
	compute(rank == 1 ? 30 : 5);
	if (rank == 1)
		MPI_Recv(in, 64, MPI_BYTE, 0, step, WORLD, MPI_STATUS_IGNORE);
}

static void bandwidth(int step)
{
	MPI_Sendrecv(out, LARGE, MPI_BYTE, (rank + 1) % size, step, in, LARGE, MPI_BYTE,
		     (rank + size - 1) % size, step, WORLD, MPI_STATUS_IGNORE);
}

static void ping_pong(int step __attribute__((unused)))
{
	for (int i = 0; i < 1000 && rank < 2; i++) {
		if (i % 2 == rank)
			MPI_Send(out, 64, MPI_BYTE, !rank, 0, WORLD);
		else
			MPI_Recv(in, 64, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
	}
}

/* Rank 0 waits at one line in the first half, and rank 1 at another in the second. */
static void phases(int step)
{
	if (step < steps / 2) {
		compute(rank == 1 ? 30 : 0);
		reduce();
	} else {
		compute(rank == 0 ? 30 : 0);
		MPI_Barrier(WORLD); /* mark: barrier */
	}
}

/* Neither sleeping nor computing between two polls is communication. */
static void overlap(int step)
{
	MPI_Request request;
	int done;

	MPI_Irecv(in, 64, MPI_BYTE, rank, step, WORLD, &request);
	for (int i = 0; i < 20; i++) {
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
		compute(0.5);
	}
	usleep(20000);
	MPI_Send(out, 64, MPI_BYTE, rank, step, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static atomic_bool finished;

static void *make_progress(void *arg)
{
	for (int found; !finished;)
		MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, MPI_STATUS_IGNORE);
	return arg;
}

static void busy(int step __attribute__((unused)))
{
	compute(30);
	MPI_Sendrecv(out, 64, MPI_BYTE, rank, 0, in, 64, MPI_BYTE, rank, 0, WORLD,
		     MPI_STATUS_IGNORE);
}

static const struct workload {
	const char *name;
	void (*step)(int step);
	void *(*helper)(void *arg);
} workloads[] = {
	{ "imbalance", imbalance, NULL },
	{ "balanced", balanced, NULL },
	{ "slightly-slow", slightly_slow, NULL },
	{ "late-receiver", late_receiver, NULL },
	{ "bandwidth", bandwidth, NULL },
	{ "ping-pong", ping_pong, NULL },
	{ "phases", phases, NULL },
	{ "overlap", overlap, NULL },
	{ "progress-thread", busy, make_progress },
};

int main(int argc, char **argv)
{
	const struct workload *workload = NULL;
	pthread_t helper;
	int provided;

	for (size_t i = 0; argc == 3 && i < sizeof(workloads) / sizeof(*workloads); i++)
		if (!strcmp(argv[1], workloads[i].name))
			workload = &workloads[i];
	if (!workload)
		return 2;
	steps = (int)strtol(argv[2], NULL, 10);
	if (workload->helper)
		MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	else
		MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	MPI_Barrier(WORLD);
	if (workload->helper)
		pthread_create(&helper, NULL, workload->helper, NULL);
	for (int step = 0; step < steps; step++)
		workload->step(step);
	finished = 1;
	if (workload->helper)
		pthread_join(helper, NULL);
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
