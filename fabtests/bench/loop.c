/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * loop WORKLOAD [WORKLOAD] runs a timed turn for each line of its input, and prints the nanoseconds
 * per round. A second workload runs on a second thread, and the slower one counts.
 */

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "fabtests/bench/pin.h"
#include "fabtests/bench/workloads.h"
#include "fabtests/common/rig.h"

/* A turn spans several of the core's ticks, so that it includes the cost of sampling. */
#define TURN_NS 20000000
/* The warm-up fills the caches, and spends what the sampler has saved up since the last turn. */
#define WARM_UP_NS 4000000
#define ROUNDS_PER_CLOCK_READ 512

static struct traffic *first, *second;
static double second_ns;
static bool has_turn;
static atomic_bool posting;
static pthread_barrier_t in_step;
static cpu_set_t cpus;

static double time_rounds(struct traffic *traffic, uint64_t span_ns)
{
	uint64_t start = rig_now_ns(), spent;
	size_t rounds = 0;

	do
		rounds += traffic_run(traffic, ROUNDS_PER_CLOCK_READ);
	while ((spent = rig_now_ns() - start) < span_ns);
	return (double)spent / (double)rounds;
}

static double take_turn(struct traffic *traffic)
{
	time_rounds(traffic, WARM_UP_NS);
	return time_rounds(traffic, TURN_NS);
}

static void *follow(void *unused)
{
	pin(&cpus, 1);
	while (pthread_barrier_wait(&in_step), has_turn) {
		if (second)
			second_ns = take_turn(second);
		while (!second && atomic_load_explicit(&posting, memory_order_relaxed))
			traffic_poll(first);
		pthread_barrier_wait(&in_step);
	}
	return unused;
}

static bool announce_turn(void)
{
	has_turn = getchar() != EOF;
	posting = has_turn;
	pthread_barrier_wait(&in_step);
	return has_turn;
}

static void lead(void)
{
	pin(&cpus, 0);
	while (announce_turn()) {
		double ns = take_turn(first);

		posting = false;
		pthread_barrier_wait(&in_step);
		printf("%.3f\n", ns > second_ns ? ns : second_ns);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	pthread_t follower;
	bool has_follower;

	EXPECT(argc > 1);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	first = traffic_open(argv[1]);
	second = argc > 2 ? traffic_open(argv[2]) : NULL;
	has_follower = second || !strcmp(argv[1], "split");
	pthread_barrier_init(&in_step, NULL, 1 + has_follower);
	if (has_follower)
		EXPECT(!pthread_create(&follower, NULL, follow, NULL));
	lead();
	if (has_follower)
		pthread_join(follower, NULL);
	traffic_close(first);
	if (second)
		traffic_close(second);
	return 0;
}
