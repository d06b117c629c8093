/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/act.h"

#include <stdlib.h>

#include "prov/steer/counter.h"
#include "prov/steer/cq.h"
#include "prov/steer/outbox.h"
#include "prov/steer/saved.h"
#include "src/base/heap.h"

/*
 * A transfer reserves its completion entries (see held.h) before it is posted, so that no
 * allocation can fail afterwards.
 */
struct reservation {
	struct fiscope_obj *cq; /* This is NULL if steer leaves the completion alone. */
	struct fiscope_obj *counter;
	enum count_kind kind;
	bool completes_early;
	struct held *entry; /* The application will read this entry from the CQ. */
	/* The provider gets this as the context. It equals entry unless completes_early is set. */
	struct held *context;
	struct held *count; /* This makes the transfer show in the counter when it is due. */
	size_t copy_count;
	struct held *copies[MAX_COPIES];
};

void plan_start(struct plan *plan, const struct fiscope_op *op)
{
	plan->refused = plan->unposted = plan->adds_data = false;
	plan->error = 0;
	plan->delay = plan->sent = plan->latency = plan->copy_count = 0;
	plan->addr = op->addr;
	plan->tag = op->tag;
	plan->data = op->data;
}

bool plan_has_effects(const struct plan *plan, const struct fiscope_op *op)
{
	return plan->unposted || plan->adds_data || plan->delay || plan->copy_count ||
	       plan->addr != op->addr || plan->tag != op->tag || plan->data != op->data;
}

/*
 * An eager send completes once it has left the sender, so a modelled link must not add its latency
 * to the completion. steer therefore copies the payload and completes the send before posting it,
 * which works only if the send needs no memory registration and no counter.
 */
static bool completes_early(const struct fiscope_op *op, const struct plan *plan)
{
	return plan->latency && op->expects_completion && !plan->unposted && !plan->copy_count &&
	       transfer_is_eager(op) && transfer_is_in_host_memory(op) && !transfer_counter(op) &&
	       cq_is_reachable(transfer_cq(op)) &&
	       (!op->desc || !(endpoint_of(op->obj)->mr_mode & (FI_MR_LOCAL | FI_MR_BASIC)));
}

static void release_entries(struct reservation *reserved)
{
	if (reserved->context != reserved->entry)
		held_free(reserved->context);
	held_free(reserved->entry);
	held_free(reserved->count);
	for (size_t i = 0; i < reserved->copy_count; i++)
		held_free(reserved->copies[i]);
}

static struct held *take(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	return held_take(&backlog_of(obj)->heap, endpoint_of(op->obj));
}

/* The caller holds held_lock(). Returns false if held_take() or an allocation fails. */
static bool take_entries(struct reservation *reserved, const struct fiscope_op *op,
			 const struct plan *plan)
{
	struct held *entry = reserved->entry = take(reserved->cq, op);

	if (!entry)
		return false;
	entry->entry.op_context = op->context;
	entry->entry.flags = transfer_completion_flags(op);
	entry->entry.err = entry->entry.prov_errno = plan->error;
	entry->entry.tag = fiscope_op_traits(op->code) & FISCOPE_RECV ? op->tag : 0;
	entry->delay = plan->delay;
	entry->parts = (uint32_t)plan->copy_count + !plan->unposted;
	if (!plan->unposted) {
		reserved->context = reserved->completes_early ? take(reserved->cq, op) : entry;
		if (!reserved->context ||
		    (reserved->completes_early &&
		     !(reserved->context->payload = heap_alloc(op_saved_size(op, true)))))
			return false;
		reserved->context->early = reserved->completes_early;
		reserved->context->parts = entry->parts;
		held_set_posted(reserved->context, true);
	}
	while (reserved->copy_count < plan->copy_count) {
		struct held *copy = take(reserved->cq, op);

		if (!copy)
			return false;
		copy->original = entry;
		copy->counter = reserved->counter;
		held_set_posted(copy, true);
		reserved->copies[reserved->copy_count++] = copy;
	}
	return true;
}

static bool reserve(struct reservation *reserved, const struct fiscope_op *op,
		    const struct plan *plan)
{
	bool holds_count = reserved->counter && (plan->delay || plan->error);
	bool hides = holds_count || (reserved->counter && plan->copy_count), enough;

	if (reserved->cq)
		subscription_start(&backlog_of(reserved->cq)->reads, reserved->cq);
	if (hides)
		subscription_start(&backlog_of(reserved->counter)->reads, reserved->counter);
	held_lock();
	enough = (!holds_count || (reserved->count = take(reserved->counter, op))) &&
		 (!reserved->cq || take_entries(reserved, op, plan));
	if (!enough)
		release_entries(reserved);
	held_unlock();
	if (enough && hides)
		counter_hide(reserved->counter, reserved->kind, holds_count, plan->copy_count);
	return enough;
}

static void undo(struct reservation *reserved, const struct plan *plan)
{
	if (reserved->counter)
		counter_unhide(reserved->counter, reserved->kind, !!reserved->count,
			       plan->copy_count);
	held_lock();
	release_entries(reserved);
	held_unlock();
}

/* Schedules the completions that do not wait for the provider. */
static void schedule(struct reservation *reserved, const struct plan *plan)
{
	uint64_t due = max_u64(fiscope_now(), plan->sent) + plan->delay;

	if (reserved->counter && plan->unposted)
		counter_add(reserved->counter, reserved->kind, 1);
	held_lock();
	if (reserved->count) {
		reserved->count->entry.err = plan->error;
		backlog_add(reserved->count, due);
	}
	if (reserved->entry && (reserved->completes_early || (plan->unposted && !plan->copy_count)))
		backlog_add(reserved->entry, due);
	held_unlock();
}

static void post_copies(struct fiscope_op *op, const struct reservation *reserved,
			const struct plan *plan)
{
	struct post_options options = { .due = plan->sent + plan->latency, .is_mirror_copy = true };

	for (size_t i = 0; i < plan->copy_count; i++) {
		ssize_t ret;

		op->addr = plan->copies[i];
		if (reserved->cq)
			op->context = reserved->copies[i];
		ret = outbox_post(op, options);
		if (ret)
			cq_fail(op, (int)-ret, true);
	}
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
	struct post_options options = { plan->sent + plan->latency, completes_early(op, plan),
					false };
	bool holds = plan->unposted || plan->delay || plan->copy_count || options.completes_early;
	struct fiscope_op changed = *op;
	struct reservation reserved;
	ssize_t ret = 0;

	if (plan->refused || (plan->copy_count && outbox_is_blocked(endpoint_of(op->obj))))
		return -FI_EAGAIN;
	rewrite(&changed, plan);
	if (!holds)
		return outbox_post(&changed, options);
	reserved = (struct reservation){
		.cq = plan->error || op->expects_completion ? transfer_cq(op) : NULL,
		.counter = transfer_counter(op),
		.kind = plan->error ? ERRORS : SUCCESSES,
		.completes_early = options.completes_early,
	};
	if (!reserve(&reserved, op, plan))
		return -FI_EAGAIN;
	if (reserved.context) {
		changed.context = reserved.context;
		held_lock();
		if (reserved.context->payload)
			op_save(&changed, reserved.context->payload, true);
		held_unlock();
	}
	if (!plan->unposted)
		ret = outbox_post(&changed, options);
	if (ret) {
		undo(&reserved, plan);
		return ret;
	}
	schedule(&reserved, plan);
	post_copies(&changed, &reserved, plan);
	return 0;
}
