/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Joins CQ entries to the transfers that they end. What cannot be known is never timed. */

#include "prov/core/classes.h"
#include "prov/core/op.h"

/* How many transfers with one context are searched for the entry's tag. */
#define TWINS_SEARCHED 64

enum direction { TRANSMITS = 1, RECEIVES = 2, EITHER = TRANSMITS | RECEIVES };

static bool is_remote(const struct fi_cq_tagged_entry *entry)
{
	return entry->flags & (FI_REMOTE_READ | FI_REMOTE_WRITE);
}

ALWAYS_INLINE enum direction direction_of(const struct fi_cq_tagged_entry *entry)
{
	bool receives = entry->flags & (FI_RECV | FI_MULTI_RECV);
	bool transmits = entry->flags & (FI_SEND | FI_READ | FI_WRITE);

	if (is_remote(entry))
		return RECEIVES;
	if (receives == transmits || entry->flags & FI_COLLECTIVE)
		return EITHER;
	return receives ? RECEIVES : TRANSMITS;
}

/* So that the table goes on showing the receives that are really pending. */
static struct flight *twin_with_tag(struct flight *oldest, uint64_t tag)
{
	struct flight *twin = oldest;

	for (int i = 0; i < TWINS_SEARCHED; i++, twin = twin->next_twin)
		if (!((twin->tag ^ tag) & ~twin->ignore))
			return twin;
	return oldest;
}

static NOINLINE struct flight *find_among_many(struct lane *lane,
					       const struct fiscope_completion *completion)
{
	const struct fi_cq_tagged_entry *entry = &completion->entry;
	uint64_t context = (uintptr_t)entry->op_context;
	enum direction direction = direction_of(entry);
	struct flight *transmit = direction & TRANSMITS ? lane_oldest(lane, context, false) : NULL;
	struct flight *receive = direction & RECEIVES ? lane_oldest(lane, context, true) : NULL;

	if (transmit && receive) {
		transmit->route.flags |= FLIGHT_UNSURE;
		receive->route.flags |= FLIGHT_UNSURE;
		return transmit->stamp < receive->stamp ? transmit : receive;
	}
	if (!receive)
		return transmit;
	if (is_remote(entry) && !context && !(receive->route.ep->mode & FI_RX_CQ_DATA))
		return NULL;
	if (receive->route.flags & FLIGHT_HAS_TWINS && entry->flags & FI_TAGGED &&
	    completion->read->obj->cq_format == FI_CQ_FORMAT_TAGGED)
		return twin_with_tag(receive, entry->tag);
	return receive;
}

ALWAYS_INLINE struct flight *find(struct lane *lane, const struct fiscope_completion *completion)
{
	uint64_t context = (uintptr_t)completion->entry.op_context;
	struct flight *flight = *lane_find(lane_bucket(lane, context), context);

	if (unlikely(!flight))
		return NULL;
	if (unlikely(!context || flight->route.flags & (FLIGHT_SHARES_CONTEXT | FLIGHT_HAS_TWINS)))
		return find_among_many(lane, completion);
	return direction_of(&completion->entry) &
			       (flight->route.flags & FLIGHT_RECEIVES ? RECEIVES : TRANSMITS) ?
		       flight :
		       NULL;
}

/* A NULL context is also that of a peer's RMA and of a failed inject. */
static bool is_certain(const struct flight *flight, const struct fiscope_completion *completion)
{
	if (flight->route.flags & (FLIGHT_HAS_TWINS | FLIGHT_UNSURE))
		return false;
	return flight->context || (!completion->error && completion->entry.flags);
}

ALWAYS_INLINE void describe(struct fiscope_completion *completion, const struct lane *lane,
			    const struct flight *flight)
{
	completion->code = flight->route.code;
	completion->ep = flight->route.ep;
	completion->id = flight->stamp >> FISCOPE_FLIGHT_STATE_BITS;
	completion->posted = flight->posted;
	completion->len = flight->len;
	completion->tag = flight->tag;
	completion->addr = flight->route.addr;
	completion->flight_flags = flight->route.flags & UINT8_MAX;
	completion->peer_id = flight->route.peer_id;
	completion->tally = flight->route.tally == &lane->unkept ? NULL : flight->route.tally;
	if (flight->route.flags & FLIGHT_DETAILED) {
		completion->label = flight->label;
		completion->buf = flight->buf;
	}
}

ALWAYS_INLINE void settle(struct lane *lane, struct flight *flight,
			  struct fiscope_completion *completion)
{
	unsigned int flags = flight->route.flags;
	bool multi = flags & FISCOPE_FLIGHT_MULTI_RECV;
	bool certain = is_certain(flight, completion);
	bool only_releases = multi && completion->entry.flags == FI_MULTI_RECV;

