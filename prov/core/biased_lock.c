/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/biased_lock.h"

#include <sched.h>

#include "prov/core/clock.h"

#define STREAK_TO_OWN 16384
#define SPINS_BEFORE_YIELD 200
#define EVICTION_TIMEOUT_NS NS_PER_S

/*
 * Without membarrier(), taking a lock from its owner has to sleep. After that has happened once, a
 * lock that has lost its owner gets no new one.
 */
static bool evictions_are_slow;

static void spin(struct biased_lock *lock)
{
	const void *nobody = NULL;

	for (unsigned int spins = 0;
	     LOAD(lock->holder) ||
	     !__atomic_compare_exchange_n(&lock->holder, &nobody, &this_thread, false,
					  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
	     nobody = NULL)
		if (++spins > SPINS_BEFORE_YIELD)
			sched_yield();
}

static bool uses_bias(const struct thread *thread)
{
	return LOAD_ACQUIRE(thread->state) & THREAD_USES_BIAS;
}

static void evict_owner(struct biased_lock *lock)
{
	uint64_t deadline;

	lock->evicted = lock->owner;
	STORE(lock->owner, NULL);
	if (!threads_barrier())
		STORE(evictions_are_slow, true);
	deadline = clock_now() + EVICTION_TIMEOUT_NS;
	while (uses_bias(lock->evicted))
		if (sched_yield() || clock_now() > deadline)
			return;
	lock->evicted = NULL;
}

static void consider_owning(struct biased_lock *lock, struct thread *thread)
{
	if (lock->latest && lock->latest != thread)
		lock->streak_needed = STREAK_TO_OWN;
	if (!lock->latest || (!lock->streak_needed && !LOAD(evictions_are_slow)))
		STORE(lock->owner, thread);
	else if (lock->streak_needed)
		lock->streak_needed--;
	lock->latest = thread;
}

bool biased_lock_spin(struct biased_lock *lock, bool may_own)
{
	struct thread *thread = this_thread;

	if (LOAD(lock->holder) == &this_thread ||
	    (uses_bias(thread) && LOAD(lock->owner) == thread))
		return false;
	spin(lock);
	if (lock->owner && lock->owner != thread)
		evict_owner(lock);
	if (lock->evicted && uses_bias(lock->evicted)) {
		biased_lock_unspin(lock);
		fiscope_warn("lane-blocked", "a thread is stuck in a call that should not block; "
					     "other threads' calls on its queue are not measured");
		return false;
	}
	lock->evicted = NULL;
	if (may_own)
		consider_owning(lock, thread);
	return true;
}
