/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI jobs of four ranks that hang or fail in one known way: mpi_faults NAME [threads] */

#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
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

static void flood_with(int len)
{
	for (int i = 0; rank == 0 && i < FLOOD; i++)
		send_to(1, len, 5, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0; rank == 1 && i < FLOOD; i++)
		receive_from(0, len, 5);
}

static void flood(void)
{
	flood_with(64);
}

/* These messages are too long for tiny-calls, which would come first on a slow host. */
static void heavier_flood(void)
{
	flood_with(512);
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

/* Each message has a new tag, and the sender runs on past the wrong one. */
static void rising_tags(void)
{
	for (int step = 0; step < 63; step++) {
		if (rank == 0)
			send_to(1, 4, step + (step == 60 ? 500 : 0), MPI_COMM_WORLD);
		if (rank == 1)
			receive_from(0, 4, step);
	}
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

/* Rank 0 of the reversed communicator is rank 3. */
static void reversed_communicator(void)
{
	MPI_Comm reversed;

	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
	if (rank == 0)
		send_to(1, 4, 42, MPI_COMM_WORLD);
	if (rank == 1)
		MPI_Recv(bytes, 4, MPI_BYTE, 0, 42, reversed, MPI_STATUS_IGNORE);
}

/* The wildcard was meant for rank 2's message, which comes second. */
static void wildcard_race(void)
{
	if (rank == 0)
		send_to(1, 4, 42, MPI_COMM_WORLD);
	if (rank == 1)
		MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 2)
		send_to(1, 4, 42, MPI_COMM_WORLD);
	if (rank == 1)
		receive_from(0, 4, 42);
}

static void wrong_bridge_tag(void)
{
	MPI_Comm half, bridge;

	MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
	MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 7 + rank / 2, &bridge);
}

/* As many bytes are sent as are expected, but not between the same ranks. */
static void transposed_counts(void)
{
	int counts[] = { 8, 8, 8, 8 }, places[] = { 0, 100, 200, 300 };

	counts[(rank + 1) % size] = 4;
	MPI_Alltoallv(bytes, counts, places, MPI_BYTE, bytes + 1000, counts, places, MPI_BYTE,
		      MPI_COMM_WORLD);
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
	exit(MPI_Finalize());
}

static void lone_barrier(void)
{
	if (rank == 2)
		MPI_Barrier(MPI_COMM_WORLD);
	exit(MPI_Finalize());
}

static void wrong_root(void)
{
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	MPI_Bcast(bytes, sizeof(bytes), MPI_BYTE, rank == 3, copy);
}

/* The job ends, long after the mistake. */
static void old_wrong_operation(void)
{
	for (int step = 0; step < 60; step++)
		MPI_Reduce(&word, &sum, 1, MPI_INT, rank == 1 && step == 7 ? MPI_MAX : MPI_SUM, 0,
			   MPI_COMM_WORLD);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): these misuse requests on purpose */
