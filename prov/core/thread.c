/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* ticker.h explains ticks, and full_path.h the fast and the full path. */
#include "prov/core/thread.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "prov/core/chain.h"
#include "prov/core/clock.h"
#include "src/base/heap.h"
#include "src/base/map.h"

#define LEAVING_TIMEOUT_NS NS_PER_S
#define LEAVING_STEP_NS (50 * NS_PER_US)
/* This is far longer than any CPU keeps a store in its store buffer. */
#define STORE_DRAIN_NS NS_PER_MS

#define PASSES_THROUGH (THREAD_IN_CALL | THREAD_ON_FULL_PATH | THREAD_IN_INNER_CALL)

/* Threads that are not measured share these states, which nothing writes to. */
static struct thread not_arrived = { .state = PASSES_THROUGH };
static struct thread own_thread = { .state = PASSES_THROUGH };

__thread struct thread *this_thread = &not_arrived;
bool threads_sandboxed;

static struct {
	pthread_mutex_t lock;
	struct thread *all;
	bool has_key;
	pthread_key_t key;
} threads = { .lock = PTHREAD_MUTEX_INITIALIZER };

#define EACH_THREAD(thread) \
	for (struct thread *thread = LOAD_ACQUIRE(threads.all); thread; thread = thread->next)

void threads_lock(void)
{
	pthread_mutex_lock(&threads.lock);
}

void threads_unlock(void)
{
	pthread_mutex_unlock(&threads.lock);
}

void thread_leave_call(struct thread *thread)
{
	struct fiscope_event event = {
		.kind = FISCOPE_EVENT_CALL_LEFT,
		.call = { &thread->slots, thread->blocking_code, thread->blocking_obj_id },
	};
	const void *self = &this_thread;

	if (thread->spin_lock)
		__atomic_compare_exchange_n(thread->spin_lock, &self, NULL, false, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED);
	thread->blocking_code = FISCOPE_OP_NONE;
	thread_set_state(thread,
			 state_in_call(thread_call_code(thread->state), THREAD_ON_FULL_PATH));
	fiscope_emit(&event);
	thread_set_state(thread, FISCOPE_AFTER_OTHER_CALL);
}

static void thread_ends(void *state)
{
	struct thread *thread = state;

	if (thread_is_in_call(thread))
		thread_leave_call(thread);
	this_thread = &not_arrived;
	threads_lock();
	STORE(thread->vacant, true);
	threads_unlock();
}

static void expire_clock(struct thread *thread)
{
	for (size_t i = 0; i < SAMPLER_COUNT; i++)
		STORE(thread->samplers[i].countdown, SAMPLER_TICKED);
}

/*
 * Resets the samplers and counters. Other members stay, since a signal handler may have forked in
 * the middle of a call that still needs them.
 */
static void reset(struct thread *thread)
{
	uint64_t seed = clock_now() + (uintptr_t)thread;

	for (enum sampled_calls calls = 0; calls < SAMPLER_COUNT; calls++)
		sampler_init(&thread->samplers[calls], hash_u64(seed + calls), calls == OF_POLLS);
	for (size_t i = 0; i < FAST_POLL_COUNT; i++)
		thread->poll_totals[i][false] = thread->poll_totals[i][true] = &thread->unstored;
	thread->has_poll_totals = false;
	thread->slots = thread->account = (struct fiscope_slots){ 0 };
}

static void occupy(struct thread *thread)
{
	thread->sample = (struct fiscope_sample){ .thread = &thread->slots,
						  .tid = (int)syscall(SYS_gettid) };
	thread->usage = &thread->unused;
	STORE(thread->owes_sample, false);
	STORE(thread->vacant, false);
	expire_clock(thread);
}

static struct thread *find_unused(void)
{
	struct thread *added;

	EACH_THREAD (thread)
		if (thread->vacant)
			return thread;
	added = heap_alloc(sizeof(*added));
	if (!added)
		return NULL;
	*added = (struct thread){ .vacant = true, .next = threads.all };
	reset(added);
	STORE_RELEASE(threads.all, added);
	return added;
}

struct thread *thread_arrive(void)
{
	struct thread *thread;

	if (this_thread != &not_arrived)
		return this_thread;
	threads_lock();
	if (!threads.has_key)
		threads.has_key = !pthread_key_create(&threads.key, thread_ends);
	thread = threads.has_key ? find_unused() : NULL;
	if (thread && !pthread_setspecific(threads.key, thread)) {
		occupy(thread);
		this_thread = thread;
	}
	threads_unlock();
	return this_thread;
}

