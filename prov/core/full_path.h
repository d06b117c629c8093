/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_FULL_PATH_H
#define PROV_CORE_FULL_PATH_H

/*
 * An intercepted call takes one of two paths. The fast path (transfer_entries.c, poll.c) only
 * counts and tracks it. The full path builds a struct fiscope_op, may time the call, and runs the
 * hooks' callbacks, in these steps: enter, begin, end and leave. A tick is a wake-up of the ticker
 * thread (ticker.h), and a sampler chooses the calls to time (sampler.h).
 */

#include <string.h>

#include "prov/core/clock.h"
#include "prov/core/obj.h"
#include "prov/core/store.h"
#include "prov/core/thread.h"

/* GCC clears a struct of a few hundred bytes with "rep stos", which takes long to start. */
ALWAYS_INLINE void clear_quickly(void *bytes, size_t size)
{
#pragma GCC unroll 8
	for (size_t done = 0; done < size; done += CACHE_LINE)
		memset((char *)bytes + done, 0, min_u64(size - done, CACHE_LINE));
}

ALWAYS_INLINE void op_init(struct fiscope_op *op, enum fiscope_op_code code)
{
	clear_quickly(op, sizeof(*op));
	op->code = code;
	op->addr = FI_ADDR_UNSPEC;
}

struct visit {
	struct thread *thread;
	uint32_t outer_state;
};

/* Returns whether to measure a call that seems to be nested in another. */
bool full_path_admits(struct fiscope_op *op);
/* Runs on a sampler's first call after a tick. It sets op->start, whether the call is timed or not. */
void full_path_refresh(struct thread *thread, struct sampler *sampler, struct fiscope_op *op);
void full_path_give_sample(struct thread *thread, const struct fiscope_op *op);

/* Takes over a call that began on the fast path. */
ALWAYS_INLINE void full_path_take_over(struct thread *thread, struct fiscope_op *op)
{
	thread_set_state(
		thread,
		state_in_call(op->code,
			      THREAD_ON_FULL_PATH | (op->obj->inner ? THREAD_IN_INNER_CALL : 0)));
	op->thread = &thread->slots;
	op->account = &thread->account;
}

/*
 * Returns false if the call must go to the provider unmeasured. That is so for every nested call,
 * except a stacked provider's call on an inner object directly beneath the application's call.
 */
ALWAYS_INLINE bool full_path_enter(struct visit *visit, struct fiscope_op *op)
{
	if (unlikely(thread_is_in_call(this_thread)) && !full_path_admits(op))
		return false;
	*visit = (struct visit){ this_thread, this_thread->state };
	full_path_take_over(visit->thread, op);
	return true;
}

/* Decides whether the call is timed. */
ALWAYS_INLINE void full_path_begin(struct thread *thread, enum sampled_calls calls,
				   struct fiscope_op *op)
{
	struct sampler *sampler = &thread->samplers[calls];

	if (unlikely(sampler_has_ticked(sampler) || thread_owes_sample(thread)))
		full_path_refresh(thread, sampler, op);
	op->weight = sampler_weigh(sampler);
}

ALWAYS_INLINE void full_path_end(struct thread *thread, hook_set hooks, struct fiscope_op *op)
{
	if (op->weight && op->totals && !op->failed)
		store.time_call(op->thread, op->totals, elapsed(op->start, op->end), op->weight);
	if (unlikely(thread_owes_sample(thread))) {
		fiscope_op_end(op);
		full_path_give_sample(thread, op);
	}
	chain_done(hooks, op);
}

ALWAYS_INLINE void full_path_leave(const struct visit *visit, enum fiscope_activity activity)
{
	thread_set_state(visit->thread,
			 visit->outer_state & THREAD_IN_CALL ? visit->outer_state : activity);
}

#endif
