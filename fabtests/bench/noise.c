/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This measures what a hook's own threads cost a job that moves in step. Two processes, each bound
 * with all its threads to one CPU, do a fixed amount of work, poll once and meet at a barrier, over
 * and over. For each line of its input it prints the mean nanoseconds of a step, and how many steps
 * a second were delayed. If the processes are interrupted together, that rate is the rate of one.
 */

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/bench/pin.h"
#include "fabtests/bench/workloads.h"
#include "fabtests/common/rig.h"

#define STEPS 2000
#define MULTIPLICATIONS 80000
#define DELAYED_NS 5000

static struct shared {
	sem_t turn;
	bool has_turn;
	atomic_ulong arrivals;
} * shared;

static void step(struct traffic *traffic)
{
	static unsigned long steps;
	uint64_t product = 1;

	for (int i = 0; i < MULTIPLICATIONS; i++) {
		product *= 6364136223846793005ULL;
		__asm__ volatile("" : "+r"(product));
	}
	traffic_run(traffic, 1);
	shared->arrivals++;
	for (steps++; shared->arrivals < 2 * steps;)
		;
}

/* A step is delayed if it is slower than both of its neighbours, since the CPU's speed drifts. */
static void time_steps(struct traffic *traffic)
{
	uint64_t ends[STEPS], total;
	unsigned int delayed = 0;

	for (int i = 0; i < STEPS; i++) {
		step(traffic);
		ends[i] = rig_now_ns();
	}
	for (int i = 2; i < STEPS - 1; i++)
		delayed += ends[i] - ends[i - 1] > ends[i - 1] - ends[i - 2] + DELAYED_NS &&
			   ends[i] - ends[i - 1] > ends[i + 1] - ends[i] + DELAYED_NS;
	total = ends[STEPS - 1] - ends[0];
	printf("%.1f %.1f\n", (double)total / (STEPS - 1), delayed * 1e9 / (double)total);
	fflush(stdout);
}

int main(void)
{
	struct traffic *traffic;
	cpu_set_t cpus;
	pid_t child;
	int status = 0;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	EXPECT(shared != MAP_FAILED && !sem_init(&shared->turn, 1, 0));
	EXPECT(!sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) >= 2);
	child = (pid_t)MUST(fork());
	pin(&cpus, !child);
	traffic = traffic_open("empty");
	while (!child && !sem_wait(&shared->turn) && shared->has_turn)
		for (int i = 0; i < STEPS; i++)
			step(traffic);
	while (child &&
	       (shared->has_turn = getchar() != EOF, sem_post(&shared->turn), shared->has_turn))
		time_steps(traffic);
	traffic_close(traffic);
	return child && (waitpid(child, &status, 0) != child || status);
}
