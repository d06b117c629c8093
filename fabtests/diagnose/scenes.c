/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI jobs, each with one thing wrong or nothing: scenes NAME [NUMBER] */

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGE (1 << 20)

static int rank, size, number;
static char out[LARGE], in[2][LARGE];

static void send_to(int peer, int len, int tag)
{
	MPI_Send(out, len, MPI_BYTE, peer, tag, MPI_COMM_WORLD);
}

static void receive_from(int peer, int len, int tag)
{
	MPI_Recv(in[0], len, MPI_BYTE, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void swap_with_neighbours(int len)
{
	int left = (rank + size - 1) % size, right = (rank + 1) % size;
	MPI_Request requests[4];
	MPI_Status statuses[4];

	MPI_Irecv(in[0], len, MPI_BYTE, left, 1, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(in[1], len, MPI_BYTE, right, 2, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(out, len, MPI_BYTE, right, 1, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(out, len, MPI_BYTE, left, 2, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, statuses);
}

/* Rank i sends NUMBER * (10 i + j) messages of 1000 bytes to each other rank j. */
static void matrix(void)
{
	for (int from = 0; from < size; from++) {
		for (int to = 0; to < size; to++) {
			for (int i = 0; from != to && i < number * (10 * from + to); i++) {
				if (rank == from)
					send_to(to, 1000, 0);
				if (rank == to)
					receive_from(from, 1000, 0);
			}
		}
	}
}

/* Every rank pauses once, for as long as the others. */
static void healthy(void)
{
	double sum = rank;

	for (int len = 1; len <= LARGE; len *= 32) {
		for (int i = 0; i < 10; i++)
			swap_with_neighbours(len);
		MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		if (len == 1024)
			usleep(1200000);
	}
}

static void finalize_late(void)
{
	healthy();
	if (rank == 0)
		usleep(1200000);
}

static void receive_first(void)
{
	receive_from((rank + 1) % size, 48, 70 + rank);
	send_to((rank + size - 1) % size, 48, 70 + (rank + size - 1) % size);
}

static void receive_anything(void)
{
	MPI_Comm copy;

	MPI_Comm_dup(MPI_COMM_WORLD, &copy);
	MPI_Recv(in[0], 48, MPI_BYTE, MPI_ANY_SOURCE, rank ? 5 : MPI_ANY_TAG,
		 rank ? copy : MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void stop_one(void)
{
	swap_with_neighbours(8);
	if (rank == number)
		raise(SIGSTOP);
	MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 sends NUMBER bytes. */
static void receive_late(void)
{
	if (rank == 0) {
		send_to(1, number, 0);
	} else {
		sleep(2);
		receive_from(0, number, 0);
	}
}

static void meet_and_receive_late(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	receive_late();
}

static void straggle(void)
{
	for (int i = 0; i < 24; i++) {
		if (rank == number)
			usleep(150000);
		swap_with_neighbours(1 << (i % 6 * 3));
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "matrix", matrix },	    { "healthy", healthy },
		{ "cycle", receive_first }, { "any", receive_anything },
		{ "stop", stop_one },	    { "sleep", meet_and_receive_late },
		{ "doze", receive_late },   { "straggle", straggle },
		{ "late", finalize_late },
	};

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	number = argc > 2 ? (int)strtol(argv[2], NULL, 0) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		if (!strcmp(scenes[i].name, argv[1])) {
			scenes[i].play();
			return MPI_Finalize();
		}
	}
	fputs("no such scene\n", stderr);
	return MPI_Abort(MPI_COMM_WORLD, 2);
}
