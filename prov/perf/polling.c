/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records when the process last polled, and the gaps in which it did not. */

#include "prov/perf/parts.h"

/* A gap must last well over FISCOPE_TICK_NS, since last_poll can be that much out of date. */
#define SHORTEST_GAP_NS (100 * NS_PER_MS)
#define GAPS_KEPT 256
#define GAP_SHARE 100
/* last_poll is updated at most this often, so that threads do not contend for its cache line. */
#define POLL_RESOLUTION_NS NS_PER_MS
#define STARVATION_REFRESH_NS NS_PER_S

/* The latest endpoint got its address at this time, which starts the gap before the first poll. */
static uint64_t reachable_since;
/* Between a successful fi_trywait() and the next poll, the process waits outside libfabric. */
static bool waits_on_descriptor;

static bool is_applications(const struct fiscope_op *op, unsigned int trait)
{
	return op->start && fiscope_op_traits(op->code) & trait && !op->obj->inner;
}

/* After GAPS_KEPT gaps, a gap gets a block only if it is the longest yet or 1% of the run. */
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
	/*
	 * If an earlier hook handled the call itself, polling_begins() never counted it in
	 * header->waiting, though perf is still told of its end.
	 */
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

/*
 * A cancellation or a jump took the thread out of a blocking poll, at an unknown time. Setting
 * last_poll to now avoids recording a false gap.
 */
void polling_call_left(enum fiscope_op_code blocking)
{
	if (!(fiscope_op_traits(blocking) & FISCOPE_POLL))
		return;
	STORE(writer_header()->last_poll, fiscope_now());
	stop_waiting(writer_header());
}

/* Records the wait for a CPU, which makes a process look slow through no fault of the fabric. */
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
