/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A refusal is a post that returned -FI_EAGAIN, a stall is a run of refusals, and a try is one
 * attempt to post. format2.h says why a record's last try is removed.
 */
#include "src/record/format2.h"

#include <string.h>

#include "src/record/samples.h"

static bool is_unfinished_try(const struct record_transfer *entry, struct category category)
{
	return entry->code == category.code && entry->peer_id == category.peer &&
	       size_class_of(entry->len) == category.size_class &&
	       transfer_state(entry) ==
		       (entry->flags & TRANSFER_SILENT ? TRANSFER_DONE : TRANSFER_PENDING);
}

/* Returns the latest stall that entry could be a retry of, or the latest of all if it is NULL. */
static const struct record_stall *latest_stall(const struct record_header *header,
					       const struct record_transfer *entry)
{
	const struct record_stall *latest = NULL;

	RECORD_EACH (record_stall, stall, header, BLOCK_STALL)
		if (!(stall->category.flags & CATEGORY_INNER) &&
		    (!latest || stall->last > latest->last) &&
		    (!entry || is_unfinished_try(entry, stall->category)))
			latest = stall;
	return latest;
}

static bool is_recent(const struct record_header *header, const struct record_stall *stall)
{
	return elapsed(stall->last, header->heartbeat) <= FISCOPE_TICK_NS * 2ULL;
}

/* A thread can be preempted within a call, so its stall need not be recent. */
static bool is_in_call(const struct record_header *header, unsigned int code)
{
	RECORD_EACH (record_thread, thread, header, BLOCK_THREAD)
		if (thread->in_call_since && thread->in_call_code == code)
			return true;
	return false;
}

/* Returns the block that has counted this many tries since the run of refusals began, or NULL. */
static struct record_counts *counts_since(const struct record_header *header,
					  const struct record_stall *stall, uint64_t tries)
{
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (!memcmp(&counts->category, &stall->category, sizeof(stall->category)) &&
		    counts->totals.count == stall->accepted + tries)
			return (struct record_counts *)counts;
	return NULL;
}

static struct record_transfer *newest_transfer(const struct record_header *header)
{
	const struct record_transfer *newest = NULL;

	RECORD_EACH (record_transfers, table, header, BLOCK_TRANSFERS) {
		for (size_t i = 0; i < record_transfer_count(table); i++) {
			const struct record_transfer *entry = &table->entries[i];

			if (transfer_state(entry) != TRANSFER_UNUSED &&
			    !(entry->flags & TRANSFER_INNER) &&
			    (!newest || entry->posted > newest->posted ||
			     (entry->posted == newest->posted && entry->stamp > newest->stamp)))
				newest = entry;
		}
	}
	return (struct record_transfer *)newest;
}

static bool drop_tracked_try(struct record_header *header)
{
	struct record_transfer *newest = newest_transfer(header);
	const struct record_stall *stall = newest ? latest_stall(header, newest) : NULL;
	struct record_counts *counts;

	if (!stall || !(is_recent(header, stall) || is_in_call(header, newest->code)))
		return false;
	counts = counts_since(header, stall, 1);
	if (!counts && !(newest->posted > stall->first && counts_since(header, stall, 0)))
		return false;
	if (counts) {
		counts->totals.count--;
		counts->totals.bytes = elapsed(newest->len, counts->totals.bytes);
		if ((fiscope_op_traits(newest->code) & (FISCOPE_TAGGED | FISCOPE_RECV)) ==
		    FISCOPE_TAGGED)
			counts->totals.tag_sum -= newest->tag;
	}
	newest->stamp = TRANSFER_UNUSED;
	return true;
}

void record_drop_format2_retry(struct record *record)
{
	struct record_header *header = record->header;
	const struct record_stall *stall;
	struct record_counts *counts;

	if (header->version != 2 || header->flags & RECORD_FROM_FORMAT1 ||
	    record->state == PROCESS_EXITED || drop_tracked_try(header) ||
	    record->state == PROCESS_KILLED)
		return;
	/* A live record is not copied atomically, so the try may be counted but have no entry. */
	stall = latest_stall(header, NULL);
	if (stall && is_recent(header, stall) && (counts = counts_since(header, stall, 1))) {
		counts->totals.count--;
		counts->lengths_unknown = true;
	}
}
