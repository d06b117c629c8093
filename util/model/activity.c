/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/activity.h"

#include <stdlib.h>

#include "util/model/job.h"

#define MIN_SPAN_NS (NOTABLE_GAP_NS / 2)
/* A record saves its totals at each hundredth of the run, so it cannot locate a shorter span. */
#define MIN_SPAN_SHARE 100

struct reading {
	struct activity *activity;
	struct span life;
	size_t next_gap;
};

/* Keeps spans sorted and disjoint, which bounds their number even for a damaged record. */
static void add_span(const struct reading *reading, struct spans *spans, struct span span)
{
	uint64_t duration = elapsed(reading->life.start, reading->life.end);

	span.start = max_u64(span.start, spans->count ? spans->list[spans->count - 1].end :
							reading->life.start);
	span.end = min_u64(span.end, reading->life.end);
	if (elapsed(span.start, span.end) >= max_u64(MIN_SPAN_NS, duration / MIN_SPAN_SHARE))
		*PUSH(spans->list, spans->count) = span;
}

static void read_gaps(const struct reading *reading, const struct record_header *header)
{
	uint64_t last_poll = max_u64(header->last_poll, header->started) + header->wall_offset;
	struct spans *gaps = &reading->activity->gaps;

	RECORD_EACH (record_gap, gap, header, BLOCK_GAP) {
		uint64_t start = gap->start + header->wall_offset;

		add_span(reading, gaps, (struct span){ start, start + gap->len });
	}
	if (!header->waiting)
		add_span(reading, gaps, (struct span){ last_poll, reading->life.end });
}

/* Leaves out the parts in which the process did not poll, since it was computing, not waiting. */
static void add_idle_period(struct reading *reading, struct span idle)
{
	struct activity *activity = reading->activity;

	for (; reading->next_gap < activity->gaps.count; reading->next_gap++) {
		const struct span *gap = &activity->gaps.list[reading->next_gap];

		if (gap->start >= idle.end)
			break;
		add_span(reading, &activity->idle_periods, (struct span){ idle.start, gap->start });
		idle.start = max_u64(idle.start, gap->end);
		if (gap->end > idle.end)
			break;
	}
	add_span(reading, &activity->idle_periods, idle);
}

static void read_idle_periods(struct reading *reading, const struct record_progress *points,
			      size_t count)
{
	uint64_t start = points[0].time;

	for (size_t i = 1; i < count; i++) {
		bool transmitted = points[i].transmits != points[i - 1].transmits;
		bool received = points[i].receives != points[i - 1].receives;

		if (transmitted)
			reading->activity->last_transmit = points[i].time;
		if (received)
			reading->activity->last_receive = points[i].time;
		if (transmitted || received) {
			add_idle_period(reading, (struct span){ start, points[i - 1].time });
			start = points[i].time;
		}
	}
}

static void read_times(struct activity *activity, const struct record_header *header)
{
	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE) {
		if (block->category.flags & CATEGORY_INNER)
			continue;
		if (block->metric == METRIC_COMPLETION) {
			activity->completion_ns += block->octave.weighted_sum;
			activity->longest_completion =
				max_u64(activity->longest_completion, block->octave.max);
		} else if (block->category.flags & CATEGORY_EMPTY ||
			   fiscope_op_traits(block->category.code) & FISCOPE_BLOCKS) {
			activity->polling_ns += block->octave.weighted_sum;
		}
	}
}

static void read_activity(const struct job *job UNUSED, const struct record *record,
			  struct process *process)
{
	struct activity *activity = &process->activity;
	size_t count;
	struct record_progress *points = read_progress(record, &count);
	struct reading reading = { activity, { points[0].time, points[count - 1].time }, 0 };

	activity->receives = points[count - 1].receives;
	read_times(activity, record->header);
	read_gaps(&reading, record->header);
	read_idle_periods(&reading, points, count);
	free(points);
}

static void free_activity(struct process *process)
{
	free(process->activity.gaps.list);
	free(process->activity.idle_periods.list);
}

const struct part activity_part = { .read = read_activity, .free_process = free_activity };
