/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Format 1 of the record differs from format 2 in its BLOCK_COUNTS and BLOCK_TRANSFERS blocks. */

#include "src/record/format1.h"

#include <stdlib.h>
#include <string.h>

struct counts1 {
	struct block block;
	struct category category;
	uint64_t count, bytes, completed, received;
	uint64_t eagain, errors, untracked, ambiguous, abandoned;
	uint64_t latency_weight, latency_sum;
	uint8_t lengths_unknown, latency_samples;
	uint16_t latency_least, slowest_stretch, stretch;
	uint64_t pmu_weight, pmu_sum;
};

struct transfer1 {
	uint64_t stamp, context, len, tag, ignore, posted;
	uint32_t peer_id;
	uint16_t code, flags;
	uint64_t unused[9];
};

#define FLAGS_OF_FORMAT1 (TRANSFER_INNER | TRANSFER_SILENT | TRANSFER_MULTI_RECV | TRANSFER_PROBE)

static void convert_counts(struct record_counts *counts, const struct counts1 *old)
{
	*counts = (struct record_counts){
		.block = { BLOCK_COUNTS, sizeof(*counts) },
		.category = old->category,
		.totals = { old->count, old->bytes, old->completed, old->received, 0 },
#define KEEP(member) .member = old->member
		KEEP(eagain),
		KEEP(errors),
		KEEP(untracked),
		KEEP(ambiguous),
		KEEP(abandoned),
		KEEP(latency_weight),
		KEEP(latency_sum),
		KEEP(lengths_unknown),
		KEEP(latency_samples),
		KEEP(latency_least),
		KEEP(slowest_stretch),
		KEEP(stretch),
		KEEP(pmu_weight),
		KEEP(pmu_sum),
#undef KEEP
	};
}

static void convert_transfers(struct record_transfers *table, const struct block *old)
{
	const struct transfer1 *entries = (const void *)((const char *)old + sizeof(*table));
	size_t count = (old->size - sizeof(*table)) / sizeof(*entries);

	table->block =
		(struct block){ BLOCK_TRANSFERS,
				(uint32_t)(sizeof(*table) + count * sizeof(table->entries[0])) };
	for (size_t i = 0; i < count; i++)
		table->entries[i] = (struct record_transfer){
			.stamp = entries[i].stamp,
			.len = entries[i].len,
			.tag = entries[i].tag,
			.ignore = entries[i].ignore,
			.posted = entries[i].posted,
			.peer_id = entries[i].peer_id,
			.code = entries[i].code,
			.flags = entries[i].flags & FLAGS_OF_FORMAT1,
		};
}

struct record_header *record_from_format1(const struct record_header *old)
{
	/* Only blocks of counts grow, and by half. */
	struct record_header *header = calloc(1, old->used + old->used / 2);
	size_t used = RECORD_HEADER_SIZE;

	if (!header)
		return NULL;
	memcpy(header, old, RECORD_HEADER_SIZE);
	for (size_t at = RECORD_HEADER_SIZE; at < old->used;) {
		const struct block *from = (const void *)((const char *)old + at);
		struct block *to = (void *)((char *)header + used);

		/* A truncated BLOCK_COUNTS is copied as it is, and record_adopt() rejects it. */
		if (from->type == BLOCK_COUNTS && from->size >= sizeof(struct counts1))
			convert_counts((void *)to, (const void *)from);
		else if (from->type == BLOCK_TRANSFERS)
			convert_transfers((void *)to, from);
		else
			memcpy(to, from, from->size);
		at += from->size;
		used += to->size;
	}
	header->used = used;
	header->version = 2;
	header->flags |= RECORD_FROM_FORMAT1;
	return header;
}
