/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file turns the hook's callbacks into LTTng events. */

#include <unistd.h>

#include "prov/trace/library.h"
#include "prov/trace/ust.h"
#include "src/job/settings.h"
#include "src/system/system.h"

void events_start(void)
{
	origin = (struct origin){ fiscope_job()->rank, getpid(),
				  (uint32_t)setting_value(SETTING_TRACE_MARK), mpi_in_process() };
	/* Other threads may still be tracing while one of them runs the destructors. */
	tracepoint_disable_destructors();
	fork_reconnect();
	state_start();
}

void events_tick(uint64_t now)
{
	library_tick(now);
	state_tick();
}

void events_forked(void)
{
	origin.pid = getpid();
}

void events_peer_removed(const struct fiscope_peer *peer)
{
	state_forget_peer(peer);
}

/*
 * A call is traced as it returns, and by then its message may have arrived. So the event also
 * says when the call began, by the clock that LTTng uses.
 */
void events_call_begins(struct fiscope_op *op, bool is_traced)
{
	fork_reconnect();
	/*
	 * Checking for a new session now, and not at the next periodic events_tick(), leaves the
	 * trace no holes after its first event.
	 */
	if (!is_listening(LISTENER_LTTNG))
		state_follow_sessions();
	if (!is_traced)
		return;
	if (IS_ENABLED(post) || IS_ENABLED(call) || IS_ENABLED(mr_reg) || IS_ENABLED(av_insert) ||
	    IS_ENABLED(poll))
		op->thread->data[subscription.slot] = (void *)(uintptr_t)clock_ns(CLOCK_MONOTONIC);
}

static void other_call(const struct fiscope_op *op, uint64_t entered)
{
	unsigned int traits = fiscope_op_traits(op->code);
	const struct fiscope_obj *opened = opened_by(op);

	if (traits & FISCOPE_REGISTERS)
		EMIT(mr_reg, op, opened ? opened->id : 0, entered);
	else if (is_insertion(op))
		EMIT(av_insert, op, entered);
	else if (op->code == FISCOPE_OP_EQ_READERR && op->ret > 0 && op->eq_error)
		EMIT(eq_error, op);
	else if (traits & FISCOPE_POLL)
		EMIT(poll, op, entered);
	else
		EMIT(call, op, entered);
}

void events_call(const struct fiscope_op *op)
{
	uint64_t entered = (uintptr_t)op->thread->data[subscription.slot];

	if (op->peer)
		state_meet_peer(op->peer);
	if (unlikely(op->failed))
		EMIT(error, op);
	else if (likely(fiscope_op_is_transfer(op->code)))
		EMIT(post, op, entered);
	else
		other_call(op, entered);
}

/* fi_cq_readfrom() names the sender even of a receive from any source. */
static uint32_t peer_behind(const struct fiscope_completion *completion)
{
	const struct fiscope_peer *source;

	if (completion->peer_id || completion->source == FI_ADDR_NOTAVAIL || !completion->ep ||
	    !(completion->ep->caps & FI_SOURCE) ||
	    !(fiscope_op_traits(completion->code) & FISCOPE_RECV))
		return completion->peer_id;
	source = fiscope_peer_of(completion->ep, completion->source);
	if (!source)
		return 0;
	state_meet_peer(source);
	return source->id;
}

void events_completion(const struct fiscope_completion *completion)
{
	if (unlikely(completion->match == FISCOPE_MATCH_ABANDONED)) {
		EMIT(abandon, completion);
		return;
	}
	EMIT(complete, completion, peer_behind(completion));
	if (unlikely(completion->error))
		EMIT(cq_error, completion);
}

void events_refusals(const struct fiscope_obj *ep, unsigned int code, uint64_t count)
{
	EMIT(refused, ep, code, count);
}

void events_event(const struct fiscope_event *event)
{
	if (event->kind == FISCOPE_EVENT_NAME) {
		state_keep_name(event->obj, event->address);
		EMIT(name, event->obj, event->address, false);
	} else if (event->kind == FISCOPE_EVENT_CONNECTION) {
		EMIT(connection, event);
	} else if (event->kind == FISCOPE_EVENT_RULE &&
		   event->rule.outcome != FISCOPE_RULE_COUNTED) {
		EMIT(rule, event);
	}
}

void events_opened(const struct fiscope_obj *obj)
{
	EMIT(open, obj);
}

void events_closed(const struct fiscope_obj *obj)
{
	EMIT(close, obj);
}
