/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The steer hook applies flow rules; see fiscope-steer(7). */

#include <stdlib.h>
#include <string.h>

#include "prov/steer/active.h"
#include "prov/steer/api.h"
#include "prov/steer/av.h"
#include "prov/steer/control.h"
#include "prov/steer/counter.h"
#include "prov/steer/cq.h"
#include "prov/steer/install.h"
#include "prov/steer/outbox.h"
#include "prov/steer/reads.h"
#include "prov/steer/timer.h"
#include "src/job/settings.h"

static struct fiscope_hook steer;

static bool is_endpoint(const struct fiscope_obj *obj)
{
	return steer.ini[obj->fclass] == endpoint_opened;
}

/*
 * The fiscope core takes its slow path for these calls anyway, and a rule may be installed while
 * one of them blocks.
 */
static bool is_always_needed(enum fiscope_op_code code)
{
	switch (code) {
	case FISCOPE_OP_CQ_SREAD ... FISCOPE_OP_CQ_SIGNAL:
	case FISCOPE_OP_CNTR_WAIT:
	case FISCOPE_OP_POLL_ADD ... FISCOPE_OP_POLL_DEL:
	case FISCOPE_OP_AV_INSERT ... FISCOPE_OP_AV_REMOVE:
	case FISCOPE_OP_TRYWAIT:
	case FISCOPE_OP_CLOSE ... FISCOPE_OP_OPEN_OPS:
	case FISCOPE_OP_WAIT ... FISCOPE_OP_POLL:
	case FISCOPE_OP_CANCEL:
		return true;
	default:
		return false;
	}
}

static unsigned int wants(struct fiscope_obj *obj, enum fiscope_op_code code)
{
	const struct backlog *backlog = backlog_of(obj);

	if (outbox_is_subscribed(obj) || is_always_needed(code))
		return FISCOPE_WANT_CALLS;
	if (fiscope_op_is_transfer(code))
		return is_endpoint(obj) ? active_wants(obj, code) : 0;
	if (backlog && subscription_is_on(&backlog->reads))
		return FISCOPE_WANT_CALLS;
	/*
	 * Another thread's read may be under way when a new rule first delays a completion. With
	 * FISCOPE_WANT_SOME_CALLS, fiscope_resubscribe() waits for reads on the fiscope core's fast
	 * path, and reads_amend() corrects the others.
	 */
	return backlog ? FISCOPE_WANT_SOME_CALLS : 0;
}

static enum fiscope_verdict post_transfer(struct thread *thread, struct fiscope_op *op)
{
	const struct lookup *rules = active_enter(thread);
	bool has_effects;
	struct plan plan;

	plan_start(&plan, op);
	thread->steps.count = 0;
	if (rules)
		decide(rules, &thread->cache, &thread->steps, op, &plan);
	has_effects = plan_has_effects(&plan, op);
	if (likely(!has_effects && !plan.refused && !plan.sent &&
		   outbox_is_empty(endpoint_of(op->obj))))
		return FISCOPE_PASS;
	if ((plan.sent || plan.copy_count) && !thread->entered) {
		outbox_subscribe(op->obj);
		thread->entered = outbox_enter(op->obj);
	}
	if (!plan.refused)
		steps_count_ahead(&thread->steps, op, has_effects);
	op->ret = act(op, &plan);
	return FISCOPE_CONSUMED;
}

static enum fiscope_verdict post_call(struct fiscope_op *op)
{
	switch (op->code) {
	case FISCOPE_OP_CANCEL:
		return is_endpoint(op->obj) ? cq_cancel(op) : FISCOPE_PASS;
	case FISCOPE_OP_OPEN_OPS:
		return api_open(op);
	case FISCOPE_OP_CONTROL:
		if (op->command == FI_GETWAIT)
			backlog_watch(backlog_of(op->obj));
		return FISCOPE_PASS;
	case FISCOPE_OP_SHUTDOWN:
	case FISCOPE_OP_AV_REMOVE:
		outbox_drain(op);
		return FISCOPE_PASS;
	case FISCOPE_OP_CLOSE:
		if (is_endpoint(op->obj))
			outbox_close(op->obj);
		backlog_set_closing(backlog_of(op->obj), true);
		return FISCOPE_PASS;
	default:
		return reads_post(op);
	}
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	struct thread *thread = thread_of(op->thread);

	if (thread && (op->code != FISCOPE_OP_CLOSE || op->obj->fclass != FISCOPE_CLASS_DOMAIN))
		thread->entered = outbox_enter(op->obj);
	if (!fiscope_op_is_transfer(op->code))
		return post_call(op);
	return thread ? post_transfer(thread, op) : FISCOPE_PASS;
}

