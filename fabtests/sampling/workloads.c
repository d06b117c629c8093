/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * MPI programs whose time goes to known places: workloads NAME STEPS [cured]. Each rank times its own
 * calls and prints "RANK SECONDS_IN_MPI SECONDS". Tests find lines by their marks.
 */

#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define LARGE (4 << 20)
#define OUT_OF_LINE __attribute__((noinline))

#define TIMED(call)                          \
	do {                                 \
		double before = now_ms();    \
                                             \
		call;                        \
		mpi_ms += now_ms() - before; \
	} while (0)

static int rank, size, steps, sum;
static bool cured;
static double mpi_ms;
static char out[LARGE], in[LARGE];

static double now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void compute(double ms)
{
	for (double until = now_ms() + ms; now_ms() < until;)
		;
}

static inline __attribute__((always_inline)) void reduce(void)
{
	TIMED(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD)); /* mark: reduce */
}

static void in_worker(void *(*work)(void *arg))
{
	pthread_t worker;

	if (pthread_create(&worker, NULL, work, NULL) || pthread_join(worker, NULL))
		MPI_Abort(WORLD, 1);
}

static void imbalance(int step)
{
	compute(rank == 1 && !cured ? 27 : 9);
	reduce();
	if (rank == 0) {
		compute(cured ? 0 : 4);
		TIMED(MPI_Send(out, 4096, MPI_BYTE, 1, step, WORLD)); /* mark: send */
	} else if (rank == 1) {
		TIMED(MPI_Recv(in, 4096, MPI_BYTE, 0, step, WORLD, IGNORE)); /* mark: receive */
	}
}

/* A step of a conjugate-gradient solver, which takes a quarter of a millisecond. */
static void short_steps(int step __attribute__((unused)))
{
	MPI_Request requests[2];
	MPI_Status statuses[2];

	TIMED(MPI_Irecv(in, 3200, MPI_BYTE, rank ^ 1, 0, WORLD, &requests[0]));
	TIMED(MPI_Isend(out, 3200, MPI_BYTE, rank ^ 1, 0, WORLD, &requests[1]));
	compute(0.15);
	TIMED(MPI_Waitall(2, requests, statuses));
	for (int i = 0; i < 2; i++) {
		compute(0.05);
		reduce();
	}
}

static void *compute_a_step(void *arg)
{
	compute(30);
	return arg;
}

static void joins_worker(int step __attribute__((unused)))
{
	in_worker(compute_a_step);
	reduce();
}

static void only_copies(int step)
{
	TIMED(MPI_Sendrecv(out, LARGE, MPI_BYTE, rank ^ 1, step, in, LARGE, MPI_BYTE, rank ^ 1,
			   step, WORLD, IGNORE));
}

static void tests_while_computing(int step)
{
	MPI_Request request;
	int done;

	TIMED(MPI_Irecv(in, 64, MPI_BYTE, rank ^ 1, step, WORLD, &request));
	for (int i = 0; i < 2000; i++) {
		compute(0.05);
		TIMED(MPI_Test(&request, &done, IGNORE));
	}
	TIMED(MPI_Send(out, 64, MPI_BYTE, rank ^ 1, step, WORLD));
	TIMED(MPI_Wait(&request, IGNORE));
}

static void *sleep_and_reduce(void *arg)
{
	for (int step = 0; step < steps; step++) {
		usleep(rank ? 30000 : 3000);
		reduce();
	}
	return arg;
}

static void worker_communicates(int step)
{
	if (!step)
		in_worker(sleep_and_reduce);
}

static void file_io(int step)
{
	static MPI_File file;
	int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;

	if (!step)
		TIMED(MPI_File_open(WORLD, "scratch", mode, MPI_INFO_NULL, &file));
	compute(10);
	TIMED(MPI_File_write_at_all(file, (MPI_Offset)rank * LARGE, out, LARGE, MPI_BYTE, IGNORE));
	if (step == steps - 1)
		TIMED(MPI_File_close(&file));
}

/* Rank 0 is blocked for the whole run, and the others wait for it once. */
static void checkpoint(int step __attribute__((unused)))
{
	if (rank == 0)
		usleep(10000);
}

/* The ranks' totals are equal. */
static void takes_turns(int step __attribute__((unused)))
{
	compute(rank == 1 && !cured ? 21 : 5);
	TIMED(MPI_Barrier(WORLD)); /* mark: first turn */
	compute(rank == 0 && !cured ? 21 : 5);
	TIMED(MPI_Barrier(WORLD)); /* mark: second turn */
}

/* Most of its time is in libm and the clock, which keep no frame pointers. */
static OUT_OF_LINE void radiation(double ms)
{
	static volatile double flux = 1;

	for (double until = now_ms() + ms; now_ms() < until;)
		for (int i = 0; i < 100; i++)
			flux = exp(sin(flux)); /* mark: radiation */
}

/* The late rank is already in compute() while the others wait. */
static void slow_function(int step __attribute__((unused)))
{
	radiation(rank == 1 ? 15 : 5);
	compute(15);
	reduce();
}

static void late_in_turn(int step)
{
	radiation(rank == step % size ? 15 : 2);
	compute(5);
	reduce();
}

