/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is the full path (see full_path.h) of transfers. pending.h explains the table that tracks
 * them until they complete, and rings.h how they are saved in the record.
 */
#include "prov/core/transfer.h"

#include "prov/core/counter.h"
#include "prov/core/provider_call.h"
#include "prov/core/warn.h"
#include "src/system/signals.h"

/*
 * This describes a call on the full path. Another thread may read its completion before it returns,
 * so it is entered in the table first. Its entry in the ring is only reserved until the provider
 * accepts it.
 */
struct posting {
	struct fiscope_op *op;
	unsigned int traits;
	struct post post; /* These are the application's arguments, whatever a hook does to op. */
	struct thread *thread;
	struct pending_table *table;
	struct transfer_description is;
	struct record_totals *totals;
	struct record_transfer *saved; /* This is NULL if the transfer is not tracked. */
};

static bool is_receive(const struct posting *posting)
{
	return posting->traits & FISCOPE_RECV;
}

static void take_kind(struct fiscope_op *op, const struct pending_table *table,
		      struct record_totals *totals, unsigned int flags)
{
	op->totals = totals == &table->unstored ? NULL : totals;
	op->expects_completion = !(flags & TRANSFER_SILENT);
}

/* Releases the lock while the peer is looked up. Returns false if it cannot be taken again. */
static NOINLINE bool add_kind(struct posting *posting, struct kinds *kinds, uint64_t key)
{
	struct pending_table *table = posting->table;
	const struct kind *known;
	struct deferral signals;
	struct kind kind;
	bool locked;

	signals_defer(&signals);
	pending_unlock(table, posting->thread);
	kind = classify(posting->op);
	if (is_receive(posting) && posting->op->obj->rx.cq)
		cq_expect_receives((struct cq *)posting->op->obj->rx.cq, table);
	locked = pending_lock(table, posting->thread);
	if (locked) {
		posting->is = kind.is;
		posting->totals = store_totals(posting->op);
		if (!posting->totals)
			posting->totals = &table->unstored;
		known = kinds_find(kinds, key);
		if (known && known->is.peer_id == kind.is.peer_id)
			memcpy(kind.totals, known->totals, sizeof(kind.totals));
		kind.key = key;
		*kind_totals(&kind, posting->post.len) = posting->totals;
		kinds_add(kinds, &kind, posting->post.addr);
	}
	signals_resume(&signals);
	return locked;
}

static void reserve(struct posting *posting, const struct kinds *kinds)
{
	struct pending_table *table = posting->table;
	struct fiscope_op *op = posting->op;
	struct pending entry = { posting->post.context, NULL, posting->totals, { kinds->owner } };
	struct pending_node *transfer;

	if (!LOAD(chain.tracks) || unlikely(!pending_make_room(table, is_receive(posting))))
		return;
	posting->saved = rings_next(&table->rings);
	transfer_save(posting->saved, posting->is, posting->traits, &posting->post,
		      posting->thread->now);
	rings_publish(&table->rings, posting->saved, TRANSFER_UNUSED);
	op->id = transfer_id(posting->saved);
	if (!op->expects_completion)
		return;
	entry.saved = posting->saved;
	transfer = pending_chain(table, is_receive(posting), entry);
	if (unlikely(!transfer))
		return;
	transfer->marks |= MARK_POSTED_IN_FULL |
			   (posting->is.flags & TRANSFER_MULTI_RECV ? MARK_MULTI_RECV : 0) |
			   (posting->is.flags & TRANSFER_PROBE ? MARK_PROBE : 0);
	transfer->weight = op->weight;
	transfer->label = 0;
	transfer->buf = op->iov && op->count == 1 ? op->iov->iov_base : op->buf;
}

/* Returns false if another thread has read the completion already. */
static bool is_reserved(const struct posting *posting)
{
	return posting->saved && posting->saved->stamp == posting->op->id << TRANSFER_STATE_BITS;
}

