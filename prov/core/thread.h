/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_THREAD_H
#define PROV_CORE_THREAD_H

#include <fiscope/hook.h>

#include "prov/core/sampler.h"

enum gate {
	GATE_OPEN, /* in the application */
	GATE_FAST, /* may be using a lane that it owns, without the lock */
	GATE_POLLING, /* in a poll on the fast path, but using no lane yet */
	GATE_FULL, /* in a call on the full path */
};

/* Whose call the thread is in. Only the outermost call of each layer is measured. */
enum layer {
	LAYER_NONE,
	LAYER_APPLICATION,
	LAYER_INNER,
};

enum fast_poll { FAST_CQ_READ, FAST_CQ_READFROM, FAST_CNTR_READ, FAST_POLL_COUNT };

enum sampled_calls { OF_TRANSMITS, OF_RECEIVES, OF_POLLS, OF_OTHER_CALLS, SAMPLER_COUNT };

ALWAYS_INLINE unsigned int sampled_flag_for(enum sampled_calls calls)
{
	return calls == OF_RECEIVES ? FISCOPE_HOOK_SAMPLED_RECEIVES :
	       calls == OF_POLLS    ? FISCOPE_HOOK_SAMPLED_POLLS :
				      FISCOPE_HOOK_SAMPLED;
}

/* Never freed: when a thread ends, the next new one takes its place. */
struct thread {
	enum gate gate;
	enum layer layer;
	uint64_t now; /* its latest reading of the clock, at most a tick old */
	struct flight *posting; /* on the fast path, while the provider has the call */
	struct sampler samplers[SAMPLER_COUNT];
	struct fiscope_tally *poll_tallies[FAST_POLL_COUNT][2]; /* [..][empty] */
	struct fiscope_tally unkept; /* counts go here when no hook takes them */
	enum fiscope_op_code application_call;
	struct fiscope_slots slots;
	struct fiscope_slots account;
	struct thread *next;
	bool vacant;
} __attribute__((aligned(CACHE_LINE)));

/* One word, because a library that is loaded late gets little static TLS. Never NULL. */
extern __thread struct thread *this_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* What thread_enter() changed. */
struct visit {
	struct thread *thread;
	enum layer outer;
};

/* Gives a thread its state on its first call. Returns this_thread. */
struct thread *thread_arrive(void);
/* Whether the thread is inside an intercepted call, or is one of fiscope's own. */
bool thread_is_nested(void);

static inline bool is_on_fast_path(enum gate gate)
{
	return gate == GATE_FAST || gate == GATE_POLLING;
}

/* Starts a call on the full path. Returns false if the call is nested and must pass through. */
static inline bool thread_enter(struct visit *visit, bool inner)
{
	enum layer layer = inner ? LAYER_INNER : LAYER_APPLICATION;
	struct thread *thread = this_thread;

	if (unlikely(thread->gate != GATE_OPEN)) {
		thread = thread_arrive();
		if (is_on_fast_path(thread->gate) || thread->layer >= layer)
			return false;
	}
	*visit = (struct visit){ thread, thread->layer };
	thread->layer = layer;
	STORE_RELEASE(thread->gate, GATE_FULL);
	return true;
}

static inline void thread_leave(const struct visit *visit)
{
	visit->thread->layer = visit->outer;
	if (visit->outer == LAYER_NONE)
		STORE_RELEASE(visit->thread->gate, GATE_OPEN);
}

/* The compiler keeps this store ahead of later loads; membarrier() does so for the CPU. */
ALWAYS_INLINE void thread_go_fast(struct thread *thread, enum gate gate)
{
	STORE_RELEASE(thread->gate, gate);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Moves a call that began on the fast path over to the full one. */
static inline struct visit thread_go_full(struct thread *thread)
{
	thread->layer = LAYER_APPLICATION;
	STORE_RELEASE(thread->gate, GATE_FULL);
	return (struct visit){ thread, LAYER_NONE };
}

/* Sends each thread's next calls down the full path. */
void threads_tick(void);
/* The same, but waits a while for those that are on the fast path to leave it. */
void threads_leave_fast_path(void);
/* A memory barrier on every thread; a no-op until threads_allow_barrier() has returned true. */
void threads_barrier(void);
bool threads_allow_barrier(void);
/* Returns false, and expects the ticker to end, once no application thread is left. */
bool threads_need_ticker(void);

void threads_before_fork(void);
void threads_after_fork(bool child);

#endif
