/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/traffic.h"

#include <stdlib.h>
#include <string.h>

#include "util/report/phrases.h"
#include "util/table.h"

static void add_cell(struct volume *volume, const struct record_cell *cell)
{
	if (is_receive(cell->subject.code)) {
		volume->receives += cell->tally.completed;
		volume->received_bytes += cell->tally.received;
	} else {
		volume->transmits += cell->tally.count;
		volume->transmitted_bytes += cell->tally.bytes;
	}
	volume->eagain += cell->eagain;
	volume->errors += cell->errors;
}

static void add_latencies(struct job *job, const struct record *record, size_t process)
{
	struct volume *volume = &job->traffic->volumes[process];
	struct histogram *histogram = memset(&job->traffic->scratch, 0, sizeof(*histogram));

	RECORD_EACH (record_octave, block, record->header, BLOCK_OCTAVE)
		if (block->metric == METRIC_COMPLETION && is_own_transfer(block->subject) &&
		    job_admits(job, process, block->subject))
			histogram_add_octave(histogram, block->index, &block->octave);
	volume->p50 = histogram_quantile(histogram, 0.5);
	volume->p99 = histogram_quantile(histogram, 0.99);
	for (unsigned int i = 0; job->options.keep_latencies && i < HISTOGRAM_BUCKETS; i++)
		if (histogram->weights[i])
			*PUSH(volume->buckets, volume->bucket_count) =
				(struct bucket){ i, histogram->weights[i] };
}

static double step_at(const struct job *job, uint64_t time)
{
	uint64_t length = max_u64(elapsed(job->start, job->end), 1);

	return (double)min_u64(elapsed(job->start, time), length) / (double)length * TIMELINE_STEPS;
}

static void spread(struct job *job, uint64_t from, uint64_t to, uint64_t bytes)
{
	double first = step_at(job, from), last = step_at(job, to);

	if (last <= first) {
		job->traffic->timeline[min_u64((uint64_t)first, TIMELINE_STEPS - 1)] +=
			(double)bytes;
		return;
	}
	for (int step = (int)first; step < last; step++) {
		double overlap =
			(last < step + 1 ? last : step + 1) - (first > step ? first : step);

		job->traffic->timeline[step] += (double)bytes * overlap / (last - first);
	}
}

static struct record_progress final_progress(const struct record *record)
{
	struct volume all = { 0 };

	RECORD_EACH (record_cell, cell, record->header, BLOCK_CELL)
		if (is_own_transfer(cell->subject))
			add_cell(&all, cell);
	return (struct record_progress){
		.time = record->now,
		.transmits = all.transmits,
		.transmitted_bytes = all.transmitted_bytes,
		.receives = all.receives,
		.received_bytes = all.received_bytes,
	};
}

struct record_progress *read_progress(const struct record *record, size_t *count)
{
	struct record_progress *points = NULL;

	*count = 0;
	PUSH(points, *count)->time = record->header->started;
	RECORD_EACH (record_progress, point, record->header, BLOCK_PROGRESS)
		*PUSH(points, *count) = *point;
	*PUSH(points, *count) = final_progress(record);
	/* A call is counted as it begins and taken back if refused, so a point may be too high. */
	for (struct record_progress *point = &points[*count - 1]; point-- > points;) {
		point->time = min_u64(point->time, point[1].time);
		point->transmits = min_u64(point->transmits, point[1].transmits);
		point->transmitted_bytes =
			min_u64(point->transmitted_bytes, point[1].transmitted_bytes);
	}
	for (size_t i = 0; i < *count; i++)
		points[i].time += record->header->wall_offset;
	return points;
}

static void add_to_timeline(struct job *job, const struct record *record)
{
	size_t count;
	struct record_progress *points = read_progress(record, &count);

	for (size_t i = 1; i < count; i++)
		spread(job, points[i - 1].time, points[i].time,
		       points[i].transmitted_bytes - points[i - 1].transmitted_bytes);
	free(points);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct traffic *traffic = job->traffic =
		job->traffic ? job->traffic : must_calloc(1, sizeof(*traffic));
	struct volume *volume = PUSH(traffic->volumes, traffic->count);

	if (!job_shows(job, &job->processes[process]))
		return;
	RECORD_EACH (record_cell, cell, record->header, BLOCK_CELL)
		if (is_own_transfer(cell->subject) && job_admits(job, process, cell->subject))
			add_cell(volume, cell);
	add_latencies(job, record, process);
	add_to_timeline(job, record);
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table = TABLE("rank", "<host", "<state", "sent", "bytes", "received", "bytes",
				   "EAGAIN", "errors", "completion p50", "p99");

	for (size_t place = 0; job->options.detail && place < job->process_count; place++) {
		const struct process *process = &job->processes[job->by_rank[place]];
		const struct volume *volume = &job->traffic->volumes[job->by_rank[place]];

		if (!job_shows(job, process))
			continue;
		table_cell(&table, "%d", process->rank);
		table_text(&table, process->host);
		table_text(&table, process_condition(process));
		table_text(&table, words_of_count(volume->transmits).text);
		table_text(&table, words_of_bytes(volume->transmitted_bytes).text);
		table_text(&table, words_of_count(volume->receives).text);
		table_text(&table, words_of_bytes(volume->received_bytes).text);
		table_text(&table, words_or_dash(volume->eagain, words_of_count).text);
		table_text(&table, words_or_dash(volume->errors, words_of_count).text);
		table_text(&table, words_or_dash(volume->p50, words_of_ns).text);
		table_text(&table, words_or_dash(volume->p99, words_of_ns).text);
	}
	table_print(&table, "Ranks", out);
}

static void free_traffic(struct job *job)
{
	if (!job->traffic)
		return;
	for (size_t i = 0; i < job->traffic->count; i++)
		free(job->traffic->volumes[i].buckets);
	free(job->traffic->volumes);
	free(job->traffic);
}

const struct section traffic_section = { .merge = merge, .text = print_text, .free = free_traffic };