/* A completion with the same context may have ended the reserved place, which is then reused. */
static void start_timing(struct posting *posting)
{
	bool locked = pending_lock(posting->table, posting->thread);

	posting->op->start = posting->thread->now = clock_now();
	if (!locked)
		return;
	if (is_reserved(posting))
		STORE(posting->saved->posted, posting->op->start);
	pending_unlock(posting->table, posting->thread);
}

/* Returns false if the table's lock cannot be taken. */
static bool begin(struct endpoint *ep, struct posting *posting)
{
	struct fiscope_op *op = posting->op;
	struct kinds *kinds = &ep->kinds[is_receive(posting)];
	uint64_t key = kind_key(op->code, op->cause, &posting->post);
	struct kind *kind;

	if (unlikely(!pending_lock(posting->table, posting->thread)))
		return false;
	if (unlikely(LOAD(kinds->fast_table) != posting->table))
		kinds_catch_up(kinds, posting->table);
	op->account = &posting->table->account;
	kind = kinds_find(kinds, key);
	posting->totals = kind ? *kind_totals(kind, posting->post.len) : NULL;
	if (likely(posting->totals))
		posting->is = kind->is;
	else if (!add_kind(posting, kinds, key))
		return false;
	take_kind(op, posting->table, posting->totals, posting->is.flags);
	reserve(posting, kinds);
	pending_unlock(posting->table, posting->thread);
	if (posting->is.peer_id && !op->peer)
		op->peer = fiscope_peer_of(op->obj, op->addr);
	if (op->weight)
		start_timing(posting);
	return true;
}

static struct pending_node *node_of(const struct posting *posting)
{
	return pending_with_id(posting->table, is_receive(posting), posting->post.context,
			       posting->op->id);
}

static void confirm(const struct posting *posting)
{
	const struct fiscope_op *op = posting->op;

	transfer_count(posting->totals, posting->traits, posting->post.len, posting->post.tag);
	if (!op->obj->inner)
		transfer_add_usage(posting->thread->usage, posting->traits, posting->post.len);
	if (is_reserved(posting))
		place_set_state(posting->saved,
				op->expects_completion ? TRANSFER_PENDING : TRANSFER_DONE);
}

static void withdraw(const struct posting *posting)
{
	const struct fiscope_op *op = posting->op;
	enum transfer_state state = op->ret == -FI_EAGAIN ? TRANSFER_UNUSED : TRANSFER_FAILED;
	struct pending_node *transfer;

	if (!op->expects_completion && is_reserved(posting))
		rings_end(&posting->table->rings, posting->saved, state);
	if (!op->expects_completion || !posting->saved)
		return;
	transfer = node_of(posting);
	/*
	 * The completion of another transfer with the same context may have retired our node. That
	 * transfer's node is then retired instead.
	 */
	if (!transfer)
		transfer =
			pending_oldest(posting->table, is_receive(posting), posting->post.context);
	if (transfer)
		pending_retire(posting->table, transfer, is_receive(posting), state);
}

static void label(const struct posting *posting)
{
	struct pending_node *transfer;

	if (!posting->saved || !pending_lock(posting->table, posting->thread))
		return;
	transfer = node_of(posting);
	if (transfer)
		transfer->label = posting->op->label;
	pending_unlock(posting->table, posting->thread);
}

static void count_refusal(struct thread *thread, const struct fiscope_op *op)
{
	if (op->ret == -FI_EAGAIN && !op->obj->inner)
		OWNER_ADD(thread->usage->refusals, 1);
}

