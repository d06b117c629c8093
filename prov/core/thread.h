/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_THREAD_H
#define PROV_CORE_THREAD_H

/* What the core knows of each application thread. */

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
	THREAD_USES_BIAS = 1 << 5, /* may be holding a biased lock; see biased_lock.h */
	THREAD_ON_FULL_PATH = 1 << 6,
	THREAD_IN_INNER_CALL = 1 << 7, /* on an object of the provider beneath a stacked one */
	THREAD_CODE_SHIFT = 8,
};

enum fast_poll { FAST_CQ_READ, FAST_CQ_READFROM, FAST_CNTR_READ, FAST_POLL_COUNT };

enum sampled_calls { OF_TRANSMITS, OF_RECEIVES, OF_POLLS, OF_OTHER_CALLS, SAMPLER_COUNT };

/* Never freed: when a thread ends, the next new one takes its place. */
struct thread {
	uint32_t state;
	bool owes_sample; /* from a tick until the hooks have had its sample */
	uint64_t now; /* its latest reading of the clock, at most a tick old */
	struct fiscope_usage *usage;
	struct record_totals *poll_totals[FAST_POLL_COUNT][2]; /* [..][empty] */
	struct sampler samplers[SAMPLER_COUNT];
	uint64_t transfers_in_full; /* so that a caller can tell which path its own took */
	struct record_totals unstored; /* counts go here when no hook stores them */
	struct fiscope_usage unused; /* what usage leads to until the application changes it */
	struct fiscope_slots slots;
	struct fiscope_slots account;
	struct fiscope_sample sample; /* of the latest tick */
	/* Its latest fi_cq_read() on the fast path that went to the provider's own. */
	const struct fid_cq *reading;
	const void *reading_into;
	/* What thread_leave_call() needs to undo. */
	const void **spin_lock; /* the latest that it asked for */
	enum fiscope_op_code blocking_code; /* 0 unless the hooks know of a blocking call */
	uint64_t blocking_obj_id;
	bool has_poll_totals;
	bool recalled; /* has not been on the full path since threads_leave_fast_path() */
	bool vacant;
	struct thread *next;
} __attribute__((aligned(CACHE_LINE)));

/* One word, because a library that is loaded late gets little static TLS. Never NULL. */
extern __thread struct thread *this_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* FI_SCOPE_SANDBOX: make no system call that libfabric would not. */
extern bool threads_sandboxed __attribute__((visibility("hidden")));

ALWAYS_INLINE uint32_t state_in_call(enum fiscope_op_code code, uint32_t flags)
{
	return THREAD_IN_CALL | flags | (uint32_t)code << THREAD_CODE_SHIFT;
}

ALWAYS_INLINE enum fiscope_op_code thread_call_code(uint32_t state)
{
	return state >> THREAD_CODE_SHIFT;
}

/* Also true, but with no code, of a thread that has not arrived yet and of fiscope's own. */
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
/* False of fiscope's own threads, and of one that found no memory. */
bool thread_is_watched(const struct thread *thread);
/* Whether the thread is inside an intercepted call, or is one of fiscope's own. */
bool thread_is_nested(void);
/* For a call of this thread's that will never return: it was cancelled, or jumped out. */
void thread_leave_call(struct thread *thread);
/* Copies the sample that the thread owes. */
struct fiscope_sample thread_take_sample(struct thread *thread);

bool threads_any(void);
/* Samples every thread, and makes its next calls read the clock. */
void threads_tick(uint64_t now, uint64_t interval,
		  void (*observe)(const struct fiscope_sample *sample));
/* Only the second half of that. */
void threads_expire_clocks(void);
/* Waits a while for the calls that other threads have begun, or are about to, on the fast path. */
void threads_leave_fast_path(void);
/* A memory barrier on every thread. Returns false if it had to wait one out instead. */
bool threads_barrier(void);

/* Marks the caller as one of fiscope's own threads, whose calls all pass through. */
void thread_become_own(void);

void threads_lock(void);
void threads_unlock(void);
void threads_forked(void);

#endif
