/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_MATCH_H
#define PROV_CORE_MATCH_H

/*
 * The rule that joins a CQ entry to the transfer that it ends, for both paths: the oldest pending
 * transfer with the entry's context, in the direction that the entry's flags give. A match is plain
 * if it is certain and needs only to be counted and timed. Everything here needs the tables' locks.
 */

#include "prov/core/clock.h"
#include "prov/core/pending.h"
#include "prov/core/store.h"

#define TRANSMIT_FLAGS (FI_SEND | FI_READ | FI_WRITE)
#define REMOTE_FLAGS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* Only the first entry_size bytes of the entry may be read: each format is the start of the next. */
ALWAYS_INLINE bool has_flags(size_t entry_size)
{
	return entry_size >= sizeof(struct fi_cq_msg_entry);
}

ALWAYS_INLINE bool has_tag(size_t entry_size)
{
	return entry_size >= sizeof(struct fi_cq_tagged_entry);
}

enum direction { TRANSMITS, RECEIVES, EITHER, REMOTE };

/* The flags of direction share a byte with no others, which one instruction can compare. */
#define DIRECTION_SHIFT 8

ALWAYS_INLINE bool is_only(const struct fi_cq_tagged_entry *entry, uint64_t direction)
{
	size_t byte = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 1 : sizeof(entry->flags) - 2;

	return ((const uint8_t *)&entry->flags)[byte] == direction >> DIRECTION_SHIFT;
}

ALWAYS_INLINE bool is_transmit(const struct fi_cq_tagged_entry *entry)
{
	FORGET_LOADS();
	if (likely(is_only(entry, FI_SEND)))
		return true;
	FORGET_LOADS();
	return entry->flags & TRANSMIT_FLAGS && !(entry->flags & (FI_RECV | REMOTE_FLAGS));
}

ALWAYS_INLINE enum direction direction_of(const struct fi_cq_tagged_entry *entry)
{
	uint64_t given = entry->flags & (TRANSMIT_FLAGS | FI_RECV | REMOTE_FLAGS);

	if (given == FI_RECV)
		return RECEIVES;
	if (is_transmit(entry))
		return TRANSMITS;
	if (given & REMOTE_FLAGS)
		return REMOTE;
	return !given && entry->flags & FI_MULTI_RECV ? RECEIVES : EITHER;
}

ALWAYS_INLINE void count_completion(const struct pending *transfer, bool receives,
				    const struct fi_cq_tagged_entry *entry, size_t entry_size)
{
	struct record_totals *totals = transfer->owner.totals;
	struct record_transfer *saved = transfer->saved;
	uint64_t word;

	OWNER_ADD(totals->completed, 1);
	if (!receives || !has_flags(entry_size))
		return;
	saved->len = word = entry->len;
	OWNER_ADD(totals->received, word);
	if (!has_tag(entry_size))
		return;
	saved->tag = word = entry->tag;
	OWNER_ADD(totals->tag_sum, word);
}

/* arrival is a receive's entry, if that tells a length. */
ALWAYS_INLINE void time_completion(const struct pending_node *node, uint64_t now, size_t posted_len,
				   const struct fi_cq_tagged_entry *arrival)
{
	store.time_completion(&this_thread->slots, node->is.owner.totals,
			      elapsed(node->is.saved->posted, now), node->weight,
			      arrival && arrival->len < posted_len ? arrival->len : SIZE_MAX);
}

/* Counts and retires the entry's transfer if that has a slot to itself, and so a plain match. */
ALWAYS_INLINE bool complete_in_slot(struct pending_table *table, bool receives,
				    const struct fi_cq_tagged_entry *entry, size_t entry_size)
{
	uint64_t context = (uintptr_t)entry->op_context;
	struct pending *slot = pending_slot(&table->hashes[receives], context), transfer;

	if (unlikely(slot->context != context))
		return false;
	transfer = *slot;
	slot->context = SLOT_FREE;
	count_completion(&transfer, receives, entry, entry_size);
	OWNER_ADD(transfer.saved->stamp, TRANSFER_DONE - TRANSFER_PENDING);
	return true;
}

ALWAYS_INLINE bool complete_unmarked(struct pending_table *table, bool receives,
				     const struct fi_cq_tagged_entry *entry, size_t entry_size,
				     uint64_t *now)
{
	struct pending_node *node;
	size_t posted_len;

	if (likely(complete_in_slot(table, receives, entry, entry_size)))
		return true;
	node = pending_oldest(table, receives, (uintptr_t)entry->op_context);
	if (!node || node->marks)
		return false;
	posted_len = node->is.saved->len;
	count_completion(&node->is, receives, entry, entry_size);
	if (node->weight) {
		*now = *now ? *now : clock_now();
		time_completion(node, *now, posted_len,
				receives && has_flags(entry_size) ? entry : NULL);
	}
	pending_retire(table, node, receives, TRANSFER_DONE);
	return true;
}

/*
 * Counts and retires the transfer of a successful entry if the match is plain. tables is [receives].
 * *now is 0 until an entry of this read has needed the clock.
 */
ALWAYS_INLINE bool complete_plain(struct pending_table *const tables[2],
				  const struct fi_cq_tagged_entry *entry, size_t entry_size,
				  uint64_t *now)
{
	enum direction direction = has_flags(entry_size) ? direction_of(entry) : EITHER;
	uint64_t context = (uintptr_t)entry->op_context;
	bool receives;

	if (direction == RECEIVES)
		return complete_unmarked(tables[true], true, entry, entry_size, now);
	if (likely(direction == TRANSMITS))
		return complete_unmarked(tables[false], false, entry, entry_size, now);
	/* A NULL context is also that of a peer's RMA. */
	if (has_flags(entry_size) || !context)
		return false;
	receives = pending_holds(tables[true], true, context);
	return !(receives && pending_holds(tables[false], false, context)) &&
	       complete_unmarked(tables[receives], receives, entry, entry_size, now);
}

#endif
