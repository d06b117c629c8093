/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An MPI program put together from its arguments, in which one rank makes one mistake:
 * generated PATTERN,... STEPS LENGTH TAGS FAULT CULPRIT STEP. Each step runs every pattern. TAGS is
 * "fixed" or "rising". generator.py draws the arguments from a seed.
 */

#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST (1 << 18)
#define MAX_RANKS 16
#define STRAY 500

static int rank, size, len, step, culprit, faulty_step;
static bool tags_rise;
static const char *fault;
static MPI_Comm other;
static char out[LONGEST], in[2][LONGEST];

/* True once, on the culprit, at the first chance from the faulty step on. */
static bool commits(const char *name)
{
	if (rank != culprit || step < faulty_step || strcmp(fault, name) != 0)
		return false;
	fault = "";
	return true;
}

static int tag_of(int base)
{
	return base + (tags_rise ? 10 * step : 0);
}

static MPI_Request start_send(int peer, int base)
{
	MPI_Request request = MPI_REQUEST_NULL;

	if (!commits("skip-send"))
		MPI_Isend(out, len, MPI_BYTE, peer,
			  tag_of(base) + (commits("send-tag") ? STRAY : 0),
			  commits("send-communicator") ? other : MPI_COMM_WORLD, &request);
	return request; /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the caller waits */
}

static MPI_Request start_receive(int peer, int base, void *buffer)
{
	MPI_Request request;

	MPI_Irecv(buffer, commits("short-buffer") ? len / 2 : len, MPI_BYTE, peer,
		  tag_of(base) + (commits("receive-tag") ? STRAY : 0),
		  commits("receive-communicator") ? other : MPI_COMM_WORLD, &request);
	return request; /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the caller waits */
}

static void finish(MPI_Request request)
{
	MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
}

static void halo(void)
{
	int left = (rank + size - 1) % size, right = (rank + 1) % size;
	MPI_Request requests[4];

	requests[0] = start_receive(left, 1, in[0]);
	requests[1] = start_receive(right, 2, in[1]);
	requests[2] = start_send(right, 1);
	requests[3] = start_send(left, 2);
	for (int i = 0; i < 4; i++)
		finish(requests[i]);
}

static void shift(void)
{
	MPI_Request receive = start_receive((rank + size - 1) % size, 3, in[0]);

	finish(start_send((rank + 1) % size, 3));
	finish(receive);
}

static void token(void)
{
	if (rank)
		finish(start_receive(rank - 1, 4, in[0]));
	finish(start_send((rank + 1) % size, 4));
	if (!rank)
		finish(start_receive(size - 1, 4, in[0]));
}

static void workers(void)
{
	if (rank) {
		finish(start_send(0, 5));
		finish(start_receive(0, 6, in[0]));
		return;
	}
	for (int worker = 1; worker < size; worker++)
		finish(start_receive(MPI_ANY_SOURCE, 5, in[0]));
	for (int worker = 1; worker < size; worker++)
		finish(start_send(worker, 6));
}

static void run_collective(const char *name)
{
	static int mine[MAX_RANKS], theirs[MAX_RANKS];

	if (commits("skip-collective"))
		return;
	if (commits("other-collective"))
		name = strcmp(name, "allgather") != 0 ? "allgather" : "allreduce";
	if (!strcmp(name, "allreduce"))
		MPI_Allreduce(mine, theirs, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	else if (!strcmp(name, "allgather"))
		MPI_Allgather(mine, 1, MPI_INT, theirs, 1, MPI_INT, MPI_COMM_WORLD);
	else if (!strcmp(name, "alltoall"))
		MPI_Alltoall(mine, 1, MPI_INT, theirs, 1, MPI_INT, MPI_COMM_WORLD);
	else
		MPI_Bcast(mine, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

static void run_pattern(const char *name)
{
	if (commits("sleep"))
		pause();
	if (commits("stop"))
		raise(SIGSTOP);
	if (commits("spin"))
		for (volatile bool forever = true; forever;)
			;
	if (!strcmp(name, "halo"))
		halo();
	else if (!strcmp(name, "shift"))
		shift();
	else if (!strcmp(name, "token"))
		token();
	else if (!strcmp(name, "workers"))
		workers();
	else
		run_collective(name);
}

static int number(const char *text)
{
	return (int)strtol(text, NULL, 0);
}

int main(int argc, char **argv)
{
	const char *patterns[8];
	int count = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (argc != 8 || size > MAX_RANKS || number(argv[3]) > LONGEST / 2)
		return MPI_Abort(MPI_COMM_WORLD, 2);
	for (char *rest = argv[1]; rest && count < 8;)
		patterns[count++] = strsep(&rest, ",");
	len = number(argv[3]);
	tags_rise = !strcmp(argv[4], "rising");
	fault = argv[5];
	culprit = number(argv[6]);
	faulty_step = number(argv[7]);
	MPI_Comm_dup(MPI_COMM_WORLD, &other);
	for (step = 0; step < number(argv[2]); step++)
		for (int i = 0; i < count; i++)
			run_pattern(patterns[i]);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Comm_free(&other);
	return MPI_Finalize();
}
