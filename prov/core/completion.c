/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A completion is timed only if it is certain which transfer it belongs to. pending.h explains the
 * tables of pending transfers, and match.h the rule for matching.
 */

#include "prov/core/completion.h"

#include "prov/core/full_path.h"
#include "prov/core/libfabric.h"
#include "prov/core/match.h"

/* At most this many transfers with one context are searched for the entry's tag. */
#define DUPLICATES_SEARCHED 64
#define FLIGHT_FLAGS (TRANSFER_INNER | TRANSFER_SILENT | TRANSFER_MULTI_RECV | TRANSFER_PROBE)

struct match {
	struct pending_node *transfer; /* The transfer is NULL if nothing matched. */
	bool receives;
};

/*
 * Receives that share a context are told apart by tag, so that the right ones stay listed as
 * pending.
 */
static struct pending_node *duplicate_with_tag(struct pending_node *oldest, uint64_t tag)
{
	struct pending_node *entry = oldest;

	for (int i = 0; i < DUPLICATES_SEARCHED; i++, entry = entry->newer)
		if (!((entry->is.saved->tag ^ tag) & ~entry->is.saved->ignore))
			return entry;
	return oldest;
}

/*
 * Chooses the pending transfer that the entry completes. If both a transmit and a receive fit, it
 * takes the older and sets MARK_UNSURE on both.
 */
ALWAYS_INLINE struct match find(struct pending_table *table,
				const struct fiscope_completion *completion)
{
	const struct fi_cq_tagged_entry *entry = &completion->entry;
	struct candidates found = match_candidates(table, table, direction_of(entry->flags),
						   (uintptr_t)entry->op_context);
	struct pending_node *transmit = found.transmit, *receive = found.receive;

	if (!receive)
		return (struct match){ transmit, false };
	if (unlikely(transmit)) {
		transmit->marks |= MARK_UNSURE;
		receive->marks |= MARK_UNSURE;
		if (transmit->is.saved->stamp < receive->is.saved->stamp)
			return (struct match){ transmit, false };
	} else if (receive->marks & MARK_DUPLICATE && entry->flags & FI_TAGGED &&
		   completion->read->obj->cq_format == FI_CQ_FORMAT_TAGGED) {
		receive = duplicate_with_tag(receive, entry->tag);
	}
	return (struct match){ receive, true };
}

ALWAYS_INLINE void describe(struct fiscope_completion *completion,
			    const struct pending_table *table, const struct pending_node *transfer)
{
	const struct record_transfer *saved = transfer->is.saved;

	completion->code = saved->code < FISCOPE_OP_TRANSFER_END ? saved->code : FISCOPE_OP_NONE;
	completion->ep = transfer->is.ep;
	completion->id = transfer_id(saved);
	completion->posted = LOAD(saved->posted);
	completion->len = saved->len;
	completion->tag = saved->tag;
	completion->addr = saved->addr;
	completion->flight_flags = saved->flags & FLIGHT_FLAGS;
	completion->peer_id = saved->peer_id;
	completion->totals = transfer->is.totals == &table->unstored ? NULL : transfer->is.totals;
	if (transfer->marks & MARK_POSTED_IN_FULL) {
		completion->label = transfer->label;
		completion->buf = transfer->buf;
	}
}

/* Under FI_SOURCE_ERR, a message from a new peer arrives whole, but as an error entry. */
static bool has_succeeded(const struct fiscope_completion *completion, bool receives)
{
	return !completion->error || (receives && completion->error == FI_EADDRNOTAVAIL);
}

static void count(const struct cq *cq, struct match match,
		  const struct fiscope_completion *completion)
{
	struct pending_node *transfer = match.transfer;

	if (unlikely(transfer->marks & MARK_MULTI_RECV) && completion->entry.flags == FI_MULTI_RECV)
		return;
	match_count(&transfer->is, match.receives && !(transfer->marks & MARK_PROBE),
		    &completion->entry, cq->entry_size);
	if (unlikely(transfer->marks & MARK_MULTI_RECV)) {
		transfer->is.saved->len = completion->len;
		transfer->is.saved->tag = completion->tag;
	}
}

