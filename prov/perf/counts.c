/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file gives fiscope's core the parts of the record in which it counts calls and tracks
 * pending transfers, and records the totals over time.
 */

#include "prov/perf/parts.h"
#include "prov/perf/peers.h"
#include "prov/perf/setup_parts.h"

/* Totals are noted at every hundredth of the run so far, which is all that a chart can show. */
#define PROGRESS_STEPS 100
#define SHORTEST_PROGRESS_STEP_NS (50 * NS_PER_MS)

static NOINLINE struct record_counts *add_counts(uint64_t key, struct category category,
						 uint32_t domain, const struct fiscope_op *op)
{
	const struct fiscope_obj *cq = op->obj->rx.cq;
	struct record_counts counts = {
		.category = category,
		.lengths_unknown = !cq ? op->obj->fclass != FISCOPE_CLASS_SRX_CTX :
					 cq->cq_format == FI_CQ_FORMAT_CONTEXT,
		.domain = domain,
	};

	if (op->peer)
		peers_add(op->peer);
	return peers_intern(category.peer, key, NEW_BLOCK(BLOCK_COUNTS, counts));
}

void *counts_totals(const struct fiscope_op *op)
{
	struct category category = {
		.code = (uint8_t)op->code,
		.cause = (uint8_t)op->cause,
		.size_class = (uint8_t)size_class_of(op->len),
		.flags = (op->obj->inner ? CATEGORY_INNER : 0) | (op->empty ? CATEGORY_EMPTY : 0),
		.peer = op->peer ? op->peer->id : 0,
	};
	uint32_t domain = fiscope_op_is_transfer(op->code) ? identity_carrier(op->obj) : 0;
	uint64_t key = block_key(BLOCK_COUNTS, (uintptr_t)op->account + ((uint64_t)domain << 48),
				 category_bits(category));
	struct record_counts *counts = peers_find(category.peer, key);

	if (unlikely(!counts))
		counts = add_counts(key, category, domain, op);
	return counts ? &counts->totals : NULL;
}

void *counts_transfers(size_t count)
{
	static const struct record_transfers empty;
	struct record_transfers *block = writer_append(
		NEW_BLOCK(BLOCK_TRANSFERS, empty, .zeroes = count * sizeof(block->entries[0])));

	if (!block)
		return NULL;
	peaks_add_ring(block->entries, count);
	return block->entries;
}

void counts_progress(uint64_t now)
{
	static uint64_t due;
	struct record_progress progress = { .time = now };
	const struct record_header *header = writer_header();

	if (now < due)
		return;
	due = now +
	      max_u64(elapsed(header->started, now) / PROGRESS_STEPS, SHORTEST_PROGRESS_STEP_NS);
	WRITER_EACH (record_counts, counts, BLOCK_COUNTS) {
		if (!fiscope_op_is_transfer(counts->category.code) ||
		    counts->category.flags & CATEGORY_INNER)
			continue;
		if (fiscope_op_traits(counts->category.code) & FISCOPE_RECV) {
			progress.receives += LOAD(counts->totals.completed);
			progress.received_bytes += LOAD(counts->totals.received);
		} else {
			progress.transmits += LOAD(counts->totals.count);
			progress.transmitted_bytes += LOAD(counts->totals.bytes);
		}
	}
	writer_append(NEW_BLOCK(BLOCK_PROGRESS, progress));
}