static void nonblocking_collective(void)
{
	MPI_Request request;

	if (rank == 1)
		MPI_Iallreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
	else
		MPI_Ibarrier(MPI_COMM_WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void never_started(void)
{
	MPI_Request request;

	if (rank == 3) {
		MPI_Send_init(&word, 1, MPI_INT, 1, 8, MPI_COMM_WORLD, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	if (rank == 1)
		receive_from(3, 4, 8);
}

static void collective_never_started(void)
{
#if MPI_VERSION >= 4
	MPI_Request request;

	MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	if (rank != 3)
		MPI_Start(&request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
}

/* Rank 0's early receive from rank 2, which sleeps, is no way out of the cycle. */
static void early_receive(void)
{
	MPI_Request request;

	if (rank == 0)
		MPI_Irecv(&sum, 1, MPI_INT, 2, 1, MPI_COMM_WORLD, &request);
	if (rank < 2)
		receive_from(!rank, 4, 2);
	if (rank == 2)
		pause();
}

static void test_cycle(void)
{
	MPI_Request request;
	int done = rank > 1;

	if (!done)
		MPI_Irecv(&sum, 1, MPI_INT, !rank, 1, MPI_COMM_WORLD, &request);
	for (; !done; usleep((useconds_t)rank * 1000))
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void sleeping_workers(void)
{
	if (rank)
		pause();
	receive_from(MPI_ANY_SOURCE, 4, 1);
}

static void computing_workers(void)
{
	while (rank)
		;
	receive_from(MPI_ANY_SOURCE, 4, 1);
}

/* Rank 1 takes the same two collectives, at the same line, in the other order. */
static void crossed_communicators(void)
{
	MPI_Comm both[2] = { MPI_COMM_WORLD };

	MPI_Comm_dup(MPI_COMM_WORLD, &both[1]);
	for (volatile int turn = 0; turn < 2; turn++)
		MPI_Barrier(both[turn ^ (rank == 1)]);
}

static void skipped_barrier(void)
{
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	for (volatile int step = 0; step < 10; step++) {
		MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, copy);
		if (rank != 2 || step != 5)
			MPI_Barrier(MPI_COMM_WORLD);
	}
}

static void probe_cycle(void)
{
	if (rank < 2)
		MPI_Probe(!rank, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void dropped_token(void)
{
	for (int lap = 0;; lap++) {
		if (rank || lap)
			receive_from((rank + size - 1) % size, 4, 0);
		if (rank != 2 || lap != 60)
			send_to((rank + 1) % size, 4, 0, MPI_COMM_WORLD);
	}
}

static void *receive_from_partner(void *unused)
{
	receive_from(rank ^ 1, 4, 3);
	return unused;
}

static void *wait_at_gate(void *gate)
{
	pthread_mutex_lock(gate);
	return NULL;
}

/* fiscope reads a line of /proc for each thread of the idle pool, which is no I/O of the program's. */
static void cycle_of_workers(void)
{
	static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
	pthread_t worker;

	pthread_mutex_lock(&gate);
	for (int i = 0; i < 100; i++)
		pthread_create(&worker, NULL, wait_at_gate, &gate);
	pthread_create(&worker, NULL, receive_from_partner, NULL);
	pthread_join(worker, NULL);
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

static void lock_kept(void)
{
	MPI_Win window = open_window();

	for (int turn = 1; turn >= 0; turn--) {
		if (rank == turn) {
			MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3, 0, window);
			MPI_Put(&sum, 1, MPI_INT, 3, 0, 1, MPI_INT, window);
			MPI_Win_flush(3, window);
		}
		MPI_Barrier(MPI_COMM_WORLD);
	}
}

static void *keep_reading(void *unused)
{
	int zeros = open("/dev/zero", O_RDONLY);
	char page[4096];

	while (read(zeros, page, sizeof(page)) > 0)
		usleep(10000);
	return unused;
}

/* The reads stand for those of an MPI that keeps asking another node for the lock over TCP. */
static void lock_kept_with_reads(void)
{
	pthread_t reader;

	if (rank == 0)
		pthread_create(&reader, NULL, keep_reading, NULL);
	lock_kept();
}

static void never_completed(void)
{
	MPI_Win window = open_window();
	MPI_Group world, partner;

	MPI_Comm_group(MPI_COMM_WORLD, &world);
	MPI_Group_incl(world, 1, (int[]){ rank ^ 1 }, &partner);
	if (rank == 0)
		MPI_Win_start(partner, 0, window);
	if (rank == 1) {
		MPI_Win_post(partner, 0, window);
		MPI_Win_wait(window);
	}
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

static void raise_segv(void)
{
	raise(SIGSEGV);
}

static void give_up(void)
{
	exit(3);
}

static void crash(void)
{
	reduce_until(die);
}

static void segfault(void)
{
	reduce_until(raise_segv);
}

static void early_exit(void)
{
	reduce_until(give_up);
}

/* The rest have no fault, and outlast the shortest limit of the watchdog. */
#define LONG_S 3.5

/* Rank 0 waits, and the others compute in short slices and test a receive in between. */
static void overlap(void)
{
	MPI_Request request;
	int done;

	MPI_Irecv(&sum, 1, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &request);
	for (double end = MPI_Wtime() + LONG_S; rank && MPI_Wtime() < end;) {
		for (double slice = MPI_Wtime() + 50e-6; MPI_Wtime() < slice;)
			;
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	}
	if (!rank)
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	send_to((rank + size - 1) % size, 4, 1, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void quiet(void)
{
	usleep((useconds_t)(LONG_S * 1e6));
}

/* Rank 0 alone sleeps, so that the others wait in MPI whenever the watchdog looks. */
static void exchanges(void)
{
	for (int step = 0; step < (LONG_S + 2) * 20; step++, usleep(rank ? 0 : 50000))
		MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void *write_checkpoint(void *unused)
{
	int file = open(".", O_TMPFILE | O_WRONLY, 0600);

	for (int block = 0; !rank && block < LONG_S * 20; block++, usleep(50000))
		if (write(file, bytes, sizeof(bytes)) < 0)
			MPI_Abort(MPI_COMM_WORLD, 1);
	return unused;
}

static void checkpoint(void)
{
	write_checkpoint(NULL);
}

static void checkpoint_by_worker(void)
{
	pthread_t worker;

	pthread_create(&worker, NULL, write_checkpoint, NULL);
	pthread_join(worker, NULL);
}

/* A thread of each rank waits for what its partner's main thread sends in the end. */
static void listeners(void)
{
	pthread_t listener;

	pthread_create(&listener, NULL, receive_from_partner, NULL);
	quiet();
	send_to(rank ^ 1, 4, 3, MPI_COMM_WORLD);
	pthread_join(listener, NULL);
}

static void *send_late(void *unused)
{
	while (access("go", F_OK))
		usleep(50000);
	send_to(rank ^ 1, 4, 3, MPI_COMM_WORLD);
	return unused;
}

/* The main threads wait for each other's rank, until threads that are new to MPI send. */
static void late_senders(void)
{
	pthread_t sender;

	pthread_create(&sender, NULL, send_late, NULL);
	receive_from_partner(NULL);
	pthread_join(sender, NULL);
}

/* Its sleep is in steps, so that a suspension does not use it up. */
static void short_nap(void)
{
	for (int step = 0; rank == 1 && step < 35; step++)
		usleep(100000);
	if (rank == 1)
		send_to(0, 4, 1, MPI_COMM_WORLD);
	if (rank == 0)
		receive_from(1, 4, 1);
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
		FAULT(heavier_flood),
		FAULT(wrong_tag),
		FAULT(old_wrong_tag),
		FAULT(rising_tags),
		FAULT(wrong_tag_then_finalize),
		FAULT(wrong_communicator),
		FAULT(reversed_communicator),
		FAULT(wildcard_race),
		FAULT(wrong_bridge_tag),
		FAULT(transposed_counts),
		FAULT(wrong_source),
		FAULT(one_message),
		FAULT(wrong_collective),
		FAULT(skipped_collective),
		FAULT(root_skips_reduce),
		FAULT(lone_barrier),
		FAULT(wrong_root),
		FAULT(old_wrong_operation),
		FAULT(nonblocking_collective),
		FAULT(never_started),
		FAULT(collective_never_started),
		FAULT(early_receive),
		FAULT(test_cycle),
		FAULT(crossed_communicators),
		FAULT(skipped_barrier),
		FAULT(probe_cycle),
		FAULT(sleeping_workers),
		FAULT(computing_workers),
		FAULT(dropped_token),
		FAULT(cycle_of_workers),
		FAULT(absent_from_fence),
		FAULT(stopped_target),
		FAULT(lock_kept),
		FAULT(lock_kept_with_reads),
		FAULT(never_completed),
		FAULT(truncation),
		FAULT(crash),
		FAULT(segfault),
		FAULT(early_exit),
		FAULT(overlap),
		FAULT(quiet),
		FAULT(exchanges),
		FAULT(checkpoint),
		FAULT(checkpoint_by_worker),
		FAULT(listeners),
		FAULT(late_senders),
		FAULT(short_nap),
	};
	int level = argc > 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;

	MPI_Init_thread(&argc, &argv, level, &level);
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
