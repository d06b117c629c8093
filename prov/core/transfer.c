/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/transfer.h"

#include "prov/core/abi1.h"
#include "prov/core/counter.h"
#include "prov/core/provider_call.h"
#include "prov/core/warn.h"

/* A call on the full path, from before the provider has it until after. */
struct posting {
	struct fiscope_op *op;
	unsigned int traits;
	struct thread *thread;
	struct pending_table *table;
	struct record_totals *totals;
	struct record_transfer *saved; /* NULL if it is not tracked */
	struct fiscope_flight *flight;
};

static bool is_receive(const struct posting *posting)
{
	return posting->traits & FISCOPE_RECV;
}

/* The totals of ABI 1 end before the sum of tags. */
static void count(const struct posting *posting, uint64_t calls)
{
	transfer_count(posting->totals, calls, sends_a_tag(posting->traits) && store.format != 1,
		       posting->op->len, posting->op->tag);
	if (!posting->op->obj->inner)
		transfer_add_usage(posting->thread, calls, posting->traits, posting->op->len);
}

static void take_kind(struct posting *posting, struct record_totals *totals, unsigned int flags)
{
	posting->totals = totals;
	posting->op->totals = totals == &posting->table->unstored ? NULL : totals;
	posting->op->expects_completion = !(flags & TRANSFER_SILENT);
}

/* Lets go of the lock while the peer is looked up. Returns false if it cannot be had again. */
static NOINLINE bool add_kind(const struct posting *posting, struct kinds *kinds, uint64_t key,
			      struct kind *kind)
{
	struct pending_table *table = posting->table;

	pending_unlock(table, posting->thread);
	*kind = classify(posting->op);
	if (is_receive(posting) && posting->op->obj->rx.cq)
		cq_expect_receives((struct cq *)posting->op->obj->rx.cq, table);
	if (!pending_lock(table, posting->thread))
		return false;
	kind->key = key;
	kind->owner.totals = store_totals(posting->op);
	if (!kind->owner.totals)
		kind->owner.totals = &table->unstored;
	kinds_add(kinds, kind);
	return true;
}

static unsigned int marks_for(const struct kind *kind)
{
	return MARK_POSTED_IN_FULL | (kind->flags & TRANSFER_MULTI_RECV ? MARK_MULTI_RECV : 0) |
	       (kind->flags & TRANSFER_PROBE ? MARK_PROBE : 0);
}

static void enter_in_hash(const struct posting *posting, const struct kind *kind)
{
	const struct fiscope_op *op = posting->op;
	struct pending transfer = { (uintptr_t)op->context, posting->saved, kind->owner };
	struct pending_node *node = pending_chain(posting->table, is_receive(posting), &transfer);

	node->marks |= marks_for(kind);
	node->weight = op->weight;
	node->label = 0;
	node->buf = op->iov && op->count == 1 ? op->iov->iov_base : op->buf;
	node->flight = posting->flight;
}

/* Another thread may read the completion before the call returns, so this comes first. */
static void track(struct posting *posting, const struct kind *kind)
{
	struct fiscope_op *op = posting->op;
	struct rings *rings = &posting->table->rings;
	struct post post = post_of(op);

	if (!LOAD(chain.tracks) ||
	    unlikely(!pending_make_room(posting->table, is_receive(posting))))
		return;
	posting->saved = rings_next(rings);
	posting->flight = rings_flight(rings, posting->saved);
	transfer_save(posting->saved, posting->thread, kind, posting->traits, &post);
	op->id = rings->stamp >> TRANSFER_STATE_BITS;
	rings_publish(rings, posting->saved,
		      op->expects_completion ? TRANSFER_PENDING : TRANSFER_DONE);
	if (op->expects_completion)
		enter_in_hash(posting, kind);
}

/* Counts and tracks a call before it is made. Returns false if the table's lock cannot be had. */
static bool begin(struct endpoint *ep, struct posting *posting)
{
	struct fiscope_op *op = posting->op;
	struct kinds *kinds = &ep->kinds[is_receive(posting)];
	struct post post = post_of(op);
	uint64_t key = classify_key(op->code, op->cause, posting->traits, &post);
	const struct kind *kind;
	struct kind added;
	bool has_peer;

	if (unlikely(!pending_lock(posting->table, posting->thread)))
		return false;
	if (unlikely(LOAD(kinds->fast_table) != posting->table))
		kinds_catch_up(kinds, posting->table);
	op->account = &posting->table->account;
	kind = kinds_find(kinds, key);
	if (unlikely(!kind) && !add_kind(posting, kinds, key, &added))
		return false;
	kind = kind ? kind : &added;
	take_kind(posting, kind->owner.totals, kind->flags);
	count(posting, 1);
	track(posting, kind);
	if (op->weight)
		op->start = posting->thread->now = clock_now();
	if (op->weight && posting->saved)
		STORE(posting->saved->posted, op->start);
	if (unlikely(posting->flight))
		abi1_flight_posted(posting->flight, posting->saved, post.context);
	has_peer = kind->peer_id;
	pending_unlock(posting->table, posting->thread);
	if (has_peer && !op->peer)
		op->peer = fiscope_peer_of(op->obj, op->addr);
	return true;
}

static struct pending_node *node_of(const struct posting *posting)
{
	return pending_with_id(posting->table, is_receive(posting), (uintptr_t)posting->op->context,
			       posting->op->id);
}

