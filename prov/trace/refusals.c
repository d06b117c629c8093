/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file keeps a long run of -FI_EAGAIN out of the trace without losing count of it. An
 * operation's first -FI_EAGAIN is traced at once, and those that follow as one sum in each period.
 */

#include <string.h>

#include "prov/trace/parts.h"

#define PERIOD_NS (100 * NS_PER_MS)

/* A counter's excess over SUMMING is the number of -FI_EAGAIN results yet to be traced. */
enum { QUIET, SUMMING };

static bool any_summing;

static void report(const struct fiscope_obj *ep, unsigned int code, uint64_t count)
{
	events_refusals(ep, code, count);
	log_refusals(ep, code, count);
}

void refusals_count(const struct fiscope_op *op)
{
	struct traced_endpoint *ep = traced_endpoint_of(op->obj);

	/*
	 * The core reports every -FI_EAGAIN to the hook even when nothing is being traced or
	 * logged, and that case must cost nothing.
	 */
	if (!ep || !is_listening(LISTENER_LOG | LISTENER_LTTNG))
		return;
	if (ATOMIC_ADD(ep->refusals[op->code], 1) != SUMMING)
		return;
	STORE_RELEASE(any_summing, true);
	report(op->obj, op->code, 1);
}

void refusals_flush(struct fiscope_obj *obj, void *unused UNUSED)
{
	struct traced_endpoint *ep = traced_endpoint_of(obj);

	for (unsigned int code = 0; ep && code < ARRAY_SIZE(ep->refusals); code++) {
		uint64_t seen = LOAD(ep->refusals[code]);

		if (seen == QUIET ||
		    (seen == SUMMING &&
		     __atomic_compare_exchange_n(&ep->refusals[code], &seen, QUIET, false,
						 __ATOMIC_RELAXED, __ATOMIC_RELAXED)))
			continue;
		ATOMIC_ADD(ep->refusals[code], SUMMING - seen);
		STORE(any_summing, true);
		report(obj, code, seen - SUMMING);
	}
}

void refusals_tick(uint64_t now)
{
	static uint64_t flushed_at;

	if (elapsed(LOAD(flushed_at), now) < PERIOD_NS ||
	    !__atomic_exchange_n(&any_summing, false, __ATOMIC_ACQUIRE))
		return;
	STORE(flushed_at, now);
	fiscope_each_obj(refusals_flush, NULL);
}

void refusals_forget(struct fiscope_obj *obj, void *unused UNUSED)
{
	struct traced_endpoint *ep = traced_endpoint_of(obj);

	if (ep)
		memset(ep->refusals, 0, sizeof(ep->refusals));
}