static void weigh(struct match match, struct fiscope_completion *completion)
{
	const struct fi_cq_tagged_entry *entry = &completion->entry;
	uint64_t ns = elapsed(completion->posted, fiscope_op_end(completion->read));
	bool is_shorter = match.receives && entry->flags && entry->len < completion->len;

	completion->weight = match.transfer->weight;
	if (completion->totals && has_succeeded(completion, match.receives))
		store.time_completion(&this_thread->slots, completion->totals, ns,
				      completion->weight, is_shorter ? entry->len : SIZE_MAX);
}

/*
 * A cancelled multi-receive buffer lives on until the messages under way have landed. Providers that
 * do not flag its release on a cancellation leave nothing else to go by.
 */
static bool releases_buffer(const struct cq *cq, const struct fiscope_completion *completion)
{
	const char *provider = cq->obj.pub.provider;

	if (completion->entry.flags & FI_MULTI_RECV)
		return true;
	if (completion->error != FI_ECANCELED || !strcmp(provider, "cxi"))
		return false;
	return fiscope_libfabric()->version() < FI_VERSION(2, 1) || !strcmp(provider, "sockets");
}

/*
 * Programs spin on probes and cancel receives. Neither is a failure, or worth keeping among the
 * recently finished transfers (rings.h).
 */
static enum transfer_state end_state(struct match match,
				     const struct fiscope_completion *completion)
{
	if (has_succeeded(completion, match.receives))
		return TRANSFER_DONE;
	if ((match.receives && completion->error == FI_ECANCELED) ||
	    (match.transfer->marks & MARK_PROBE && completion->error == FI_ENOMSG))
		return TRANSFER_UNUSED;
	return TRANSFER_FAILED;
}

ALWAYS_INLINE void settle(const struct cq *cq, struct pending_table *table, struct match match,
			  struct fiscope_completion *completion)
{
	struct pending_node *transfer = match.transfer;
	bool multi = transfer->marks & MARK_MULTI_RECV;
	bool certain = !(transfer->marks & (MARK_DUPLICATE | MARK_UNSURE)) &&
		       match_is_reliable(completion->error ? 0 : completion->entry.flags,
					 transfer->is.context);

	describe(completion, table, transfer);
	completion->match = certain ? FISCOPE_MATCH_EXACT : FISCOPE_MATCH_AMBIGUOUS;
	if (has_succeeded(completion, match.receives))
		count(cq, match, completion);
	/* A multi-receive buffer's age says nothing of the messages that land in it. */
	if (certain && !multi && transfer->weight)
		weigh(match, completion);
	completion->last = !multi || releases_buffer(cq, completion);
	if (completion->last)
		pending_retire(table, transfer, match.receives, end_state(match, completion));
}

/*
 * Returns whether the entry could belong to this table. If doubt is set, the transfer that fits
 * gets MARK_UNSURE, and so will not be timed.
 */
static bool could_hold(struct pending_table *table, const struct fiscope_completion *completion,
		       bool doubt)
{
	struct pending_node *transfer;

	if (!table || !pending_lock(table, this_thread))
		return false;
	transfer = find(table, completion).transfer;
	if (transfer && doubt)
		transfer->marks |= MARK_UNSURE;
	pending_unlock(table, this_thread);
	return transfer;
}

static size_t count_candidates(const struct cq *cq, const struct fiscope_completion *completion,
			       bool doubt)
{
	size_t count = could_hold(cq->table, completion, doubt);

	for (struct srx_link *link = LOAD_ACQUIRE(cq->links); link; link = link->next_of_cq)
		count += could_hold(LOAD_ACQUIRE(link->table), completion, doubt);
	return count;
}

