/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/full_path.h"

#include "prov/core/ticker.h"
#include "prov/core/warn.h"

bool full_path_admits(struct fiscope_op *op)
{
	uint32_t state = thread_arrive()->state;

	if (!thread_has_arrived())
		warn_no_memory();
	if (!(state & THREAD_IN_CALL))
		return true;
	if (!op->obj->inner || (state & (THREAD_ON_FULL_PATH | THREAD_IN_INNER_CALL |
					 THREAD_USES_BIAS)) != THREAD_ON_FULL_PATH)
		return false;
	op->cause = thread_call_code(state);
	return true;
}

void full_path_give_sample(struct thread *thread, const struct fiscope_op *op)
{
	struct fiscope_sample sample;

	/* A stacked provider's inner call leaves the sample to the application's call around it. */
	if (op->cause)
		return;
	sample = thread_take_sample(thread);
	chain_sample(&sample, op);
}

void full_path_refresh(struct thread *thread, struct sampler *sampler, struct fiscope_op *op)
{
	op->start = thread->now = clock_now();
	STORE(thread->recalled, false);
	ticker_ensure_running();
	if (thread_owes_sample(thread))
		full_path_give_sample(thread, op);
	if (sampler_has_ticked(sampler))
		sampler_retune(sampler, op->start);
}
