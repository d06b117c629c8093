/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/pace.h"

#include <stdlib.h>

#include "util/report/traffic.h"

#define SHORTEST_SPAN_NS (NOTABLE_GAP_NS / 2)
/* Totals are noted at each hundredth of the run, so they cannot place anything much shorter. */
#define SHORTEST_SPAN_SHARE 100

struct reading {
	struct rhythm *rhythm;
	struct span life;
	size_t next_gap;
};

/* Keeps spans in order and apart, which bounds their number whatever the record holds. */
static void add_span(const struct reading *reading, struct spans *spans, struct span span)
{
	uint64_t duration = elapsed(reading->life.start, reading->life.end);

	span.start = max_u64(span.start, spans->count ? spans->list[spans->count - 1].end :
							reading->life.start);
	span.end = min_u64(span.end, reading->life.end);
	if (elapsed(span.start, span.end) >=
	    max_u64(SHORTEST_SPAN_NS, duration / SHORTEST_SPAN_SHARE))
		*PUSH(spans->list, spans->count) = span;
}

static void read_gaps(const struct reading *reading, const struct record_header *header)
{
	uint64_t last_poll = max_u64(header->last_poll, header->started) + header->wall_offset;
	struct spans *gaps = &reading->rhythm->gaps;

	RECORD_EACH (record_gap, gap, header, BLOCK_GAP) {
		uint64_t start = gap->start + header->wall_offset;

		add_span(reading, gaps, (struct span){ start, start + gap->len });
	}
	if (!header->waiting)
		add_span(reading, gaps, (struct span){ last_poll, reading->life.end });
}

/* The parts in which the process did not poll were its own computing, and no wait. */
static void add_lull(struct reading *reading, struct span lull)
{
	struct rhythm *rhythm = reading->rhythm;

	for (; reading->next_gap < rhythm->gaps.count; reading->next_gap++) {
		const struct span *gap = &rhythm->gaps.list[reading->next_gap];

		if (gap->start >= lull.end)
			break;
		add_span(reading, &rhythm->lulls, (struct span){ lull.start, gap->start });
		lull.start = max_u64(lull.start, gap->end);
		if (gap->end > lull.end)
			break;
	}
	add_span(reading, &rhythm->lulls, lull);
}

static void read_lulls(struct reading *reading, const struct record_progress *points, size_t count)
{
	uint64_t start = points[0].time;

	for (size_t i = 1; i < count; i++) {
		bool transmitted = points[i].transmits != points[i - 1].transmits;
		bool received = points[i].receives != points[i - 1].receives;

		if (transmitted)
			reading->rhythm->last_transmit = points[i].time;
		if (received)
			reading->rhythm->last_receive = points[i].time;
		if (transmitted || received) {
			add_lull(reading, (struct span){ start, points[i - 1].time });
			start = points[i].time;
		}
	}
}

static void read_times(struct rhythm *rhythm, const struct record_header *header)
{
	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE) {
		if (block->subject.flags & SUBJECT_INNER)
			continue;
		if (block->metric == METRIC_COMPLETION) {
			rhythm->completion_ns += block->octave.weighted_sum;
			rhythm->longest_completion =
				max_u64(rhythm->longest_completion, block->octave.max);
		} else if (block->subject.flags & SUBJECT_EMPTY ||
			   fiscope_op_traits(block->subject.code) & FISCOPE_BLOCKS) {
			rhythm->polling_ns += block->octave.weighted_sum;
		}
	}
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	struct pace *pace = job->pace = job->pace ? job->pace : must_calloc(1, sizeof(*pace));
	struct rhythm *rhythm = PUSH(pace->rhythms, pace->count);
	size_t count;
	struct record_progress *points = read_progress(record, &count);
	struct reading reading = { rhythm, { points[0].time, points[count - 1].time }, 0 };

	rhythm->receives = points[count - 1].receives;
	read_times(rhythm, record->header);
	read_gaps(&reading, record->header);
	read_lulls(&reading, points, count);
	free(points);
}

static void free_pace(struct job *job)
{
	if (!job->pace)
		return;
	for (size_t i = 0; i < job->pace->count; i++) {
		free(job->pace->rhythms[i].gaps.list);
		free(job->pace->rhythms[i].lulls.list);
	}
	free(job->pace->rhythms);
	free(job->pace);
}

const struct section pace_section = { .merge = merge, .finish = lateness_judge, .free = free_pace };