static bool match_in(const struct cq *cq, struct pending_table *table,
		     struct fiscope_completion *completion)
{
	struct thread *thread = this_thread;
	struct match match;

	if (!table || !pending_lock(table, thread))
		return false;
	match = find(table, completion);
	if (match.transfer)
		settle(cq, table, match, completion);
	pending_unlock(table, thread);
	return match.transfer;
}

static void complete(struct cq *cq, struct fiscope_completion *completion)
{
	struct srx_link *link = LOAD_ACQUIRE(cq->links);
	struct subscribers subscribers = cq_subscribers(cq);

	completion->match =
		completion->entry.flags & REMOTE_FLAGS ? FISCOPE_MATCH_REMOTE : FISCOPE_MATCH_NONE;
	completion->last = true;
	if (unlikely(link) && count_candidates(cq, completion, false) > 1)
		count_candidates(cq, completion, true);
	if (!match_in(cq, cq->table, completion))
		while (link && !match_in(cq, LOAD_ACQUIRE(link->table), completion))
			link = link->next_of_cq;
	chain_complete(subscribers.completions | subscribers.any_calls, completion);
}

ALWAYS_INLINE void copy_entry(struct fi_cq_tagged_entry *to, const struct fi_cq_tagged_entry *from,
			      size_t size)
{
	to->op_context = from->op_context;
	if (has_flags(size)) {
		to->flags = from->flags;
		to->len = from->len;
	}
	if (size >= sizeof(struct fi_cq_data_entry)) {
		to->buf = from->buf;
		to->data = from->data;
	}
	if (has_tag(size))
		to->tag = from->tag;
}

void complete_entries(struct cq *cq, struct fiscope_op *read, size_t first)
{
	const char *entries = read->rbuf;
	bool has_sources = read->addrs && !LOAD(obj_from(cq->obj.pub.parent)->has_user_ids);

	for (size_t i = first; entries && cq->entry_size && i < (size_t)read->ret; i++) {
		struct fiscope_completion completion;

		clear_quickly(&completion, sizeof(completion));
		completion.read = read;
		completion.source = has_sources ? read->addrs[i] : FI_ADDR_NOTAVAIL;
		copy_entry(&completion.entry, (const void *)(entries + i * cq->entry_size),
			   cq->entry_size);
		complete(cq, &completion);
	}
}

void complete_error(struct cq *cq, struct fiscope_op *read)
{
	struct fiscope_completion completion = {
		.read = read,
		.source = FI_ADDR_NOTAVAIL,
		/* Providers differ on the sign. */
		.error = read->cq_error->err < 0 ? -read->cq_error->err : read->cq_error->err,
	};

	if (!completion.error)
		completion.error = FI_EOTHER;
	copy_entry(&completion.entry, (const void *)read->cq_error, sizeof(completion.entry));
	complete(cq, &completion);
}

/*
 * The close may be nested in any call, or come from a hook's thread, so it takes the spin lock and
 * not the owner's shortcut (biased_lock.h).
 */
void abandon_transfers(struct pending_table *table, bool receives, struct fiscope_op *close)
{
	struct pending_node *transfer;
	size_t cursor = 0;

	do {
		struct fiscope_completion completion = {
			.match = FISCOPE_MATCH_ABANDONED,
			.read = close,
			.source = FI_ADDR_NOTAVAIL,
			.last = true,
		};

		if (!biased_lock_spin(&table->lock, false))
			return;
		transfer = table->inherited ? NULL :
					      pending_next_of(table, receives, close->obj, &cursor);
		if (transfer) {
			describe(&completion, table, transfer);
			completion.entry.op_context = (void *)(uintptr_t)transfer->is.context;
			pending_retire(table, transfer, receives, TRANSFER_UNUSED);
		}
		biased_lock_unspin(&table->lock);
		if (transfer && close->thread)
			chain_complete(chain_hooks_of(close->obj->inner), &completion);
	} while (transfer);
}
