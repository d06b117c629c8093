/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries out a plan that alters a transfer. All that can fail comes before the provider is called. */

#include "prov/steer/held.h"

/* What is set aside for one transfer. */
struct means {
	struct counter *counter;
	enum tally_kind tally;
	struct held *entry; /* NULL if steer has no part in the completion */
	struct held *count; /* reveals the transfer in the counter, where a wait notices it */
	struct copies copies;
};

static uint64_t completion_flags(unsigned int traits)
{
	if (traits & FISCOPE_ATOMIC)
		return FI_ATOMIC | (traits & FISCOPE_FETCH ? FI_READ : FI_WRITE);
	if (traits & (FISCOPE_READ | FISCOPE_WRITE))
		return FI_RMA | (traits & FISCOPE_READ ? FI_READ : FI_WRITE);
	return (traits & FISCOPE_TAGGED ? FI_TAGGED : FI_MSG) |
	       (traits & FISCOPE_RECV ? FI_RECV : FI_SEND);
}

static bool needs_entry(const struct fiscope_op *op, const struct plan *plan)
{
	if (plan->error)
		return true;
	return op->expects_completion && (plan->unposted || plan->delay || plan->copy_count);
}

static void give_back(struct means *means)
{
	held_free(means->entry);
	held_free(means->count);
	for (size_t i = 0; i < means->copies.count; i++)
		held_free(means->copies.contexts[i]);
}

/* Under the lock. Returns whether there was enough. */
static bool take(struct means *means, const struct fiscope_op *op, const struct plan *plan)
{
	const struct endpoint *endpoint = endpoint_of(op->obj);
	struct queue *queue = needs_entry(op, plan) ? queue_for(op) : NULL;

	if (means->counter && (plan->delay || plan->error) &&
	    !(means->count = held_take(&means->counter->backlog, endpoint)))
		return false;
	if (queue && !(means->entry = held_take(&queue->backlog, endpoint)))
		return false;
	for (size_t i = 0; i < plan->copy_count; i++) {
		struct held *copy = queue ? held_take(&queue->backlog, endpoint) : NULL;

		if (queue && !copy)
			return false;
		means->copies.addrs[i] = plan->copies[i];
		means->copies.contexts[means->copies.count++] = copy;
		if (copy) {
			copy->original = means->entry;
			copy->counter = means->counter;
		}
	}
	return true;
}

static void await(struct means *means, int change)
{
	struct queue *queue = CONTAINER_OF(means->entry->backlog, struct queue, backlog);

	STORE_RELEASE(queue->awaited, queue->awaited + change * means->entry->parts);
}

static void describe(struct means *means, const struct fiscope_op *op, const struct plan *plan)
{
	unsigned int traits = fiscope_op_traits(op->code);
	struct held *held = means->entry;

	held->entry.op_context = op->context;
	held->delay = plan->delay;
	held->parts = (uint32_t)means->copies.count + !plan->unposted;
	if (plan->unposted) {
		held->entry.flags = completion_flags(traits);
		held->entry.err = held->entry.prov_errno = plan->error;
		held->entry.tag = traits & FISCOPE_RECV ? op->tag : 0;
	} else {
		held->state = HELD_POSTED;
	}
	await(means, 1);
}

static bool set_aside(struct means *means, const struct fiscope_op *op, const struct plan *plan)
{
	bool enough;

	held_lock();
	enough = take(means, op, plan);
	if (!enough)
		give_back(means);
	else if (means->entry)
		describe(means, op, plan);
	held_unlock();
	if (enough && means->counter && (means->count || means->copies.count))
		counter_hide(means->counter, means->tally, !!means->count, means->copies.count);
	return enough;
}

static void undo(struct means *means)
{
	if (means->counter)
		counter_unhide(means->counter, means->tally, !!means->count, means->copies.count);
	held_lock();
	if (means->entry)
		await(means, -1);
	give_back(means);
	held_unlock();
}

static void start_clocks(struct means *means, const struct plan *plan)
{
	uint64_t due = fiscope_now() + plan->delay;

	if (means->counter && plan->unposted)
		counter_add(means->counter, means->tally, 1);
	held_lock();
	if (means->count) {
		means->count->entry.err = plan->error;
		held_push(means->count, due);
	}
	if (means->entry && plan->unposted && !means->copies.count)
		held_push(means->entry, due);
	held_unlock();
}

static void rewrite(struct fiscope_op *op, const struct plan *plan)
{
	op->addr = plan->addr;
	op->tag = plan->tag;
	op->data = plan->data;
	if (plan->adds_data && fiscope_op_traits(op->code) & FISCOPE_FLAGS)
		op->flags |= FI_REMOTE_CQ_DATA;
	else if (plan->adds_data)
		op->code = variant_with_data(op->code);
}

enum fiscope_op_code variant_with_data(enum fiscope_op_code code)
{
	switch (code) {
	case FISCOPE_OP_SEND:
		return FISCOPE_OP_SENDDATA;
	case FISCOPE_OP_INJECT:
		return FISCOPE_OP_INJECTDATA;
	case FISCOPE_OP_TSEND:
		return FISCOPE_OP_TSENDDATA;
	case FISCOPE_OP_TINJECT:
		return FISCOPE_OP_TINJECTDATA;
	case FISCOPE_OP_SENDMSG:
	case FISCOPE_OP_TSENDMSG:
		return code;
	default:
		return FISCOPE_OP_NONE;
	}
}

ssize_t act(const struct fiscope_op *op, const struct plan *plan)
{
	struct fiscope_op changed = *op;
	struct means means;
	ssize_t ret = 0;

	if (plan->refused || (plan->copy_count && mirror_flush(op->obj)))
		return -FI_EAGAIN;
	rewrite(&changed, plan);
	if (!plan->unposted && !plan->delay && !plan->copy_count)
		return fiscope_forward(&changed);
	means = (struct means){ .counter = endpoint_counter(op),
				.tally = plan->error ? ERRORS : SUCCESSES };
	if (!set_aside(&means, op, plan))
		return -FI_EAGAIN;
	if (means.entry)
		changed.context = means.entry;
	if (!plan->unposted)
		ret = fiscope_forward(&changed);
	if (ret) {
		undo(&means);
		return ret;
	}
	start_clocks(&means, plan);
	if (means.copies.count)
		mirror_send(&changed, &means.copies);
	return 0;
}