	describe(completion, lane, flight);
	completion->match = certain ? FISCOPE_MATCH_EXACT : FISCOPE_MATCH_AMBIGUOUS;
	/* A multi-receive buffer's age says nothing of the messages that land in it. */
	if (certain && !multi && flags & FLIGHT_TIMED) {
		completion->weight = flight->weight;
		fiscope_op_end(completion->read);
	}
	if (!completion->error && !only_releases) {
		OWNER_ADD(flight->route.tally->completed, 1);
		if (flags & FLIGHT_RECEIVES && !(flags & FISCOPE_FLIGHT_PROBE))
			OWNER_ADD(flight->route.tally->received, completion->entry.len);
	}
	if (completion->weight && !completion->error)
		flight_time(lane, flight, this_thread, completion->read->end,
			    completion->entry.flags ? completion->entry.len : flight->len);
	completion->last = !multi || completion->entry.flags & FI_MULTI_RECV ||
			   completion->error == FI_ECANCELED;
	if (completion->last)
		lane_retire(lane, flight,
			    completion->error ? FISCOPE_FLIGHT_FAILED : FISCOPE_FLIGHT_DONE);
}

/* Whether the entry could be of this lane. With doubt, the transfer will then never be timed. */
static bool could_hold(struct lane *lane, const struct fiscope_completion *completion, bool doubt)
{
	struct flight *flight;

	if (!lane || !lane_lock(&lane->lock, this_thread))
		return false;
	flight = find(lane, completion);
	if (flight && doubt)
		flight->route.flags |= FLIGHT_UNSURE;
	lane_unlock(&lane->lock, this_thread);
	return flight;
}

static size_t count_candidates(const struct cq *cq, const struct fiscope_completion *completion,
			       bool doubt)
{
	size_t count = could_hold(cq->lane, completion, doubt);

	for (struct srx_link *link = LOAD_ACQUIRE(cq->links); link; link = link->next_of_cq)
		count += could_hold(LOAD_ACQUIRE(link->lane), completion, doubt);
	return count;
}

ALWAYS_INLINE bool match(struct lane *lane, struct fiscope_completion *completion)
{
	struct thread *thread = this_thread;
	struct flight *flight;

	if (!lane || !lane_lock(&lane->lock, thread))
		return false;
	flight = find(lane, completion);
	if (flight)
		settle(lane, flight, completion);
	lane_unlock(&lane->lock, thread);
	return flight;
}

static NOINLINE void match_with_shared_contexts(struct cq *cq,
						struct fiscope_completion *completion)
{
	struct srx_link *link = LOAD_ACQUIRE(cq->links);

	if (count_candidates(cq, completion, false) > 1)
		count_candidates(cq, completion, true);
	if (!match(cq->lane, completion))
		while (link && !match(LOAD_ACQUIRE(link->lane), completion))
			link = link->next_of_cq;
}

ALWAYS_INLINE void complete(struct cq *cq, struct fiscope_completion *completion)
{
	completion->match =
		is_remote(&completion->entry) ? FISCOPE_MATCH_REMOTE : FISCOPE_MATCH_NONE;
	completion->last = true;
	if (unlikely(LOAD(cq->links)))
		match_with_shared_contexts(cq, completion);
	else
		match(cq->lane, completion);
	chain_complete(completion);
}

/* Each format is the start of the next. */
ALWAYS_INLINE void copy_entry(struct fi_cq_tagged_entry *to, const struct fi_cq_tagged_entry *from,
			      size_t size)
{
	to->op_context = from->op_context;
	if (size >= sizeof(struct fi_cq_msg_entry)) {
		to->flags = from->flags;
		to->len = from->len;
	}
	if (size >= sizeof(struct fi_cq_data_entry)) {
		to->buf = from->buf;
		to->data = from->data;
	}
	if (size >= sizeof(struct fi_cq_tagged_entry))
		to->tag = from->tag;
}

void complete_entries(struct cq *cq, struct fiscope_op *read, size_t first)
{
	const char *entries = read->rbuf;

	for (size_t i = first; entries && cq->entry_size && i < (size_t)read->ret; i++) {
		struct fiscope_completion completion;

		clear_quickly(&completion, sizeof(completion));
		completion.read = read;
		completion.source = read->addrs ? read->addrs[i] : FI_ADDR_NOTAVAIL;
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

/* The close may be nested in any call, or come from a hook's thread, so it has no gate to use. */
void abandon_transfers(struct lane *lane, struct fiscope_op *close)
{
	struct thread *thread = this_thread;
	struct flight *flight;
	size_t cursor = 0;

	do {
		struct fiscope_completion completion = {
			.match = FISCOPE_MATCH_ABANDONED,
			.read = close,
			.source = FI_ADDR_NOTAVAIL,
			.last = true,
		};

		if (!lane_lock_contend(&lane->lock, thread))
			return;
		flight = lane_next_of(lane, close->obj, &cursor);
		if (flight) {
			describe(&completion, lane, flight);
			completion.entry.op_context = (void *)(uintptr_t)flight->context;
			lane_retire(lane, flight, FISCOPE_FLIGHT_UNUSED);
		}
		lane_lock_release(&lane->lock);
		if (flight && close->thread)
			chain_complete(&completion);
	} while (flight);
}
