/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_BIASED_LOCK_H
#define PROV_CORE_BIASED_LOCK_H

/*
 * One thread, its owner, takes this lock with no atomic instruction. The lock is used whatever the
 * FI_THREAD_* level, since jobs that break theirs can still work unhooked. The protocol:
 *
 *  1. The owner sets THREAD_USES_BIAS in its state, and then finds itself in lock->owner. It holds
 *     the lock, and every other that it owns, until it clears the flag.
 *  2. Any other thread takes lock->holder, a spin lock. If there is an owner, it clears
 *     lock->owner, runs a barrier on every thread, and waits for that flag to be clear. After the
 *     barrier the owner either shows the flag, or will see that it owns nothing.
 *  3. The first thread to take a lock becomes its owner. After step 2 has evicted an owner, a
 *     thread must take it many times in a row to own it, which bounds what barriers can cost.
 *
 * The fast path holds a lock across the provider's post, which does not block; the full path never
 * holds one across a provider's call or a hook's post, done or complete. full_path.h explains the
 * two paths. The lock is taken after objs_lock() and before any lock of the perf hook. No thread
 * takes the spin locks of two of these at once.
 */

#include "prov/core/thread.h"

struct biased_lock {
	const void *holder; /* The holder is identified by the address of its this_thread. */
	struct thread *evicted; /* This former owner has not yet been seen to leave its call. */
	struct thread *latest; /* This thread was the latest to hold the spin lock. */
	/* The thread in latest must take the lock this many more times to become the owner. */
	unsigned int streak_needed;
	struct thread *owner;
};

/* The thread's state must have THREAD_USES_BIAS. */
ALWAYS_INLINE bool biased_lock_is_owner(const struct biased_lock *lock, const struct thread *thread)
{
	return LOAD_ACQUIRE(lock->owner) == thread;
}

/*
 * Takes the spin lock (step 2), in any state of the thread. It fails if the owner stays for a
 * second in one call, or if the caller is a signal handler that interrupted the holder.
 */
bool biased_lock_spin(struct biased_lock *lock, bool may_own);

static inline void biased_lock_unspin(struct biased_lock *lock)
{
	STORE_RELEASE(lock->holder, NULL);
}

/* The thread must be on the full path. */
ALWAYS_INLINE bool biased_lock(struct biased_lock *lock, struct thread *thread)
{
	uint32_t state = thread->state;

	thread_set_state(thread, state | THREAD_USES_BIAS);
	if (likely(biased_lock_is_owner(lock, thread)))
		return true;
	thread_set_state(thread, state);
	thread->spin_lock = &lock->holder;
	return biased_lock_spin(lock, true);
}

ALWAYS_INLINE void biased_unlock(struct biased_lock *lock, struct thread *thread)
{
	if (likely(thread->state & THREAD_USES_BIAS))
		thread_set_state(thread, thread->state & ~(uint32_t)THREAD_USES_BIAS);
	else
		biased_lock_unspin(lock);
}

#endif