/* For a call that has failed. Needs the table's lock. */
static void take_back(const struct posting *posting)
{
	const struct fiscope_op *op = posting->op;
	enum transfer_state state = op->ret == -FI_EAGAIN ? TRANSFER_UNUSED : TRANSFER_FAILED;
	struct pending_node *node;

	count(posting, -1ULL);
	if (op->ret == -FI_EAGAIN && !op->obj->inner)
		OWNER_ADD(posting->thread->usage->refusals, 1);
	sampler_refund(&posting->thread->samplers[sampled_among(posting->traits)]);
	if (!posting->saved)
		return;
	if (!op->expects_completion) {
		if (transfer_id(posting->saved) == op->id)
			pending_save_end(posting->table, posting->saved, posting->flight, state);
		return;
	}
	node = node_of(posting);
	/* A duplicate's completion may have been taken for ours; then that one goes in our place. */
	if (!node)
		node = pending_oldest(posting->table, is_receive(posting), (uintptr_t)op->context);
	if (node)
		pending_retire(posting->table, node, is_receive(posting), state);
}

static void label(const struct posting *posting)
{
	struct pending_node *node;

	if (!posting->saved || !pending_lock(posting->table, posting->thread))
		return;
	node = node_of(posting);
	if (node)
		node->label = posting->op->label;
	pending_unlock(posting->table, posting->thread);
}

static void measure(struct endpoint *ep, struct posting *posting, hook_set hooks)
{
	struct fiscope_op *op = posting->op;
	bool consumed;

	full_path_begin(posting->thread, sampled_among(posting->traits), op);
	if (unlikely(!begin(ep, posting))) {
		op->ret = call_provider(op);
		return;
	}
	if (op->weight && !op->expects_completion)
		counter_await_move();
	consumed = chain_post(hooks, op);
	if (unlikely(op->label))
		label(posting);
	if (!consumed)
		op->ret = call_provider(op);
	if (op->weight)
		op->end = clock_now();
	op->failed = op->ret < 0;
	if (unlikely(op->failed) && pending_lock(posting->table, posting->thread)) {
		take_back(posting);
		pending_unlock(posting->table, posting->thread);
	}
	full_path_end(posting->thread, hooks, op);
}

static enum fiscope_activity activity_after(ssize_t ret)
{
	return ret == -FI_EAGAIN ? FISCOPE_AFTER_REFUSAL : FISCOPE_AFTER_TRANSFER;
}

ssize_t transfer_in_full(struct endpoint *ep, struct fiscope_op *op, unsigned int traits)
{
	/* Read once, so that a hook which is changing its want hears of the call exactly once. */
	struct subscribers subscribers = obj_subscribers(&ep->obj, op->code);
	struct posting posting = { .op = op, .traits = traits };
	struct fiscope_transfer transfer;
	struct visit visit;

	op->obj = &ep->obj.pub;
	/* Unless every call is intercepted, a collective's own messages can look like the job's. */
	if (unlikely(op->flags & FI_PEER_TRANSFER && !LOAD(chain.tracks)) ||
	    !full_path_enter(&visit, op))
		return call_provider(op);
	posting.thread = visit.thread;
	if (unlikely(subscribers.posted))
		transfer_summarize(&transfer, ep, op);
	posting.table = LOAD_ACQUIRE(ep->tables[is_receive(&posting)]);
	if (likely(posting.table) ||
	    (posting.table = endpoint_open_table(ep, is_receive(&posting)))) {
		measure(ep, &posting, subscribers.any_calls);
	} else {
		warn_no_memory();
		op->ret = call_provider(op);
	}
	if (!(visit.outer_state & THREAD_IN_CALL)) {
		visit.thread->transfers_in_full++;
		if (unlikely(subscribers.posted) && op->ret >= 0) {
			transfer.thread = op->thread;
			chain_posted(subscribers.posted, &transfer);
		}
	}
	full_path_leave(&visit, activity_after(op->ret));
	return op->ret;
}

/* The call's arguments are gone by now, so the hooks get what was saved of them. */
ssize_t transfer_end_in_full(ssize_t ret, const struct pending *transfer)
{
	struct thread *thread = this_thread;
	struct record_transfer *saved = transfer->saved;
	struct endpoint *ep = endpoint_from(transfer->owner.ep);
	bool has_peer = saved->peer_id;
	struct fiscope_op op;
	struct posting posting = { .op = &op, .thread = thread, .saved = saved };

	op_init(&op, thread_call_code(thread->state));
	posting.traits = fiscope_op_traits(op.code);
	posting.table = ep->tables[is_receive(&posting)];
	op.obj = &ep->obj.pub;
	op.ret = ret;
	op.failed = ret < 0;
	op.id = transfer_id(saved);
	op.len = saved->len;
	op.addr = saved->addr;
	op.tag = saved->tag;
	op.ignore = is_receive(&posting) ? saved->ignore : 0;
	op.context = (void *)(uintptr_t)transfer->context;
	take_kind(&posting, transfer->owner.totals,
		  transfer == &posting.table->latest_silent ? TRANSFER_SILENT : 0);
	if (op.failed)
		take_back(&posting);
	full_path_take_over(thread, &op);
	if (has_peer)
		op.peer = fiscope_peer_of(op.obj, op.addr);
	full_path_end(thread, op.failed ? obj_subscribers(&ep->obj, op.code).any_calls : 0, &op);
	thread_set_state(thread, activity_after(ret));
	return ret;
}
