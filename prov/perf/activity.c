/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * fiscope's ticker thread periodically scans the record_counts blocks, to record the latest
 * progress and the sends by peer. A sender is such a block for sends, and a point is a record_sent
 * block.
 */

#include "prov/perf/symptom_parts.h"
#include "src/system/system.h"

#define SHORTEST_SCAN_STEP_NS (15 * NS_PER_MS)
#define USUAL_SCAN_STEP_NS (200 * NS_PER_MS)
/* A scan takes a few nanoseconds for each block. This keeps scans well under 0.1% of a core. */
#define SCAN_STEP_PER_BLOCK_NS (20 * NS_PER_US)
/* Scans and points are 1% of the run so far apart. The limits above bound that for scans. */
#define STEPS_PER_RUN 100
#define WINDOW_NS (500 * NS_PER_MS)
#define SHORTEST_PAUSE_NS NS_PER_S
#define SENDERS_FOLLOWED 4096

struct scan {
	uint64_t blocks;
	uint64_t progress;
	uint64_t polls;
	uint64_t posted_receives;
	size_t senders; /* This many blocks of counts are for sends. */
	struct record_sent point;
	size_t reported[SENT_PEERS]; /* These are the sender indexes of point.sent[]. */
};

static struct {
	struct record_activity *block;
	struct record_sent *point;
	uint64_t scan_due;
	uint64_t point_due;
	uint64_t progress;
	uint64_t window_start;
	uint64_t window_cpu;
	uint64_t window_polls;
	uint64_t reported
		[SENDERS_FOLLOWED]; /* Earlier points hold this many of each sender's sends. */
} watch;

/*
 * A point has few entries, so it takes the senders with the most sends that no earlier point holds.
 */
static void offer_sender(struct scan *scan, uint32_t peer, uint64_t count)
{
	size_t sender = scan->senders++, least = 0;
	uint64_t unreported;

	if (sender >= SENDERS_FOLLOWED)
		return;
	unreported = min_u64(elapsed(watch.reported[sender], count), UINT32_MAX);
	for (size_t i = 1; i < SENT_PEERS; i++)
		if (scan->point.sent[i].count < scan->point.sent[least].count)
			least = i;
	if (unreported <= scan->point.sent[least].count)
		return;
	scan->point.sent[least].peer = peer;
	scan->point.sent[least].count = (uint32_t)unreported;
	scan->reported[least] = sender;
}

static void scan_counts(struct scan *scan, const struct record_counts *counts)
{
	unsigned int traits = fiscope_op_traits(counts->category.code);
	uint64_t count = LOAD(counts->totals.count), completed = LOAD(counts->totals.completed);

	scan->progress += completed;
	if (traits & FISCOPE_POLL) {
		scan->polls += count;
	} else if (traits & FISCOPE_RECV) {
		uint64_t ended = completed + LOAD(counts->errors) + LOAD(counts->abandoned);

		scan->point.received += completed;
		scan->posted_receives += elapsed(ended, count);
	} else {
		scan->progress += count;
	}
	if (traits & FISCOPE_SEND)
		offer_sender(scan, counts->category.peer, count);
}

static void note_progress(struct record_activity *block, uint64_t progress, uint64_t now)
{
	if (progress <= watch.progress)
		return;
	if (block->moved && elapsed(block->moved, now) >= SHORTEST_PAUSE_NS) {
		STORE(block->pause_start, block->moved);
		STORE(block->pause_end, now);
	}
	watch.progress = progress;
	STORE(block->moved, now);
}

static void note_window(struct record_activity *block, uint64_t polls, uint64_t now)
{
	uint64_t cpu;

	if (elapsed(watch.window_start, now) < WINDOW_NS)
		return;
	cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (watch.window_start) {
		STORE(block->window_ns, now - watch.window_start);
		STORE(block->window_cpu_ns, elapsed(watch.window_cpu, cpu));
		STORE(block->window_polls, elapsed(watch.window_polls, polls));
	}
	watch.window_start = now;
	watch.window_cpu = cpu;
	watch.window_polls = polls;
}

static void note_point(struct scan *scan, uint64_t step, uint64_t now)
{
	struct record_sent *point = &scan->point;
	bool received = point->received != (watch.point ? watch.point->received : 0);

	if (watch.point && !received)
		STORE(watch.point->until, now);
	if (now < watch.point_due || (watch.point && !received && !point->sent[0].count) ||
	    !writer_is_under(50))
		return;
	watch.point_due = now + step;
	point->time = point->until = now;
	watch.point = writer_append(NEW_BLOCK(BLOCK_SENT, *point));
	for (size_t i = 0; watch.point && i < SENT_PEERS; i++)
		watch.reported[scan->reported[i]] += point->sent[i].count;
}

void activity_tick(uint64_t now)
{
	static const struct record_activity empty;
	uint64_t step = elapsed(writer_header()->started, now) / STEPS_PER_RUN;
	struct scan scan = { 0 };

	if (now < watch.scan_due)
		return;
	if (!watch.block && !(watch.block = writer_append(NEW_BLOCK(BLOCK_ACTIVITY, empty)))) {
		watch.scan_due = UINT64_MAX;
		return;
	}
	WRITER_EACH (record_counts, counts, BLOCK_COUNTS) {
		scan.blocks++;
		if (!(counts->category.flags & CATEGORY_INNER))
			scan_counts(&scan, counts);
	}
	WRITER_EACH (record_cntr, cntr, BLOCK_CNTR)
		scan.progress += LOAD(cntr->value);
	note_progress(watch.block, scan.progress, now);
	note_window(watch.block, scan.polls, now);
	note_point(&scan, step, now);
	growth_note(scan.posted_receives, now);
	step = max_u64(min_u64(step, USUAL_SCAN_STEP_NS), SHORTEST_SCAN_STEP_NS);
	watch.scan_due = now + max_u64(step, scan.blocks * SCAN_STEP_PER_BLOCK_NS);
}

void activity_forked(void)
{
	memset(&watch, 0, sizeof(watch));
}
