/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two ranks. For each line of its input it prints the nanoseconds of half a 64-byte ping-pong, and
 * per message in a window of 64. With any argument it prints those of MPI_Init, and ends.
 */

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define SIZE 64
#define WINDOW 64
#define MESSAGES_PER_STRETCH 2048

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

static double time_stretch(void (*stretch)(int rank), int rank)
{
	double start;

	stretch(rank);
	start = now_ns();
	stretch(rank);
	return (now_ns() - start) / MESSAGES_PER_STRETCH;
}

/* Between turns the second rank sleeps on a pipe, since in MPI it would spin. */
static FILE *open_relay(int rank)
{
	if (!rank)
		mkfifo("relay", 0600);
	MPI_Barrier(MPI_COMM_WORLD);
	return fopen("relay", rank ? "r" : "w");
}

static bool await_turn(FILE *relay, int rank)
{
	if (rank)
		return fgetc(relay) != EOF;
	return getchar() != EOF && fputc('\n', relay) != EOF && !fflush(relay);
}

int main(int argc, char **argv)
{
	double start = now_ns(), init;
	FILE *relay;
	int rank;

	MPI_Init(&argc, &argv);
	init = now_ns() - start;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (argc > 1) {
		if (!rank)
			printf("%.0f\n", init);
		return MPI_Finalize();
	}
	relay = open_relay(rank);
	if (!relay)
		return MPI_Abort(MPI_COMM_WORLD, 1);
	while (await_turn(relay, rank)) {
		double latency = time_stretch(ping_pong, rank), gap = time_stretch(stream, rank);

		if (!rank)
			printf("%.1f %.1f\n", latency, gap);
		fflush(stdout);
	}
	fclose(relay);
	return MPI_Finalize();
}
