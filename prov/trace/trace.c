/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=trace hands every call and completion to LTTng, and to libfabric's log. */

#include "prov/trace/parts.h"

#include <stdlib.h>

#include "src/job/settings.h"

static struct fiscope_hook trace;

static bool is_poll(const struct fiscope_op *op)
{
	return !fiscope_op_is_transfer(op->code) && fiscope_op_traits(op->code) & FISCOPE_POLL;
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	events_call_begins(op, subscription.polls || !is_poll(op));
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
	} else if (subscription.polls || !is_routine_poll(op)) {
		events_call(op);
		if (unlikely(is_listening(LISTENER_LOG)))
			log_call(op);
	}
	/*
	 * The start time is cleared, since another hook may consume the next call before post()
	 * runs.
	 */
	op->thread->data[trace.slot] = NULL;
}

static void complete(const struct fiscope_completion *completion)
{
	events_completion(completion);
	if (unlikely(is_listening(LISTENER_LOG)))
		log_completion(completion);
}

static void event(const struct fiscope_event *event)
{
	events_event(event);
	if (is_listening(LISTENER_LOG))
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
	if (obj->fclass == FISCOPE_CLASS_FABRIC && log_is_wanted(obj))
		subscription_set(LISTENER_LOG, true);
	if (!HAVE_LTTNG && !is_listening(LISTENER_LOG))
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
	subscription.slot = trace.slot;
	subscription.polls = setting_value(SETTING_TRACE_POLLS);
	atexit(flush_at_exit);
	events_start();
	return 0;
}

static void tick(uint64_t now)
{
	events_tick(now);
	refusals_tick(now);
}

static void forked(void)
{
	fiscope_each_obj(refusals_forget, NULL);
	events_forked();
}

static struct fiscope_hook trace = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "trace",
	.start = start,
	.forked = forked,
	.tick = tick,
	.post = post,
	.done = done,
	.complete = complete,
	.event = event,
	.wants = subscription_wants,
	.peer_removed = events_peer_removed,
};

FISCOPE_HOOK(trace)
