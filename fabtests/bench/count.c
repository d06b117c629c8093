/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * For callgrind to count: count ROUNDS WORKLOAD...
 *
 * Runs each workload three times, with a call of getppid() after each: once to warm up, and twice
 * with ROUNDS rounds.
 */

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fabtests/bench/workloads.h"
#include "fabtests/common/rig.h"

#define MOST_WORKLOADS 16
/* Calls after which the default rate of sampling is at its lowest. */
#define SETTLING_ROUNDS 40000
#define SETTLING_POLLS 60000

static atomic_bool counting;

/* Callgrind slows the job but not the clock, so other threads' timers wait while it counts. */
static void hold_other_threads(void)
{
	while (counting && gettid() != getpid())
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 100000000 }, NULL);
}

#define HOLD(name, parameters, ...)                                \
	__attribute__((visibility("default"))) int name parameters \
	{                                                          \
		__typeof__(name) *real = dlsym(RTLD_NEXT, #name);  \
		int ret = real(__VA_ARGS__);                       \
                                                                   \
		hold_other_threads();                              \
		return ret;                                        \
	}

HOLD(nanosleep, (const struct timespec *span, struct timespec *left), span, left)
HOLD(clock_nanosleep,
     (clockid_t clock, int flags, const struct timespec *until, struct timespec *left), clock,
     flags, until, left)
HOLD(sem_clockwait, (sem_t * sem, clockid_t clock, const struct timespec *until), sem, clock, until)
HOLD(pthread_cond_timedwait,
     (pthread_cond_t * cond, pthread_mutex_t *lock, const struct timespec *until), cond, lock,
     until)
HOLD(pthread_cond_clockwait,
     (pthread_cond_t * cond, pthread_mutex_t *lock, clockid_t clock, const struct timespec *until),
     cond, lock, clock, until)

int main(int argc, char **argv)
{
	struct traffic *workloads[MOST_WORKLOADS], *sends, *polls;
	size_t rounds;

	EXPECT(argc > 2 && argc - 2 <= MOST_WORKLOADS);
	rounds = strtoul(argv[1], NULL, 0);
	sends = traffic_open("self");
	polls = traffic_open("empty");
	for (int i = 0; i < argc - 2; i++)
		workloads[i] = traffic_open(argv[i + 2]);
	usleep(30000);
	counting = true;
	usleep(30000);
	traffic_run(sends, getenv("FI_HOOK") ? SETTLING_ROUNDS : 1);
	traffic_run(polls, SETTLING_POLLS);
	for (int i = 0; i < argc - 2; i++) {
		for (int pass = 0; pass < 3; pass++) {
			traffic_rewind(workloads[i]);
			traffic_run(workloads[i], rounds);
			getppid();
		}
	}
	counting = false;
	for (int i = 0; i < argc - 2; i++)
		traffic_close(workloads[i]);
	traffic_close(sends);
	traffic_close(polls);
	return 0;
}