bool thread_has_arrived(void)
{
	return this_thread != &not_arrived;
}

bool thread_is_watched(const struct thread *thread)
{
	return thread != &not_arrived && thread != &own_thread;
}

bool thread_is_nested(void)
{
	return thread_has_arrived() && thread_is_in_call(this_thread);
}

struct fiscope_sample thread_take_sample(struct thread *thread)
{
	const struct fiscope_sample *sample = &thread->sample;

	STORE(thread->owes_sample, false);
	return (struct fiscope_sample){
		.thread = sample->thread,
		.tid = sample->tid,
		.time = LOAD(sample->time),
		.interval = LOAD(sample->interval),
		.activity = LOAD(sample->activity),
		.code = LOAD(sample->code),
		.quiet_ticks = LOAD(sample->quiet_ticks),
	};
}

static void take_sample(struct thread *thread, uint64_t now, uint64_t interval)
{
	struct fiscope_sample *sample = &thread->sample;
	uint32_t state = LOAD(thread->state);

	STORE(sample->time, now);
	STORE(sample->interval, interval);
	STORE(sample->activity, state & THREAD_IN_CALL ? FISCOPE_IN_CALL : state);
	STORE(sample->code, thread_call_code(state));
	STORE(sample->quiet_ticks, thread_owes_sample(thread) ? sample->quiet_ticks + 1 : 0);
	STORE_RELEASE(thread->owes_sample, true);
	expire_clock(thread);
}

bool threads_any(void)
{
	bool any = false;

	threads_lock();
	EACH_THREAD (thread)
		any |= !thread->vacant;
	threads_unlock();
	return any;
}

void threads_tick(uint64_t now, uint64_t interval,
		  void (*observe)(const struct fiscope_sample *sample))
{
	threads_lock();
	EACH_THREAD (thread)
		if (!thread->vacant)
			take_sample(thread, now, interval);
	threads_unlock();
	EACH_THREAD (thread) {
		struct fiscope_sample sample;

		threads_lock();
		sample = thread->sample;
		threads_unlock();
		if (sample.time == now)
			observe(&sample);
		/*
		 * A thread that was decrementing a sampler's countdown at that instant may have
		 * overwritten SAMPLER_TICKED, so it is stored again.
		 */
		if (thread_owes_sample(thread))
			expire_clock(thread);
	}
}

void threads_expire_clocks(void)
{
	EACH_THREAD (thread)
		expire_clock(thread);
}

/*
 * Registering for membarrier() takes milliseconds and some sandboxes forbid it, so it waits for the
 * first need.
 */
bool threads_barrier(void)
{
	if (!threads_sandboxed &&
	    !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) &&
	    !syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
		return true;
	sleep_ns(STORE_DRAIN_NS);
	return false;
}

static bool is_other(const struct thread *thread)
{
	return thread != this_thread && !LOAD(thread->vacant);
}

/* After expire_clock(), a thread between calls takes the full path next, whatever it calls. */
static bool may_be_on_fast_path(const struct thread *thread)
{
	uint32_t state = LOAD_ACQUIRE(thread->state);
	bool expired = true;

	if (!is_other(thread) || !LOAD(thread->recalled) || state & THREAD_ON_FULL_PATH)
		return false;
	for (size_t i = 0; i < SAMPLER_COUNT; i++)
		expired &= sampler_has_ticked(&thread->samplers[i]);
	return state & THREAD_IN_CALL || !expired;
}

void threads_leave_fast_path(void)
{
	uint64_t deadline = clock_now() + LEAVING_TIMEOUT_NS;
	bool anyone = false;

	EACH_THREAD (thread) {
		STORE(thread->recalled, true);
		anyone |= is_other(thread);
	}
	while (anyone && clock_now() < deadline) {
		threads_expire_clocks();
		threads_barrier();
		anyone = false;
		EACH_THREAD (thread)
			anyone |= may_be_on_fast_path(thread);
		if (anyone)
			sleep_ns(LEAVING_STEP_NS);
	}
}

void threads_forked(void)
{
	threads.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	EACH_THREAD (thread) {
		reset(thread);
		thread->vacant = true;
		if (thread == this_thread)
			occupy(thread);
		else
			thread->state = FISCOPE_AFTER_OTHER_CALL;
	}
}

void thread_become_own(void)
{
	this_thread = &own_thread;
}
