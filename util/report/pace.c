/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/pace.h"

#include <stdlib.h>

#include "util/report/traffic.h"

#define SHORTEST_SPAN_NS (NOTABLE_GAP_NS / 2)
/* Totals are noted at each hundredth of the run, so they cannot place anything much shorter. */
#define SHORTEST_SPAN_SHARE 100

struct reading {
	const struct record *record;
	struct rhythm *rhythm;
	struct record_progress end;
	size_t next_gap;
};

static uint64_t wall(const struct reading *reading, uint64_t time)
{
	return time + reading->record->header->wall_offset;
}

/* Keeps spans in order and apart, which bounds their number whatever the record holds. */
static void add_span(const struct reading *reading, struct spans *spans, struct span span)
{
	uint64_t duration = elapsed(reading->record->header->started, reading->record->now);

	if (spans->count)
		span.start = max_u64(span.start, spans->list[spans->count - 1].end);
	span.start = max_u64(span.start, wall(reading, reading->record->header->started));
	span.end = min_u64(span.end, wall(reading, reading->record->now));
	if (elapsed(span.start, span.end) >=
	    max_u64(SHORTEST_SPAN_NS, duration / SHORTEST_SPAN_SHARE))
		*PUSH(spans->list, spans->count) = span;
}

static uint64_t moves_of(const struct record_progress *point)
{
	return point->transmits + point->receives;
}

/* The time from which the process had no more transfers. */
static uint64_t fell_silent(const struct reading *reading)
{
	RECORD_EACH (record_progress, point, reading->record->header, BLOCK_PROGRESS)
		if (moves_of(point) == moves_of(&reading->end))
			return point->time;
	return reading->end.time;
}

static void add_gap(const struct reading *reading, uint64_t start, uint64_t len, uint64_t silence)
{
	add_span(reading, &reading->rhythm->gaps,
		 (struct span){ wall(reading, start), wall(reading, start + len),
				silence > start + len / 2 });
}

static void read_gaps(const struct reading *reading)
{
	const struct record_header *header = reading->record->header;
	uint64_t silence = fell_silent(reading);
	uint64_t last_poll = max_u64(header->last_poll, header->started);

	RECORD_EACH (record_gap, gap, header, BLOCK_GAP)
		add_gap(reading, gap->start, gap->len, silence);
	if (!header->waiting)
		add_gap(reading, last_poll, elapsed(last_poll, reading->record->now), silence);
}

/* A gap from which the process resumed was its own computing, and no wait. */
static void add_lull(struct reading *reading, struct span lull)
{
	struct rhythm *rhythm = reading->rhythm;

	for (; reading->next_gap < rhythm->gaps.count; reading->next_gap++) {
		const struct span *gap = &rhythm->gaps.list[reading->next_gap];

		if (gap->start >= lull.end)
			break;
		if (!gap->resumed)
			continue;
		add_span(reading, &rhythm->lulls, (struct span){ lull.start, gap->start, false });
		lull.start = max_u64(lull.start, gap->end);
		if (gap->end > lull.end)
			break;
	}
	add_span(reading, &rhythm->lulls, lull);
}

static void read_lulls(struct reading *reading)
{
	const struct record_header *header = reading->record->header;
	struct span lull = { wall(reading, header->started), 0, true };
	uint64_t moves = 0;

	RECORD_EACH (record_progress, point, header, BLOCK_PROGRESS) {
		if (moves_of(point) != moves) {
			add_lull(reading, lull);
			lull.start = wall(reading, point->time);
		}
		moves = moves_of(point);
		lull.end = wall(reading, point->time);
	}
	lull.resumed = moves != moves_of(&reading->end);
	add_lull(reading, lull);
}

static void read_times(struct rhythm *rhythm, const struct record_header *header)
{
	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE) {
		if (block->subject.flags & SUBJECT_INNER)
			continue;
		if (block->metric == METRIC_COMPLETION)
			rhythm->longest_completion =
				max_u64(rhythm->longest_completion, block->octave.max);
		else if (block->subject.flags & SUBJECT_EMPTY ||
			 fiscope_op_traits(block->subject.code) & FISCOPE_BLOCKS)
			rhythm->polling_ns += block->octave.weighted_sum;
	}
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	struct pace *pace = job->pace = job->pace ? job->pace : must_calloc(1, sizeof(*pace));
	struct rhythm *rhythm = PUSH(pace->rhythms, pace->count);
	struct reading reading = { record, rhythm, final_progress(record), 0 };

	rhythm->receives = reading.end.receives;
	read_times(rhythm, record->header);
	read_gaps(&reading);
	read_lulls(&reading);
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
