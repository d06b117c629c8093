/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Passes each call and completion to the parts that record waits, leaks and failures. */

#include "prov/perf/symptom_parts.h"

static bool is_probe(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_TRECVMSG && op->flags & (FI_PEEK | FI_DISCARD);
}

/* A full queue, a probe that finds nothing and a cancelled receive are normal. */
static bool is_failure(int64_t error)
{
	return error && error != FI_EAGAIN && error != FI_ENOMSG && error != FI_ECANCELED;
}

void symptoms_call_ends(struct fiscope_op *op)
{
	if (!fiscope_op_is_transfer(op->code)) {
		waits_call_ends(op);
		if (!op->failed)
			failure_context_after_call(op);
	} else if (is_probe(op)) {
		if (op->totals)
			waits_probed(op);
	} else if (fiscope_op_traits(op->code) & FISCOPE_RECV && !op->failed) {
		growth_raised(GROWTH_OF_RECEIVES, op);
	}
	if (op->weight && fiscope_op_is_transfer(op->code) && !op->expects_completion &&
	    !op->failed)
		counter_times_posted(op);
	if (op->failed && op->totals && is_failure(-op->ret))
		failure_context_of_call(op, counts_of(op->totals)->category);
}

void symptoms_completion(const struct fiscope_completion *completion)
{
	void *totals = completion->totals;

	if (is_failure(completion->error))
		failure_context_of_completion(completion, totals ? counts_of(totals)->category :
								   (struct category){ 0 });
	else if (!completion->error && totals && completion->flight_flags & FISCOPE_FLIGHT_PROBE &&
		 completion->match != FISCOPE_MATCH_ABANDONED)
		waits_probe_found(totals);
}
