/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/traffic.h"

#include <stdlib.h>

#include "util/model/job.h"

static void add_counts(struct traffic *traffic, const struct record_counts *counts)
{
	if (is_receive(counts->category.code)) {
		traffic->receives += counts->totals.completed;
		traffic->received_bytes += counts->totals.received;
	} else {
		traffic->transmits += counts->totals.count;
		traffic->transmitted_bytes += counts->totals.bytes;
	}
	traffic->eagain += counts->eagain;
	traffic->errors += counts->errors;
}

static void add_latencies(const struct job *job, const struct record *record,
			  struct process *process)
{
	struct traffic *traffic = &process->traffic;
	struct histogram histogram = { 0 };

	RECORD_EACH (record_octave, block, record->header, BLOCK_OCTAVE)
		if (block->metric == METRIC_COMPLETION && is_own_transfer(block->category) &&
		    job_admits_category(job, process, block->category))
			histogram_add_octave(&histogram, block->index, &block->octave);
	traffic->p50 = histogram_quantile(&histogram, 0.5);
	traffic->p99 = histogram_quantile(&histogram, 0.99);
	for (unsigned int i = 0; job->options.keep_latencies && i < HISTOGRAM_BUCKETS; i++)
		if (histogram.weights[i])
			*PUSH(traffic->buckets, traffic->bucket_count) =
				(struct bucket){ i, histogram.weights[i] };
}

static struct record_progress final_progress(const struct record *record)
{
	struct traffic all = { 0 };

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
	/* A live record is not copied at one instant, so a point may be above the final totals. */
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

static void read_series(const struct job *job, const struct record *record, struct traffic *traffic)
{
	size_t count;
	struct record_progress *points = read_progress(record, &count);
	struct series_point *transfers = must_calloc(count, sizeof(*transfers));
	struct series_point *bytes = must_calloc(count, sizeof(*bytes));

	for (size_t i = 0; i < count; i++) {
		transfers[i] = (struct series_point){ points[i].time,
						      points[i].transmits + points[i].receives };
		bytes[i] = (struct series_point){ points[i].time, points[i].transmitted_bytes };
	}
	traffic->transfers = series_from(job, transfers, count);
	traffic->bytes_sent = series_from(job, bytes, count);
	free(points);
}

static void read_traffic(const struct job *job, const struct record *record,
			 struct process *process)
{
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS)
		if (is_own_transfer(counts->category) &&
		    job_admits_category(job, process, counts->category))
			add_counts(&process->traffic, counts);
	add_latencies(job, record, process);
	read_series(job, record, &process->traffic);
}

static void free_traffic(struct process *process)
{
	free(process->traffic.buckets);
	series_free(&process->traffic.transfers);
	series_free(&process->traffic.bytes_sent);
}

const struct part traffic_part = { .read = read_traffic, .free_process = free_traffic };
