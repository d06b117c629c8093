/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/pending_table.h"

/* A transfer's id holds the number of its CQ's table in this bit and those above. */
#define QUEUE_SHIFT 48

static struct table_entry entry_of(const struct record_transfer *saved)
{
	return (struct table_entry){
		.code = saved->code,
		.state = transfer_state(saved),
		.multi_receive = saved->flags & TRANSFER_MULTI_RECV,
		.probe = saved->flags & TRANSFER_PROBE,
		.silent = saved->flags & TRANSFER_SILENT,
		.more = saved->flags & TRANSFER_MORE,
		.queue = (uint16_t)(transfer_id(saved) >> QUEUE_SHIFT),
		.peer_id = saved->peer_id,
		.len = saved->len,
		.tag = saved->tag,
		.ignore = saved->ignore,
		.posted = saved->posted,
		.order = saved->stamp,
	};
}

struct table_entry *read_pending_table(const struct record_header *header, size_t *count)
{
	struct table_entry *entries;
	size_t capacity = 0;

	RECORD_EACH (record_transfers, block, header, BLOCK_TRANSFERS)
		capacity += record_transfer_count(block);
	entries = must_calloc(capacity, sizeof(*entries));
	*count = 0;
	RECORD_EACH (record_transfers, block, header, BLOCK_TRANSFERS)
		for (size_t i = 0; i < record_transfer_count(block); i++)
			if (transfer_state(&block->entries[i]) != TRANSFER_UNUSED &&
			    !(block->entries[i].flags & TRANSFER_INNER))
				entries[(*count)++] = entry_of(&block->entries[i]);
	return entries;
}
