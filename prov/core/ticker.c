/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/ticker.h"

#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/clock.h"
#include "prov/core/spawn.h"
#include "prov/core/thread.h"
#include "src/base/map.h"

#define ENDING_TIMEOUT_S 2

static pthread_mutex_t tick_lock = PTHREAD_MUTEX_INITIALIZER;

static struct ticker {
	/* The lock is for starting and ending the thread, which never takes it. */
	pthread_mutex_t lock;
	pthread_t thread;
	bool joinable;
	bool running;
	bool stopped;
	uint32_t ending; /* The thread sleeps on this futex. */
} ticker = { .lock = PTHREAD_MUTEX_INITIALIZER };

static size_t holds;
static bool idle;

/*
 * A tick is one wake-up of the ticker thread. One falls in each FISCOPE_TICK_NS of the wall clock,
 * at an offset that is a hash of the period's number. So all ranks are disturbed at the same
 * instants, which a collective then waits for once and not once for each rank, and no step of a
 * program can stay in phase with the ticks.
 */
static uint64_t next_tick(uint64_t now)
{
	uint64_t wall = fiscope_wall_time(now), at = 0;

	for (uint64_t period = wall / FISCOPE_TICK_NS; at <= wall; period++)
		at = period * FISCOPE_TICK_NS + hash_u64(hash_u64(period)) % FISCOPE_TICK_NS;
	return now + (at - wall);
}

/* Returns false if the thread is to end. */
static bool sleep_until(uint64_t due)
{
	futex_wait(&ticker.ending, false, elapsed(clock_now(), due));
	return !LOAD(ticker.ending);
}

/* A process whose main() ended with pthread_exit() must not be kept alive by this thread. */
static bool goes_on_without_threads(void)
{
	bool was_running = false;

	__atomic_store_n(&ticker.running, false, __ATOMIC_SEQ_CST);
	return threads_any() &&
	       __atomic_compare_exchange_n(&ticker.running, &was_running, true, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void run_ticks(void *arg UNUSED)
{
	uint64_t latest = clock_now(), due = next_tick(latest);

	while ((threads_any() || goes_on_without_threads()) && sleep_until(due)) {
		uint64_t now = clock_now();

		ticker_lock();
		threads_tick(now, now - latest, chain_observe);
		clock_anchor();
		if (!LOAD(ticker.stopped))
			chain_tick();
		ticker_unlock();
		latest = now;
		/* Our clock and the wall clock differ a little, so a sleep can end early. */
		due = next_tick(max_u64(now, due) + NS_PER_US);
	}
}

static struct timespec wait_deadline(void)
{
	return (struct timespec){ .tv_sec = time(NULL) + ENDING_TIMEOUT_S + 1 };
}

/*
 * The join has a timeout, since exit() may come from a signal handler that interrupted the holder
 * of a lock that the ticker is waiting for.
 */
static void end_thread(void)
{
	struct timespec deadline = wait_deadline();

	if (!ticker.joinable)
		return;
	STORE(ticker.ending, true);
	futex_wake(&ticker.ending);
	ticker.joinable = pthread_timedjoin_np(ticker.thread, NULL, &deadline);
	STORE(ticker.running, false);
}

static int start_thread(void)
{
	int error;

	end_thread();
	if (ticker.joinable)
		return 0;
	STORE(ticker.ending, false);
	STORE(ticker.running, true);
	error = spawn_joinable(&ticker.thread, "fiscope", run_ticks, NULL);
	ticker.joinable = !error;
	return error;
}

void ticker_ensure_running(void)
{
	int error = 0;

	if (__atomic_load_n(&ticker.running, __ATOMIC_SEQ_CST))
		return;
	pthread_mutex_lock(&ticker.lock);
	if (!LOAD(ticker.running) && holds && !LOAD(ticker.stopped))
		error = start_thread();
	pthread_mutex_unlock(&ticker.lock);
	if (error)
		fiscope_warn(
			"no-ticker",
			"cannot start a thread (%s): counts stay exact, but ages, polling gaps, "
			"the time profile and live updates will be missing or coarse",
			strerror(-error));
}

void ticker_hold(void)
{
	pthread_mutex_lock(&ticker.lock);
	holds++;
	if (idle) {
		idle = false;
		chain_idle(false);
		threads_expire_clocks();
	}
	pthread_mutex_unlock(&ticker.lock);
}

void ticker_release(void)
{
	pthread_mutex_lock(&ticker.lock);
	if (!--holds && !LOAD(ticker.stopped)) {
		end_thread();
		STORE(ticker.running, false);
		idle = true;
		chain_idle(true);
	}
	pthread_mutex_unlock(&ticker.lock);
}

void ticker_stop(void)
{
	struct timespec deadline = wait_deadline();

	STORE(ticker.stopped, true);
	if (pthread_mutex_timedlock(&ticker.lock, &deadline))
		return;
	/* The last thread to end runs the destructors, and that may be the ticker itself. */
	if (!pthread_equal(ticker.thread, pthread_self()))
		end_thread();
	pthread_mutex_unlock(&ticker.lock);
}

void ticker_lock(void)
{
	pthread_mutex_lock(&tick_lock);
}

void ticker_unlock(void)
{
	pthread_mutex_unlock(&tick_lock);
}

void ticker_forked(void)
{
#ifdef __SANITIZE_THREAD__
	/* ThreadSanitizer would go on expecting a join, and object when the id is used again. */
	if (ticker.joinable)
		pthread_detach(ticker.thread);
#endif
	tick_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	ticker = (struct ticker){ .lock = PTHREAD_MUTEX_INITIALIZER };
}
