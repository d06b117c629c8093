/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_MATCH_H
#define PROV_CORE_MATCH_H

/*
 * The fast and the full path (full_path.h) match a CQ entry by one rule: it completes the oldest
 * pending transfer with its context, in a direction that its flags allow. The fast path handles an
 * entry only if one transfer fits, and that has no enum pending_mark set. Everything here needs the
 * locks of the pending tables (pending.h).
 */

#include "prov/core/pending.h"

#define TRANSMIT_FLAGS (FI_SEND | FI_READ | FI_WRITE)
#define REMOTE_FLAGS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* Only the first entry_size bytes of an entry may be read. Each format is a prefix of the next. */
ALWAYS_INLINE bool has_flags(size_t entry_size)
{
	return entry_size >= sizeof(struct fi_cq_msg_entry);
}

ALWAYS_INLINE bool has_tag(size_t entry_size)
{
	return entry_size >= sizeof(struct fi_cq_tagged_entry);
}

enum direction { TRANSMITS, RECEIVES, EITHER, REMOTE };

/* flags is 0 for a format without any. A collective's entry may name any direction. */
ALWAYS_INLINE enum direction direction_of(uint64_t flags)
{
	uint64_t given = flags & (TRANSMIT_FLAGS | FI_RECV | REMOTE_FLAGS | FI_COLLECTIVE);

	if (given == FI_RECV)
		return RECEIVES;
	if (likely(given && !(given & ~TRANSMIT_FLAGS)))
		return TRANSMITS;
	if (given & REMOTE_FLAGS && !(given & FI_COLLECTIVE))
		return REMOTE;
	return !given && flags & FI_MULTI_RECV ? RECEIVES : EITHER;
}

/* An entry could end these transfers, either of which may be NULL. */
struct candidates {
	struct pending_node *transmit;
	struct pending_node *receive;
};

ALWAYS_INLINE struct candidates match_candidates(struct pending_table *transmits,
						 struct pending_table *receives,
						 enum direction direction, uint64_t context)
{
	struct candidates found = { 0 };

	if (direction == TRANSMITS || direction == EITHER)
		found.transmit = pending_oldest(transmits, false, context);
	if (direction != TRANSMITS)
		found.receive = pending_oldest(receives, true, context);
	/* A peer's RMA has a NULL context, unless its remote data consumed a receive. */
	if (direction == REMOTE && !context && found.receive &&
	    !(found.receive->is.ep->mode & FI_RX_CQ_DATA))
		found.receive = NULL;
	return found;
}

/* Without flags, a NULL context could also be that of a peer's RMA or of a failed inject. */
ALWAYS_INLINE bool match_is_reliable(uint64_t flags, uint64_t context)
{
	return context || flags;
}

ALWAYS_INLINE void match_count(const struct pending *transfer, bool receives,
			       const struct fi_cq_tagged_entry *entry, size_t entry_size)
{
	struct record_totals *totals = transfer->totals;
	struct record_transfer *saved = transfer->saved;
	uint64_t len, tag;

	OWNER_ADD(totals->completed, 1);
	if (!receives || !has_flags(entry_size))
		return;
	saved->len = len = entry->len;
	OWNER_ADD(totals->received, len);
	if (!has_tag(entry_size))
		return;
	saved->tag = tag = entry->tag;
	OWNER_ADD(totals->tag_sum, tag);
}

#endif
