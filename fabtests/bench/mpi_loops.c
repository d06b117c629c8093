/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * On two ranks, prints a line for each loop: its nanoseconds per MPI call, or per half of a round trip.
 * Then it prints the resident bytes of a rank that has used 1,000 sites and 1,000 channels.
 */

#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 5000
#define TURNS 40
#define WINDOW 64
#define TAGS 16

static int rank, out[WINDOW], in[WINDOW];

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Each loop returns how many parts its time is divided by. */

static int to_self(void)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];

	for (int i = 0; i < ROUNDS; i++) {
		MPI_Irecv(in, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, &requests[0]);
		MPI_Isend(out, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, &requests[1]);
		MPI_Waitall(2, requests, statuses);
	}
	return 3 * ROUNDS;
}

static int window(void)
{
	MPI_Request requests[2 * WINDOW];
	MPI_Status statuses[2 * WINDOW];

	for (int i = 0; i < ROUNDS / WINDOW; i++) {
		for (int j = 0; j < WINDOW; j++)
			MPI_Irecv(&in[j], 1, MPI_INT, rank, j, MPI_COMM_WORLD, &requests[j]);
		for (int j = 0; j < WINDOW; j++)
			MPI_Isend(out, 1, MPI_INT, rank, j, MPI_COMM_WORLD, &requests[WINDOW + j]);
		MPI_Waitall(2 * WINDOW, requests, statuses);
	}
	return ROUNDS / WINDOW * (2 * WINDOW + 1);
}

static int empty_probe(void)
{
	int found;

	for (int i = 0; i < ROUNDS; i++)
		MPI_Iprobe(rank, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
	return ROUNDS;
}

static int reduce_alone(void)
{
	for (int i = 0; i < ROUNDS; i++)
		MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
	return ROUNDS;
}

static int ping_pong(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		if (rank)
			MPI_Recv(in, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Send(out, 1, MPI_INT, !rank, 2, MPI_COMM_WORLD);
		if (!rank)
			MPI_Recv(in, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	return 2 * ROUNDS;
}

/* The fastest turn is the one that other work disturbed least. */
static void print_time(int (*loop)(void))
{
	double fastest = 1e18;

	for (int turn = 0; turn < TURNS; turn++) {
		double start = now_ns(), parts = loop(), ns = (now_ns() - start) / parts;

		fastest = ns < fastest ? ns : fastest;
	}
	if (!rank)
		printf("figure %.2f\n", fastest);
	MPI_Barrier(MPI_COMM_WORLD);
}

static MPI_Comm comm;
static int tag;

static void next_channel(void)
{
	tag = (tag + 1) % TAGS;
	if (tag == 1)
		MPI_Comm_dup(MPI_COMM_SELF, &comm);
}

#define TEN(what) what what what what what what what what what what
#define SITE            \
	next_channel(); \
	MPI_Sendrecv_replace(in, 1, MPI_INT, 0, tag, 0, tag, comm, MPI_STATUS_IGNORE);

static void use_many_sites(void)
{
	TEN(TEN(TEN(SITE)))
}

static void print_resident(void)
{
	FILE *statm = fopen("/proc/self/statm", "r");
	long pages = 0;

	if (statm && fscanf(statm, "%*d %ld", &pages) == 1 && !rank)
		printf("figure %ld\n", pages * getpagesize());
	if (statm)
		fclose(statm);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	print_time(to_self);
	print_time(window);
	print_time(empty_probe);
	print_time(reduce_alone);
	print_time(ping_pong);
	use_many_sites();
	print_resident();
	return MPI_Finalize();
}
