/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_OP_H
#define PROV_CORE_OP_H

/* Steps that every call on the full path shares. */

#include "prov/core/chain.h"
#include "prov/core/clock.h"
#include "prov/core/thread.h"

ALWAYS_INLINE void op_init(struct fiscope_op *op, enum fiscope_op_code code)
{
	*op = (struct fiscope_op){ .code = code, .addr = FI_ADDR_UNSPEC };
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
	if (unlikely(sampler_has_ticked(sampler))) {
		op->start = thread->now = clock_now();
		sampler_retune(sampler, op->start);
	}
	op->weight = sampler_next(sampler, LOAD(chain.all_sampled));
}

/* Counts a call that is not a transfer, and tells the hooks that it is done. */
void call_report(struct fiscope_op *op);

#endif