static void done_with_call(struct fiscope_op *op)
{
	switch (op->code) {
	case FISCOPE_OP_AV_INSERT ... FISCOPE_OP_AV_REMOVE:
		av_changed(op);
		if (op->code != FISCOPE_OP_AV_REMOVE && active_needs_ranks())
			av_find_ranks(op);
		break;
	case FISCOPE_OP_POLL_ADD:
	case FISCOPE_OP_POLL_DEL:
		if (!op->ret)
			backlog_set_poll_set(backlog_of(fiscope_obj_of(op->target)),
					     op->code == FISCOPE_OP_POLL_ADD ? op->obj->fid : NULL);
		break;
	case FISCOPE_OP_BIND:
		if (!op->ret && is_endpoint(op->obj))
			endpoint_bound(op);
		break;
	case FISCOPE_OP_CLOSE:
		if (op->ret)
			backlog_set_closing(backlog_of(op->obj), false);
		break;
	case FISCOPE_OP_CQ_READ ... FISCOPE_OP_CQ_SREADFROM:
		outbox_polled(op);
		break;
	default:
		break;
	}
}

static void done(struct fiscope_op *op)
{
	struct thread *thread = STATE_IN(*op->thread);

	if (!fiscope_op_is_transfer(op->code))
		done_with_call(op);
	if (!thread)
		return;
	if (thread->hazard) {
		steps_finish(&thread->steps, op);
		active_leave(thread);
	}
	outbox_leave(thread->entered);
	thread->entered = NULL;
}

/* Closing drops the pending transfers, so whatever is in the CQs now is all that will complete. */
static void close_endpoint(struct fiscope_obj *obj)
{
	if (obj->fclass == FISCOPE_CLASS_ALIAS)
		return;
	if (!held_is_idle()) {
		struct domain *domain = outbox_enter(obj);
		bool drained = cq_collect(obj->tx.cq);

		drained &= cq_collect(obj->rx.cq);
		backlogs_release(endpoint_of(obj), drained);
		outbox_leave(domain);
	}
	endpoint_closed(obj);
}

static int start(void)
{
	const char *path = setting_text(SETTING_STEER_RULES);
	bool takes_requests = setting_value(SETTING_STEER_CONTROL);
	char *why = NULL;

	steer_slot = steer.slot;
	if (path && install_file(path, &why))
		fiscope_warn("rules-not-installed",
			     "no rule is installed, and the job runs unsteered: %.*s",
			     why ? (int)strcspn(why, "\n") : -1, why ? why : "out of memory");
	free(why);
	if (takes_requests)
		control_start();
	if (takes_requests || path)
		fiscope_share_rank();
	return 0;
}

static void tick(uint64_t now)
{
	install_tick(now);
	control_tick(now);
}

static void idle(bool is_idle)
{
	control_idle(is_idle);
	if (!is_idle)
		return;
	install_report();
	timers_stop();
}

static void stop(void)
{
	timers_stop();
	outboxes_stop();
	control_stop();
	install_stop();
}

static void forked(void)
{
	timers_forked();
	held_forked();
	outboxes_forked();
	active_forked();
	install_forked();
	control_forked();
}

#define FOR_ENDPOINTS(callback)                                                   \
	[FISCOPE_CLASS_EP] = (callback), [FISCOPE_CLASS_SEP] = (callback),        \
	[FISCOPE_CLASS_TX_CTX] = (callback), [FISCOPE_CLASS_RX_CTX] = (callback), \
	[FISCOPE_CLASS_SRX_CTX] = (callback), [FISCOPE_CLASS_ALIAS] = (callback)

static struct fiscope_hook steer = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "steer",
	.start = start,
	.stop = stop,
	.forked = forked,
	.tick = tick,
	.idle = idle,
	.ini = { FOR_ENDPOINTS(endpoint_opened), [FISCOPE_CLASS_DOMAIN] = domain_opened,
		 [FISCOPE_CLASS_CQ] = cq_opened, [FISCOPE_CLASS_CNTR] = counter_opened,
		 [FISCOPE_CLASS_AV] = av_opened },
	.fini = { FOR_ENDPOINTS(close_endpoint), [FISCOPE_CLASS_DOMAIN] = domain_closed,
		  [FISCOPE_CLASS_CQ] = cq_closed, [FISCOPE_CLASS_CNTR] = counter_closed,
		  [FISCOPE_CLASS_AV] = av_closed },
	.wants = wants,
	.post = post,
	.amend = reads_amend,
	.done = done,
	.posted = active_count,
};

FISCOPE_HOOK(steer)
