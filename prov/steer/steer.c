/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_HOOK=steer: flow rules; see fiscope-steer(7). */

#include <string.h>

#include "prov/steer/held.h"
#include "src/settings.h"

static bool is_endpoint(const struct fiscope_obj *obj)
{
	return steer.ini[obj->fclass] == endpoint_opened;
}

static enum fiscope_verdict post_transfer(struct fiscope_op *op)
{
	struct plan plan;

	if (!installed_enter(op))
		return FISCOPE_PASS;
	decide(STATE_IN(*op->thread), op, &plan);
	if (likely(!plan.alters))
		return FISCOPE_PASS;
	op->ret = act(op, &plan);
	return FISCOPE_CONSUMED;
}

static enum fiscope_verdict open_ops(struct fiscope_op *op)
{
	if (!op->name || strcmp(op->name, FISCOPE_STEER_OPS) != 0)
		return FISCOPE_PASS;
	op->ret = op->flags ? -FI_EBADFLAGS : op->ops ? 0 : -FI_EINVAL;
	if (!op->ret)
		*op->ops = (void *)&steer_ops;
	return FISCOPE_CONSUMED;
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	if (fiscope_op_is_transfer(op->code))
		return post_transfer(op);
	switch (op->code) {
	case FISCOPE_OP_CQ_READ ... FISCOPE_OP_CQ_SIGNAL:
		return queue_read(op);
	case FISCOPE_OP_CNTR_READ ... FISCOPE_OP_CNTR_WAIT:
		return counter_read(op);
	case FISCOPE_OP_TRYWAIT:
		return wake_trywait(op);
	case FISCOPE_OP_WAIT:
		return wake_wait(op);
	case FISCOPE_OP_POLL:
		return wake_poll(op);
	case FISCOPE_OP_CANCEL:
		return queue_cancel(op);
	case FISCOPE_OP_OPEN_OPS:
		return open_ops(op);
	case FISCOPE_OP_CONTROL:
		if (op->command == FI_GETWAIT)
			backlog_watch(backlog_of(op->obj));
		return FISCOPE_PASS;
	case FISCOPE_OP_CLOSE:
		if (is_endpoint(op->obj))
			mirror_abandon(op->obj);
		backlog_set_closing(backlog_of(op->obj), true);
		return FISCOPE_PASS;
	default:
		return FISCOPE_PASS;
	}
}

static void done_with_call(struct fiscope_op *op)
{
	switch (op->code) {
	case FISCOPE_OP_CQ_READ ... FISCOPE_OP_CQ_READERR:
		if (!op->consumed)
			queue_read_done(op);
		break;
	case FISCOPE_OP_CNTR_READ ... FISCOPE_OP_CNTR_WAIT:
		if (!op->consumed)
			counter_read_done(op);
		break;
	case FISCOPE_OP_AV_INSERT ... FISCOPE_OP_AV_REMOVE:
		av_changed(op);
		break;
	case FISCOPE_OP_POLL_ADD:
	case FISCOPE_OP_POLL_DEL:
		if (!op->ret)
			wake_poll_changed(op);
		break;
	case FISCOPE_OP_BIND:
		if (!op->ret && is_endpoint(op->obj))
			endpoint_bound(op);
		break;
	case FISCOPE_OP_CLOSE:
		if (op->ret)
			backlog_set_closing(backlog_of(op->obj), false);
		break;
	default:
		break;
	}
}

static void done(struct fiscope_op *op)
{
	struct poster *poster = STATE_IN(*op->thread);

	if (!fiscope_op_is_transfer(op->code)) {
		done_with_call(op);
	} else if (poster && poster->set) {
		decision_settle(poster, op);
		installed_leave(poster);
	}
}

static int start(void)
{
	const char *path = setting_text(SETTING_STEER_RULES);
	struct rule_errors errors = { 0 };
	char text[RULE_ERROR_TEXT_SIZE];

	if (path && install_file(path, &errors))
		fiscope_warn("rules-not-installed",
			     "no rule is installed, and the job runs unsteered: %s",
			     rule_error_format(errors.list, path, text, sizeof(text)));
	control_start();
	return 0;
}

static void tick(uint64_t now)
{
	install_tick(now);
	control_tick(now);
}

static void stop(void)
{
	wake_stop();
	control_stop();
	install_stop();
}

static void forked(void)
{
	held_forked();
	wake_forked();
	mirror_forked();
	ranks_forked();
	installed_forked();
	install_forked();
	control_forked();
}

#define FOR_ENDPOINTS(callback)                                                   \
	[FISCOPE_CLASS_EP] = (callback), [FISCOPE_CLASS_SEP] = (callback),        \
	[FISCOPE_CLASS_TX_CTX] = (callback), [FISCOPE_CLASS_RX_CTX] = (callback), \
	[FISCOPE_CLASS_SRX_CTX] = (callback), [FISCOPE_CLASS_ALIAS] = (callback)

struct fiscope_hook steer = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "steer",
	.flags = FISCOPE_HOOK_SAMPLED,
	.start = start,
	.stop = stop,
	.forked = forked,
	.tick = tick,
	.ini = { FOR_ENDPOINTS(endpoint_opened), [FISCOPE_CLASS_CQ] = queue_opened,
		 [FISCOPE_CLASS_CNTR] = counter_opened, [FISCOPE_CLASS_AV] = av_opened },
	.fini = { FOR_ENDPOINTS(endpoint_closed), [FISCOPE_CLASS_CQ] = queue_closed,
		  [FISCOPE_CLASS_CNTR] = counter_closed, [FISCOPE_CLASS_AV] = av_closed },
	.post = post,
	.done = done,
};

FISCOPE_HOOK(steer)