/* The stretch has more samples than the kernel's ring and the thread can hold. */
static void serial_start(int step)
{
	if (!step && rank == 0) {
		compute(200);
		radiation(1100);
	}
	reduce();
}

static void slow_worker(int step __attribute__((unused)))
{
	if (rank == 1)
		in_worker(compute_a_step);
	reduce();
}

static void root_writes(int step)
{
	compute(10);
	reduce();
	if (step % 6)
		return;
	TIMED(MPI_Gather(out, 1 << 20, MPI_BYTE, in, 1 << 20, MPI_BYTE, 0, WORLD));
	if (rank == 0 && !cured)
		usleep(100000);
}

/* Where MPI sends only while it is called, each rank waits for the other's computing. */
static void no_overlap(int step)
{
	MPI_Request request;

	if (rank == 0) {
		TIMED(MPI_Isend(out, LARGE, MPI_BYTE, 1, step, WORLD, &request));
		compute(30);
		TIMED(MPI_Wait(&request, IGNORE));
	} else {
		TIMED(MPI_Recv(in, LARGE, MPI_BYTE, 0, step, WORLD, IGNORE));
		compute(30);
	}
	reduce();
}

static void late_receiver(int step)
{
	MPI_Request request;

	if (rank == 0) {
		TIMED(MPI_Issend(out, 64, MPI_BYTE, 1, step, WORLD, &request));
		TIMED(MPI_Wait(&request, IGNORE)); /* mark: wait for a send */
	} else {
		compute(31);
		TIMED(MPI_Recv(in, 64, MPI_BYTE, 0, step, WORLD, IGNORE));
	}
}

static OUT_OF_LINE void global_sum(void)
{
	TIMED(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD)); /* mark: wrapped */
}

static OUT_OF_LINE int checked_sum(void)
{
	global_sum();
	return sum;
}

static OUT_OF_LINE int residual(void)
{
	compute(rank == 1 ? 15 : 0);
	return checked_sum() + 1; /* mark: residual */
}

static OUT_OF_LINE int time_step(void)
{
	return checked_sum() + 2; /* mark: time step */
}

static void wrappers(int step __attribute__((unused)))
{
	out[0] = (char)(residual() + time_step());
}

/* The compiler makes each of these calls a jump, which leaves no frame of the function's. */
static OUT_OF_LINE void synchronise(void)
{
	if (size > 2)
		MPI_Bcast(&sum, 1, MPI_INT, 0, WORLD);
	else
		MPI_Barrier(WORLD); /* mark: tail call */
}

static void tail_calls(int step __attribute__((unused)))
{
	compute(rank == 1 ? 10 : 0);
	TIMED(synchronise()); /* mark: before the tail call */
}

static atomic_bool finished;

static void *make_progress(void *arg)
{
	for (int found; !finished;)
		MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &found, IGNORE);
	return arg;
}

static void busy(int step __attribute__((unused)))
{
	compute(30);
	TIMED(MPI_Sendrecv(out, 64, MPI_BYTE, rank, 0, in, 64, MPI_BYTE, rank, 0, WORLD, IGNORE));
}

static const struct workload {
	const char *name;
	void (*step)(int step);
	void *(*helper)(void *arg);
} workloads[] = {
	{ "imbalance", imbalance, NULL },
	{ "short-steps", short_steps, NULL },
	{ "joins-worker", joins_worker, NULL },
	{ "only-copies", only_copies, NULL },
	{ "tests-while-computing", tests_while_computing, NULL },
	{ "worker-communicates", worker_communicates, NULL },
	{ "file-io", file_io, NULL },
	{ "checkpoint", checkpoint, NULL },
	{ "takes-turns", takes_turns, NULL },
	{ "slow-function", slow_function, NULL },
	{ "late-in-turn", late_in_turn, NULL },
	{ "serial-start", serial_start, NULL },
	{ "slow-worker", slow_worker, NULL },
	{ "root-writes", root_writes, NULL },
	{ "no-overlap", no_overlap, NULL },
	{ "late-receiver", late_receiver, NULL },
	{ "wrappers", wrappers, NULL },
	{ "tail-calls", tail_calls, NULL },
	{ "progress-thread", busy, make_progress },
};

int main(int argc, char **argv)
{
	const struct workload *workload = NULL;
	pthread_t helper;
	double start;
	int provided;

	for (size_t i = 0; argc >= 3 && i < sizeof(workloads) / sizeof(*workloads); i++)
		if (!strcmp(argv[1], workloads[i].name))
			workload = &workloads[i];
	if (!workload)
		return 2;
	steps = (int)strtol(argv[2], NULL, 10);
	cured = argc > 3;
	MPI_Init_thread(&argc, &argv,
			workload->helper ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED, &provided);
	start = now_ms();
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	TIMED(MPI_Barrier(WORLD));
	if (workload->helper)
		pthread_create(&helper, NULL, workload->helper, NULL);
	for (int step = 0; step < steps; step++)
		workload->step(step);
	finished = 1;
	if (workload->helper)
		pthread_join(helper, NULL);
	TIMED(MPI_Barrier(WORLD));
	start = now_ms() - start;
	MPI_Finalize();
	printf("%d %f %f\n", rank, mpi_ms / 1e3, start / 1e3);
	return 0;
}
