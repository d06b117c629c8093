/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The memory that the core counts and tracks in, and the totals over time. */

#include "prov/perf/perf.h"

/* Totals are noted at every hundredth of the run so far, which is all that a chart can show. */
#define PROGRESS_STEPS 100
#define SHORTEST_PROGRESS_STEP_NS (50 * NS_PER_MS)

static NOINLINE struct record_cell *add_cell(uint64_t key, struct subject subject,
					     const struct fiscope_op *op)
{
	const struct fiscope_obj *cq = op->obj->rx.cq;
	struct record_cell cell = {
		.subject = subject,
		.lengths_unknown = !cq ? op->obj->fclass != FISCOPE_CLASS_SRX_CTX :
					 cq->cq_format == FI_CQ_FORMAT_CONTEXT,
	};

	if (op->peer)
		identity_peer(op->peer);
	if (fiscope_op_is_transfer(op->code))
		identity_carrier(op->obj);
	return writer_intern(key, DRAFT(BLOCK_CELL, cell));
}

struct fiscope_tally *counts_tally(const struct fiscope_op *op)
{
	struct subject subject = {
		.code = (uint8_t)op->code,
		.cause = (uint8_t)op->cause,
		.size_class = (uint8_t)size_class_of(op->len),
		.flags = (op->obj->inner ? SUBJECT_INNER : 0) | (op->empty ? SUBJECT_EMPTY : 0),
		.peer = op->peer ? op->peer->id : 0,
	};
	uint64_t key = block_key(BLOCK_CELL, (uintptr_t)op->account, subject_bits(subject));
	struct record_cell *cell = writer_find(key);

	if (unlikely(!cell))
		cell = add_cell(key, subject, op);
	return cell ? &cell->tally : NULL;
}

struct fiscope_flight *counts_flights(size_t count)
{
	static const struct record_flights empty;
	struct record_flights *block = writer_append(
		DRAFT(BLOCK_FLIGHTS, empty, .zeroes = count * sizeof(struct fiscope_flight)));

	return block ? block->flights : NULL;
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
	RECORD_EACH (record_cell, cell, header, BLOCK_CELL) {
		if (!fiscope_op_is_transfer(cell->subject.code) ||
		    cell->subject.flags & SUBJECT_INNER)
			continue;
		if (fiscope_op_traits(cell->subject.code) & FISCOPE_RECV) {
			progress.receives += LOAD(cell->tally.completed);
			progress.received_bytes += LOAD(cell->tally.received);
		} else {
			progress.transmits += LOAD(cell->tally.count);
			progress.transmitted_bytes += LOAD(cell->tally.bytes);
		}
	}
	writer_append(DRAFT(BLOCK_PROGRESS, progress));
}
