/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_OP_H
#define PROV_CORE_OP_H

/* Steps that every call on the full path shares. */

#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/clock.h"
#include "prov/core/lane.h"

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

static inline void op_attach(struct fiscope_op *op, const struct visit *visit)
{
	struct thread *thread = visit->thread;

	op->thread = &thread->slots;
	op->account = &thread->account;
	if (!op->obj->inner)
		thread->application_call = op->code;
	else if (visit->outer == LAYER_APPLICATION)
		op->cause = thread->application_call;
}

/* Decides whether the call is timed. The first call after a tick has its start set regardless. */
static inline void op_sample(struct fiscope_op *op, struct thread *thread, struct sampler *sampler)
{
	bool allow_fast_path = LOAD(chain.sampled) & sampler->flag;

	if (unlikely(sampler_has_ticked(sampler) || sampler->holds_back == allow_fast_path)) {
		op->start = thread->now = clock_now();
		sampler_retune(sampler, op->start, allow_fast_path);
	}
	op->weight = sampler_weigh(sampler);
	/* The fast path may have been closed since we looked. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (unlikely(allow_fast_path && !(LOAD(chain.sampled) & sampler->flag)))
		STORE(sampler->countdown, SAMPLER_TICKED);
}

/* Hands the latency of a timed transfer to the keeper. len is what its CQ entry reports. */
ALWAYS_INLINE void flight_time(const struct lane *lane, const struct flight *flight,
			       struct thread *thread, uint64_t now, size_t len)
{
	if (likely(flight->route.tally != &lane->unkept))
		chain.keeper.time_completion(
			&thread->slots, flight->route.tally, elapsed(flight->posted, now),
			flight->weight,
			len < flight->len && flight->route.flags & FLIGHT_RECEIVES ? len :
										     SIZE_MAX);
}

/* Counts a call that is not a transfer, and tells the hooks that it is done. */
void call_report(struct fiscope_op *op);

#endif
