/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/lane_lock.h"

#include <sched.h>

#include "prov/core/clock.h"

#define MOST_MOVES 8
#define SPINS_BEFORE_YIELD 200
#define EVICTION_PATIENCE_NS (2 * NS_PER_S)

static bool owners_allowed;

void lane_lock_allow_owners(void)
{
	STORE(owners_allowed, threads_allow_barrier());
}

void lane_lock_forked(void)
{
	owners_allowed = false;
}

static void spin(bool *held)
{
	for (unsigned int spins = 0; LOAD(*held) || __atomic_test_and_set(held, __ATOMIC_ACQUIRE);)
		if (++spins > SPINS_BEFORE_YIELD)
			sched_yield();
}

/* After the barrier, the owner either shows GATE_FAST or will see that it owns nothing. */
static void evict_owner(struct lane_lock *lock)
{
	uint64_t deadline = clock_now() + EVICTION_PATIENCE_NS;

	lock->evicted = lock->owner;
	STORE(lock->owner, NULL);
	OWNER_ADD(lock->moves, 1);
	threads_barrier();
	while (LOAD_ACQUIRE(lock->evicted->gate) == GATE_FAST)
		if (sched_yield() || clock_now() > deadline)
			return;
	lock->evicted = NULL;
}

bool lane_lock_contend(struct lane_lock *lock, struct thread *thread)
{
	spin(&lock->held);
	if (lock->owner && lock->owner != thread)
		evict_owner(lock);
	if (lock->evicted && LOAD_ACQUIRE(lock->evicted->gate) == GATE_FAST) {
		lane_lock_release(lock);
		fiscope_warn("lane-blocked", "a thread is stuck in a call that should not block; "
					     "other threads' calls on its queue are not measured");
		return false;
	}
	lock->evicted = NULL;
	if (LOAD(lock->moves) < MOST_MOVES && LOAD(owners_allowed))
		STORE(lock->owner, thread);
	return true;
}
