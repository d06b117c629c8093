/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI jobs of four ranks that hang or fail in one known way: mpi_faults NAME */

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FLOOD 10000

static int rank, size, word, sum;
static char bytes[1 << 16];

static void send_to(int peer, int len, int tag, MPI_Comm comm)
{
	MPI_Send(bytes, len, MPI_BYTE, peer, tag, comm);
}

static void receive_from(int peer, int len, int tag)
{
	MPI_Recv(bytes, len, MPI_BYTE, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void flood(void)
{
	for (int i = 0; rank == 0 && i < FLOOD; i++)
		send_to(1, 64, 5, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0; rank == 1 && i < FLOOD; i++)
		receive_from(0, 64, 5);
}

static void wrong_tag(void)
{
	if (rank == 0)
		send_to(1, 4, 41, MPI_COMM_WORLD);
	if (rank == 1)
		receive_from(0, 4, 42);
}

/* So many messages follow the stray one that no table still holds it. */
static void old_wrong_tag(void)
{
	if (rank == 0)
		send_to(1, 4, 41, MPI_COMM_WORLD);
	for (int i = 0; rank < 2 && i < 3000; i++) {
		if (rank == 0)
			send_to(1, 8, i % 7, MPI_COMM_WORLD);
		else
			receive_from(0, 8, i % 7);
		if (i % 100 == 0)
			MPI_Sendrecv_replace(&word, 1, MPI_INT, !rank, 9, !rank, 9, MPI_COMM_WORLD,
					     MPI_STATUS_IGNORE);
	}
	if (rank == 1)
		receive_from(0, 4, 42);
}

static void wrong_tag_then_finalize(void)
{
	wrong_tag();
	exit(MPI_Finalize());
}

static void wrong_communicator(void)
{
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	if (rank == 0)
		send_to(1, 4, 42, copy);
	if (rank == 1)
		receive_from(0, 4, 42);
}

static void wrong_source(void)
{
	if (rank == 0)
		send_to(1, 4, 42, MPI_COMM_WORLD);
	if (rank == 1)
		receive_from(2, 4, 42);
}

static void one_message(void)
{
	if (rank == 0)
		send_to(1, 48, 42, MPI_COMM_WORLD);
	if (rank == 1)
		receive_from(0, 48, 42);
}

static void wrong_collective(void)
{
	if (rank == 2)
		MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
	else
		MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	word = sum; /* A tail call would leave this function out of the stack. */
}

static void skipped_collective(void)
{
	if (rank != 2)
		MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	exit(MPI_Finalize());
}

/* The others' messages are small, so nobody waits, and the job ends. */
static void root_skips_reduce(void)
{
	if (rank != 2)
		MPI_Reduce(&word, &sum, 1, MPI_INT, MPI_SUM, 2, MPI_COMM_WORLD);
}

static void lone_broadcast(void)
{
	if (rank == 2)
		MPI_Bcast(&word, 1, MPI_INT, 2, MPI_COMM_WORLD);
}

static void probe_cycle(void)
{
	if (rank < 2)
		MPI_Probe(!rank, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static MPI_Win open_window(void)
{
	MPI_Win window;

	MPI_Win_create(bytes, sizeof(bytes), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	return window;
}

static void absent_from_fence(void)
{
	MPI_Win window = open_window();

	MPI_Win_fence(0, window);
	if (rank == 3)
		pause();
	MPI_Put(&word, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
}

static void stopped_target(void)
{
	MPI_Win window = open_window();

	MPI_Win_lock_all(0, window);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 3)
		raise(SIGSTOP);
	usleep(300000);
	MPI_Get(&word, 1, MPI_INT, 3, 0, 1, MPI_INT, window);
	MPI_Win_flush(3, window);
}

static void truncation(void)
{
	if (rank == 0)
		send_to(1, 4000, 6, MPI_COMM_WORLD);
	if (rank == 1)
		receive_from(0, 1000, 6);
}

static void reduce_until(void (*leave)(void))
{
	for (int step = 0;; step++) {
		if (rank == 2 && step == 20)
			leave();
		MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	}
}

static void die(void)
{
	raise(SIGKILL);
}

static void give_up(void)
{
	exit(3);
}

static void crash(void)
{
	reduce_until(die);
}

static void early_exit(void)
{
	reduce_until(give_up);
}

/* No fault: each rank computes for seconds, and tests a receive now and then. */
static void overlap(void)
{
	MPI_Request request;
	int done;

	MPI_Irecv(&sum, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &request);
	for (double end = MPI_Wtime() + 4; MPI_Wtime() < end;) {
		for (volatile int i = 0; i < 3000000; i++)
			;
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	}
	send_to((rank + size - 1) % size, 4, 1, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* No fault: nobody communicates for seconds. */
static void quiet(void)
{
	sleep(4);
}

int main(int argc, char **argv)
{
#define FAULT(name)         \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} faults[] = {
		FAULT(flood),
		FAULT(wrong_tag),
		FAULT(old_wrong_tag),
		FAULT(wrong_tag_then_finalize),
		FAULT(wrong_communicator),
		FAULT(wrong_source),
		FAULT(one_message),
		FAULT(wrong_collective),
		FAULT(skipped_collective),
		FAULT(root_skips_reduce),
		FAULT(lone_broadcast),
		FAULT(probe_cycle),
		FAULT(absent_from_fence),
		FAULT(stopped_target),
		FAULT(truncation),
		FAULT(crash),
		FAULT(early_exit),
		FAULT(overlap),
		FAULT(quiet),
	};

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	for (size_t i = 0; argc > 1 && i < sizeof(faults) / sizeof(faults[0]); i++) {
		if (!strcmp(faults[i].name, argv[1])) {
			faults[i].run();
			MPI_Barrier(MPI_COMM_WORLD);
			return MPI_Finalize();
		}
	}
	fputs("no such fault\n", stderr);
	return MPI_Abort(MPI_COMM_WORLD, 2);
}