static void measure(struct endpoint *ep, struct posting *posting, struct subscribers subscribers)
{
	hook_set hooks = subscribers.any_calls, before = hooks;
	struct fiscope_op *op = posting->op;
	bool consumed;

	full_path_begin(posting->thread, sampled_among(posting->traits), op);
	/*
	 * A post callback would be part of the measured time, so a call that is on the full path
	 * only to be timed skips it for hooks that want just some calls and lack
	 * FISCOPE_HOOK_TIMED.
	 */
	if (op->weight && !op->start)
		before &= subscribers.calls | chain.with_timed;
	if (unlikely(!begin(ep, posting))) {
		op->ret = call_provider(op);
		return;
	}
	if (op->weight && !op->expects_completion)
		counter_await_move();
	consumed = chain_post(before, op);
	if (unlikely(op->label))
		label(posting);
	if (!consumed)
		op->ret = call_provider(op);
	if (op->weight)
		op->end = clock_now();
	op->failed = op->ret < 0;
	if (likely(pending_lock(posting->table, posting->thread))) {
		if (unlikely(op->failed))
			withdraw(posting);
		else
			confirm(posting);
		pending_unlock(posting->table, posting->thread);
	}
	if (unlikely(op->failed) && op->weight)
		sampler_refund(&posting->thread->samplers[sampled_among(posting->traits)]);
	count_refusal(posting->thread, op);
	full_path_end(posting->thread, hooks, op);
}

static enum fiscope_activity activity_after(ssize_t ret)
{
	return ret == -FI_EAGAIN ? FISCOPE_AFTER_REFUSAL : FISCOPE_AFTER_TRANSFER;
}

ssize_t transfer_in_full(struct endpoint *ep, struct fiscope_op *op, unsigned int traits)
{
	/*
	 * The subscribers are read once, so that a hook which is changing what it wants sees the
	 * call exactly once.
	 */
	struct subscribers subscribers = obj_subscribers(&ep->obj, op->code);
	struct fiscope_transfer transfer;
	struct posting posting;
	struct visit visit;

	op->obj = &ep->obj.pub;
	/*
	 * FI_PEER_TRANSFER marks a message that a collective provider sends for itself. Without
	 * chain.tracks the call around it may not be intercepted, so it would pass for the job's.
	 */
	if (unlikely(op->flags & FI_PEER_TRANSFER && !LOAD(chain.tracks)) ||
	    !full_path_enter(&visit, op))
		return call_provider(op);
	posting.op = op;
	posting.traits = traits;
	posting.post = post_of(op);
	posting.thread = visit.thread;
	posting.saved = NULL;
	if (unlikely(subscribers.posted))
		transfer_summarize(&transfer, ep, op);
	posting.table = LOAD_ACQUIRE(ep->tables[is_receive(&posting)]);
	if (likely(posting.table) ||
	    (posting.table = endpoint_open_table(ep, is_receive(&posting)))) {
		measure(ep, &posting, subscribers);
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
ssize_t transfer_end_in_full(struct pending_table *table, struct pending transfer, ssize_t ret)
{
	struct thread *thread = this_thread;
	struct record_transfer *saved = transfer.saved;
	struct endpoint *ep = endpoint_from(transfer.ep);
	bool has_peer = saved->peer_id;
	struct fiscope_op op;

	if (ret < 0 && ret != -FI_EAGAIN)
		rings_publish(&table->rings, saved, TRANSFER_FAILED);
	op_init(&op, thread_call_code(thread->state));
	op.obj = &ep->obj.pub;
	op.ret = ret;
	op.failed = ret < 0;
	op.id = transfer_id(saved);
	op.len = saved->len;
	op.addr = saved->addr;
	op.tag = saved->tag;
	op.ignore = fiscope_op_traits(op.code) & FISCOPE_RECV ? saved->ignore : 0;
	op.context = (void *)(uintptr_t)transfer.context;
	take_kind(&op, table, transfer.totals, saved->flags);
	full_path_take_over(thread, &op);
	if (has_peer)
		op.peer = fiscope_peer_of(op.obj, op.addr);
	count_refusal(thread, &op);
	full_path_end(thread, op.failed ? obj_subscribers(&ep->obj, op.code).any_calls : 0, &op);
	thread_set_state(thread, activity_after(ret));
	return ret;
}
