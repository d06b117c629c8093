/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/traffic.h"

#include <stdlib.h>
#include <string.h>

static void add_counts(struct volume *volume, const struct record_counts *counts)
{
	if (is_receive(counts->category.code)) {
		volume->receives += counts->tally.completed;
		volume->received_bytes += counts->tally.received;
	} else {
		volume->transmits += counts->tally.count;
		volume->transmitted_bytes += counts->tally.bytes;
	}
	volume->eagain += counts->eagain;
	volume->errors += counts->errors;
}

static void add_latencies(struct job *job, const struct record *record, size_t process)
{
	struct volume *volume = &job->traffic->volumes[process];
	struct histogram *histogram = memset(&job->traffic->scratch, 0, sizeof(*histogram));

	RECORD_EACH (record_octave, block, record->header, BLOCK_OCTAVE)
		if (block->metric == METRIC_COMPLETION && is_own_transfer(block->category) &&
		    job_admits(job, process, block->category))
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

	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS)
		if (is_own_transfer(counts->category))
			add_counts(&all, counts);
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
	struct traffic *traffic = job->traffic;
	struct volume *volume = PUSH(traffic->volumes, traffic->count);

	if (!job_shows(job, &job->processes[process]))
		return;
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS)
		if (is_own_transfer(counts->category) && job_admits(job, process, counts->category))
			add_counts(volume, counts);
	add_latencies(job, record, process);
	add_to_timeline(job, record);
}

static void free_traffic(struct job *job)
{
	for (size_t i = 0; i < job->traffic->count; i++)
		free(job->traffic->volumes[i].buckets);
	free(job->traffic->volumes);
}

const struct part traffic_part = {
	.size = sizeof(struct traffic),
	.merge = merge,
	.free = free_traffic,
};
