/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_LANE_LOCK_H
#define PROV_CORE_LANE_LOCK_H

/*
 * A lock biased to one thread, which takes it with no atomic instruction. Another thread takes it
 * over with membarrier(); after a few such moves it becomes a plain spin lock. It trusts no
 * declared threading level, since jobs that break theirs can still work unhooked.
 */

#include "prov/core/thread.h"

struct lane_lock {
	struct thread *owner;
	struct thread *evicted; /* was the owner, and has not yet been seen to leave */
	bool held;
	unsigned int moves;
};

/* For a thread that has called thread_go_fast(). */
ALWAYS_INLINE bool lane_lock_is_owner(const struct lane_lock *lock, const struct thread *thread)
{
	return PEEK(lock->owner) == thread;
}

/* Takes the plain lock, from a thread in any state; lane_lock_release() undoes it. */
bool lane_lock_contend(struct lane_lock *lock, struct thread *thread);

static inline void lane_lock_release(struct lane_lock *lock)
{
	STORE_RELEASE(lock->held, false);
}

/* For a thread on the full path. Fails only if the owner stays for seconds in one call. */
static inline bool lane_lock(struct lane_lock *lock, struct thread *thread)
{
	thread_go_fast(thread, GATE_FAST);
	if (likely(lane_lock_is_owner(lock, thread)))
		return true;
	STORE_RELEASE(thread->gate, GATE_FULL);
	return lane_lock_contend(lock, thread);
}

static inline void lane_unlock(struct lane_lock *lock, struct thread *thread)
{
	if (likely(thread->gate == GATE_FAST))
		STORE_RELEASE(thread->gate, GATE_FULL);
	else
		lane_lock_release(lock);
}

/* Until this succeeds, every lock is a plain one. */
void lane_lock_allow_owners(void);
void lane_lock_forked(void);

#endif
