/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When the process last polled, and the times when it did not. */

#include "prov/perf/parts.h"

/* Well above a tick, which is how stale the time of the last poll can be. */
#define SHORTEST_GAP_NS (100 * NS_PER_MS)
#define GAPS_KEPT 256
#define GAP_SHARE 100
/* Threads that poll at once should not fight over one cache line. */
#define POLL_RESOLUTION_NS NS_PER_MS
#define STARVATION_REFRESH_NS NS_PER_S

/* When the latest endpoint got its name: the start of a gap before the first poll. */
static uint64_t reachable_since;
/* From a successful fi_trywait() to the next poll, the process waits where we cannot see it. */
static bool waits_on_descriptor;

static bool is_applications(const struct fiscope_op *op, unsigned int trait)
{
	return op->start && fiscope_op_traits(op->code) & trait && !op->obj->inner;
}

/* Past GAPS_KEPT, only a gap that is the longest yet or a fair part of the run gets a block. */
static void add_gap(struct record_header *header, uint64_t start, uint64_t len)
{
	static uint64_t longest;
	struct record_gap gap = { .start = start, .len = len };

	ATOMIC_ADD(header->gap_total, len);
	if (ATOMIC_ADD(header->gap_count, 1) <= GAPS_KEPT || len > LOAD(longest) ||
	    len > elapsed(header->started, start) / GAP_SHARE)
		writer_append(NEW_BLOCK(BLOCK_GAP, gap));
	atomic_raise(&longest, len);
}

static void stop_waiting(struct record_header *header)
{
	/* A hook nearer the application may have consumed the call before we saw it begin. */
	if (LOAD(header->waiting))
		ATOMIC_ADD(header->waiting, -1ULL);
}

void polling_may_begin(void)
{
	STORE(reachable_since, fiscope_now());
}

void polling_begins(const struct fiscope_op *op)
{
	struct record_header *header;
	uint64_t last;

	if (!is_applications(op, FISCOPE_POLL))
		return;
	header = writer_header();
	if (elapsed(LOAD(header->last_poll), op->start) >= POLL_RESOLUTION_NS) {
		last = __atomic_exchange_n(&header->last_poll, op->start, __ATOMIC_RELAXED);
		last = last ? last : LOAD(reachable_since);
		if (last && elapsed(last, op->start) >= SHORTEST_GAP_NS && !LOAD(header->waiting))
			add_gap(header, last, op->start - last);
	}
	if (LOAD(waits_on_descriptor) &&
	    __atomic_exchange_n(&waits_on_descriptor, false, __ATOMIC_RELAXED))
		stop_waiting(header);
	if (is_applications(op, FISCOPE_BLOCKS))
		ATOMIC_ADD(header->waiting, 1);
}

void polling_ends(const struct fiscope_op *op)
{
	struct record_header *header;

	if (!is_applications(op, FISCOPE_POLL))
		return;
	header = writer_header();
	if (elapsed(LOAD(header->last_poll), op->end) >= POLL_RESOLUTION_NS)
		STORE(header->last_poll, op->end);
	if (is_applications(op, FISCOPE_BLOCKS))
		stop_waiting(header);
	if (op->code == FISCOPE_OP_TRYWAIT && !op->ret &&
	    !__atomic_exchange_n(&waits_on_descriptor, true, __ATOMIC_RELAXED))
		ATOMIC_ADD(header->waiting, 1);
}

/* When the wait ended is not known, so it must not begin a gap. */
void polling_call_left(enum fiscope_op_code blocking)
{
	if (!(fiscope_op_traits(blocking) & FISCOPE_POLL))
		return;
	STORE(writer_header()->last_poll, fiscope_now());
	stop_waiting(writer_header());
}

/* A process that is kept from a CPU looks slow to its peers, through no fault of the fabric. */
void polling_tick(uint64_t now)
{
	static uint64_t due, before_first_poll;
	struct record_header *header = writer_header();
	uint64_t starved;

	if (now < due)
		return;
	due = now + min_u64(elapsed(header->started, now) / 10, STARVATION_REFRESH_NS);
	starved = cpu_wait_of(header->pid);
	if (!starved)
		return;
	if (!before_first_poll || !LOAD(header->last_poll))
		before_first_poll = starved;
	STORE(header->starved, elapsed(before_first_poll, starved));
}
