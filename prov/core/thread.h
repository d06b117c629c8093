/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_THREAD_H
#define PROV_CORE_THREAD_H

/*
 * The core keeps this state for each application thread. At each tick the ticker thread (ticker.h)
 * takes a sample of what the thread is doing. full_path.h explains the fast and the full path.
 */

#include <pthread.h>

#include <fiscope/hook.h>

#include "prov/core/sampler.h"
#include "src/record/transfers.h"

/*
 * A thread's state is one word, which only that thread writes. Between calls it is an enum
 * fiscope_activity. In a call it is these flags and the call's code. Providers and hooks call
 * libfabric too, and this word is how such nested calls are told from the application's.
 */
enum {
	THREAD_IN_CALL = 1 << 4,
	THREAD_USES_BIAS = 1 << 5, /* The thread may hold a biased lock; see biased_lock.h. */
	THREAD_ON_FULL_PATH = 1 << 6,
	THREAD_IN_INNER_CALL = 1 << 7, /* The call is on the provider beneath a stacked one. */
	THREAD_CODE_SHIFT = 8,
};

enum fast_poll { FAST_CQ_READ, FAST_CQ_READFROM, FAST_CNTR_READ, FAST_POLL_COUNT };

enum sampled_calls { OF_TRANSMITS, OF_RECEIVES, OF_POLLS, OF_OTHER_CALLS, SAMPLER_COUNT };

/* This is never freed: when a thread ends, the next new one reuses it. */
struct thread {
	uint32_t state;
	bool owes_sample; /* This is true from a tick until the hooks have had the tick's sample. */
	uint64_t now; /* This is the latest reading of the clock, at most a tick old. */
	struct fiscope_usage *usage;
	/* The second index is 1 for empty polls. */
	struct record_totals *poll_totals[FAST_POLL_COUNT][2];
	struct sampler samplers[SAMPLER_COUNT];
	/* This counts transfers on the full path. A change shows a caller that its post took it. */
	uint64_t transfers_in_full;
	/* Counts go here when no hook provides memory for them (store.h). */
	struct record_totals unstored;
	/* usage points here until it is changed through fiscope_thread_usage(). */
	struct fiscope_usage unused;
	struct fiscope_slots slots;
	struct fiscope_slots account;
	struct fiscope_sample sample; /* This is the latest tick's sample. */
	/*
	 * These are the arguments of the latest fast fi_cq_read() that called the provider's read
	 * function; see nested_readfrom() in poll.c.
	 */
	const struct fid_cq *reading;
	const void *reading_into;
	/* thread_leave_call() needs the next three to undo a call. */
	const void **spin_lock; /* This is the latest spin lock that the thread asked for. */
	/* The code is 0 unless the hooks know of a blocking call. */
	enum fiscope_op_code blocking_code;
	uint64_t blocking_obj_id;
	bool has_poll_totals;
	/* The thread has not been on the full path since threads_leave_fast_path(). */
	bool recalled;
	bool vacant;
	struct thread *next;
} __attribute__((aligned(CACHE_LINE)));

/*
 * Only a pointer is thread-local, because a library that is loaded late gets little static TLS. It
 * is never NULL.
 */
extern __thread struct thread *this_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Under FI_SCOPE_SANDBOX the core makes no system call that libfabric would not. */
extern bool threads_sandboxed __attribute__((visibility("hidden")));

ALWAYS_INLINE uint32_t state_in_call(enum fiscope_op_code code, uint32_t flags)
{
	return THREAD_IN_CALL | flags | (uint32_t)code << THREAD_CODE_SHIFT;
}

ALWAYS_INLINE enum fiscope_op_code thread_call_code(uint32_t state)
{
	return state >> THREAD_CODE_SHIFT;
}

/* This is also true, with no code, before a thread's first call and of fiscope's own threads. */
ALWAYS_INLINE bool thread_is_in_call(const struct thread *thread)
{
	return thread->state >= THREAD_IN_CALL;
}

/* The compiler keeps this store ahead of later loads; threads_barrier() does so for the CPU. */
ALWAYS_INLINE void thread_set_state(struct thread *thread, uint32_t state)
{
	STORE_RELEASE(thread->state, state);
	SIGNAL_FENCE();
}

ALWAYS_INLINE bool thread_owes_sample(const struct thread *thread)
{
	return LOAD_ACQUIRE(thread->owes_sample);
}

/* Gives a thread its state on its first call, if there is memory. Returns this_thread. */
struct thread *thread_arrive(void);
bool thread_has_arrived(void);
/* Returns false for fiscope's own threads, and for one that found no memory. */
bool thread_is_watched(const struct thread *thread);
/* Returns whether the thread is inside an intercepted call, or is one of fiscope's own. */
bool thread_is_nested(void);
/* Ends a call that will never return, because the thread was cancelled or jumped out of it. */
void thread_leave_call(struct thread *thread);
/* Returns the latest tick's sample, for the hooks, and clears owes_sample. */
struct fiscope_sample thread_take_sample(struct thread *thread);

bool threads_any(void);
/* Samples every thread, and makes its next calls read the clock. */
void threads_tick(uint64_t now, uint64_t interval,
		  void (*observe)(const struct fiscope_sample *sample));
/* Makes every thread's next calls read the clock, without sampling the threads. */
void threads_expire_clocks(void);
/* Waits a while for the calls that other threads have begun, or are about to, on the fast path. */
void threads_leave_fast_path(void);
/* Runs a memory barrier on every thread. Returns false if it had to sleep instead. */
bool threads_barrier(void);

/* Marks the caller as one of fiscope's own threads, whose calls all pass through. */
void thread_become_own(void);

void threads_lock(void);
void threads_unlock(void);
void threads_forked(void);

#endif
