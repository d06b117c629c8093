/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two ranks. Prints the nanoseconds of MPI_Init, of half a 64-byte ping-pong, and per message in a
 * window of 64; the last two for the fastest stretch.
 */

#include <mpi.h>
#include <stdio.h>
#include <time.h>

#define SIZE 64
#define WINDOW 64
#define MESSAGES_PER_STRETCH 2048
#define STRETCHES 20

static char out[SIZE], in[WINDOW][SIZE];

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void ping_pong(int rank)
{
	for (int i = 0; i < MESSAGES_PER_STRETCH; i++) {
		if (i % 2 == rank)
			MPI_Send(out, SIZE, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
		else
			MPI_Recv(in[0], SIZE, MPI_BYTE, !rank, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
	}
}

static void stream(int rank)
{
	MPI_Request requests[WINDOW];

	for (int sent = 0; sent < MESSAGES_PER_STRETCH; sent += WINDOW) {
		for (int i = 0; i < WINDOW; i++) {
			if (rank)
				MPI_Irecv(in[i], SIZE, MPI_BYTE, 0, 1, MPI_COMM_WORLD,
					  &requests[i]);
			else
				MPI_Isend(out, SIZE, MPI_BYTE, 1, 1, MPI_COMM_WORLD, &requests[i]);
		}
		MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

static double fastest(void (*stretch)(int rank), int rank)
{
	double best = 0;

	for (int i = 0; i < STRETCHES; i++) {
		double start = now_ns(), spent;

		stretch(rank);
		spent = now_ns() - start;
		if (!i || spent < best)
			best = spent;
	}
	return best / MESSAGES_PER_STRETCH;
}

int main(int argc, char **argv)
{
	double start = now_ns(), init, latency, gap;
	int rank;

	MPI_Init(&argc, &argv);
	init = now_ns() - start;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	latency = fastest(ping_pong, rank);
	gap = fastest(stream, rank);
	if (!rank)
		printf("%.0f %.1f %.1f\n", init, latency, gap);
	MPI_Finalize();
	return 0;
}
