/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/timer.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "src/system/sandbox.h"
#include "src/system/system.h"

#define LINGER_NS (100 * NS_PER_MS)
#define STOP_TIMEOUT_NS (2 * NS_PER_S)
#define STOP_SLEEP_NS (50 * NS_PER_US)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t asleep; /* The thread waits on this futex. */
static struct timer *timers;
static bool running, stopping;
static pid_t thread_id;

static struct timer *earliest(void)
{
	struct timer *first = NULL;

	for (struct timer *timer = timers; timer; timer = timer->next)
		if (timer->due && (!first || timer->due < first->due))
			first = timer;
	return first;
}

static bool bring_forward(struct timer *timer, uint64_t due)
{
	bool sooner = due != NEVER && (!timer->due || due < timer->due);

	if (sooner)
		timer->due = max_u64(due, 1);
	return sooner;
}

static void sleep_for(uint64_t ns)
{
	STORE(asleep, true);
	pthread_mutex_unlock(&lock);
	futex_wait(&asleep, true, ns);
	STORE(asleep, false);
	pthread_mutex_lock(&lock);
}

static void wake(void)
{
	if (__atomic_exchange_n(&asleep, false, __ATOMIC_RELAXED))
		futex_wake(&asleep);
}

static void run_timers(void *arg UNUSED)
{
	/* The default slack of 50 us would be added to the latency that a 'link' rule models. */
	if (!is_sandboxed())
		prctl(PR_SET_TIMERSLACK, 1);
	pthread_mutex_lock(&lock);
	STORE(thread_id, gettid());
	for (bool lingered = false; !stopping;) {
		struct timer *timer = earliest();
		uint64_t now = fiscope_now(), next;

		if (!timer && lingered)
			break;
		lingered = !timer;
		if (!timer || timer->due > now) {
			sleep_for(timer ? timer->due - now : LINGER_NS);
			continue;
		}
		timer->due = 0;
		pthread_mutex_unlock(&lock);
		next = timer->run(now);
		pthread_mutex_lock(&lock);
		bring_forward(timer, next);
	}
	stopping = false;
	STORE(running, false);
	pthread_mutex_unlock(&lock);
}

bool timer_set(struct timer *timer, uint64_t due)
{
	bool will_run, sooner;

	pthread_mutex_lock(&lock);
	if (!timer->listed) {
		timer->listed = true;
		timer->next = timers;
		timers = timer;
	}
	sooner = bring_forward(timer, due);
	stopping = false;
	if (!running)
		STORE(running, !fiscope_spawn("fiscope-steer", run_timers, NULL));
	will_run = running;
	pthread_mutex_unlock(&lock);
	if (sooner)
		wake();
	return will_run;
}

/* A thread still exists for a moment after run_timers() returns, so this asks the kernel too. */
static bool thread_exists(void)
{
	return LOAD(running) || (LOAD(thread_id) && !tgkill(getpid(), LOAD(thread_id), 0));
}

void timers_stop(void)
{
	uint64_t deadline = fiscope_now() + STOP_TIMEOUT_NS;

	/* exit() may come from a signal handler that interrupted the lock's holder. */
	while (pthread_mutex_trylock(&lock)) {
		if (fiscope_now() > deadline)
			return;
		sleep_ns(STOP_SLEEP_NS);
	}
	stopping = running;
	wake();
	pthread_mutex_unlock(&lock);
	while (thread_exists() && fiscope_now() < deadline)
		sleep_ns(STOP_SLEEP_NS);
	STORE(thread_id, 0);
}

void timers_forked(void)
{
	pthread_mutex_init(&lock, NULL);
	asleep = running = stopping = false;
	thread_id = 0;
}
