/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=trace: hands every call and completion to LTTng, and to libfabric's log. */

#include "prov/trace/trace.h"

#include <stdlib.h>

#include "src/settings.h"

static bool logs;
static bool traces_polls;

/* Whoever stores a stale answer then sees that it is stale, so callers need no lock. */
void trace_adjust_sampling(void)
{
	for (;;) {
		bool sampled = !LOAD(logs) && !events_need_every_call();

		if (sampled == !!(LOAD(trace.flags) & FISCOPE_HOOK_SAMPLED))
			return;
		fiscope_set_sampled(&trace, sampled);
	}
}

static bool is_poll(const struct fiscope_op *op)
{
	return !fiscope_op_is_transfer(op->code) && fiscope_op_traits(op->code) & FISCOPE_POLL;
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	/* Rather than at the next tick, so that the trace has no holes after its first event. */
	if (LOAD(trace.flags) & FISCOPE_HOOK_SAMPLED)
		trace_adjust_sampling();
	if (traces_polls || !is_poll(op))
		events_call_begins(op);
	return FISCOPE_PASS;
}

/* Applications spin on these calls, and what they find is traced in its own right. */
static bool is_routine_poll(const struct fiscope_op *op)
{
	if (!is_poll(op) || (op->code == FISCOPE_OP_EQ_READERR && op->ret > 0))
		return false;
	return !op->failed || op->ret == -FI_EAGAIN;
}

static void done(struct fiscope_op *op)
{
	if (op->ret == -FI_EAGAIN && fiscope_op_is_transfer(op->code)) {
		refusals_count(op);
	} else if (traces_polls || !is_routine_poll(op)) {
		events_call(op);
		if (unlikely(LOAD(logs)))
			log_call(op);
	}
	/* Another hook may answer the next call before post() has seen it. */
	op->thread->data[trace.slot] = NULL;
}

static void complete(const struct fiscope_completion *completion)
{
	events_completion(completion);
	if (unlikely(LOAD(logs)))
		log_completion(completion);
}

static void event(const struct fiscope_event *event)
{
	events_event(event);
	if (LOAD(logs))
		log_event(event);
}

static bool is_endpoint(const struct fiscope_obj *obj)
{
	return obj->fclass >= FISCOPE_CLASS_EP && obj->fclass <= FISCOPE_CLASS_ALIAS;
}

static int opened(struct fiscope_obj *obj, const struct fiscope_op *op UNUSED)
{
	if (is_endpoint(obj))
		obj->slots.data[trace.slot] = calloc(1, sizeof(struct traced_endpoint));
	if (obj->fclass == FISCOPE_CLASS_FABRIC && log_is_wanted(obj)) {
		STORE(logs, true);
		trace_adjust_sampling();
	}
	if (!HAVE_LTTNG && !LOAD(logs))
		fiscope_warn("no-lttng",
			     "the trace hook was built without LTTng (liblttng-ust-dev), "
			     "so it writes only to the log: set FI_LOG_LEVEL=trace");
	events_opened(obj);
	return 0;
}

static void closed(struct fiscope_obj *obj)
{
	struct traced_endpoint *ep = traced_endpoint_of(obj);

	refusals_flush(obj, NULL);
	events_closed(obj);
	obj->slots.data[trace.slot] = NULL;
	if (ep)
		free(ep->name);
	free(ep);
}

/* The hook's stop callback would be too late: by then a destructor has removed the tracepoints. */
static void flush_at_exit(void)
{
	refusals_tick(UINT64_MAX);
}

static int start(void)
{
	for (size_t i = 0; i < FISCOPE_CLASS_COUNT; i++) {
		trace.ini[i] = opened;
		trace.fini[i] = closed;
	}
	traces_polls = setting_value(SETTING_TRACE_POLLS);
	if (!traces_polls)
		trace.flags |= FISCOPE_HOOK_SAMPLED_POLLS;
	atexit(flush_at_exit);
	events_start();
	trace_adjust_sampling();
	return 0;
}

static void tick(uint64_t now)
{
	events_tick();
	trace_adjust_sampling();
	refusals_tick(now);
}

static void forked(void)
{
	fiscope_each_obj(refusals_forget, NULL);
	events_forked();
}

struct fiscope_hook trace = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "trace",
	.flags = FISCOPE_HOOK_SAMPLED,
	.start = start,
	.forked = forked,
	.tick = tick,
	.post = post,
	.done = done,
	.complete = complete,
	.event = event,
};

FISCOPE_HOOK(trace)
