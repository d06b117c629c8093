/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/batches.h"

#include <stdlib.h>

#include "util/model/pending_table.h"

static int in_order_of_posting(const void *left, const void *right)
{
	return compare_u64(((const struct table_entry *)left)->order,
			   ((const struct table_entry *)right)->order);
}

/*
 * A program whose transmits get -FI_EAGAIN is still trying to post the rest of its FI_MORE batch.
 */
static bool was_refused_since(const struct record_header *header, uint64_t time)
{
	RECORD_EACH (record_stall, stall, header, BLOCK_STALL)
		if (is_own_transmit(stall->category) && stall->last >= time)
			return true;
	return false;
}

static bool is_held_back(const struct table_entry *entry)
{
	return entry->more && entry->state == TRANSFER_PENDING && !entry->silent;
}

static void find_batches(struct job *job, const struct record *record, size_t process,
			 struct table_entry *transmits, size_t count)
{
	qsort(transmits, count, sizeof(*transmits), in_order_of_posting);
	for (size_t i = 0, held = 0; i < count; i++) {
		const struct table_entry *entry = &transmits[i];

		held = is_held_back(entry) ? held + 1 : 0;
		if (i + 1 < count && entry[1].queue == entry->queue)
			continue;
		if (held && !was_refused_since(record->header, entry->posted))
			*PUSH(job->batches->list, job->batches->count) =
				(struct batch){ process, entry->code,
						*peer_of(&job->processes[process], entry->peer_id),
						elapsed(entry->posted, record->now), held };
		held = 0;
	}
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	size_t count, transmits = 0;
	struct table_entry *entries = read_pending_table(record->header, &count);
	bool holds_any = false;

	for (size_t i = 0; i < count; i++) {
		if (is_receive(entries[i].code))
			continue;
		holds_any |= is_held_back(&entries[i]);
		entries[transmits++] = entries[i];
	}
	if (holds_any)
		find_batches(job, record, process, entries, transmits);
	free(entries);
}

static void free_batches(struct job *job)
{
	free(job->batches->list);
}

const struct part batches_part = {
	.size = sizeof(struct batches),
	.merge = merge,
	.free = free_batches,
};
