/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/ticker.h"

#include <pthread.h>
#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/clock.h"
#include "prov/core/lane_lock.h"
#include "prov/core/thread.h"

#define STOP_PATIENCE_S 2

static pthread_mutex_t tick_lock = PTHREAD_MUTEX_INITIALIZER;
static bool stopped;

static void run_ticks(void *arg UNUSED)
{
	/* This takes milliseconds, which the job should not wait for. */
	lane_lock_allow_owners();
	while (!LOAD(stopped) && threads_need_ticker()) {
		sleep_ns(FISCOPE_TICK_NS);
		threads_tick();
		pthread_mutex_lock(&tick_lock);
		if (!LOAD(stopped))
			chain_tick();
		pthread_mutex_unlock(&tick_lock);
	}
}

void ticker_start(void)
{
	int error = fiscope_spawn("fiscope", run_ticks, NULL);

	if (error)
		fiscope_warn(
			"no-ticker",
			"cannot start a thread (%s): counts stay exact, but ages, polling gaps "
			"and live updates will be missing or coarse",
			strerror(-error));
}

/* exit() may come from a signal handler that interrupted the holder of a lock the tick wants. */
void ticker_stop(void)
{
	struct timespec deadline;

	STORE(stopped, true);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += STOP_PATIENCE_S;
	if (!pthread_mutex_timedlock(&tick_lock, &deadline))
		pthread_mutex_unlock(&tick_lock);
}

void ticker_before_fork(void)
{
	pthread_mutex_lock(&tick_lock);
}

void ticker_after_fork(void)
{
	pthread_mutex_unlock(&tick_lock);
}
