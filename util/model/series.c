/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/series.h"

#include <stdlib.h>

#include "util/model/job.h"

#define MAX_POINTS_OF_JOB (1 << 19)
#define MIN_POINTS 8

struct time_series series_from(const struct job *job, struct series_point *points, size_t count)
{
	size_t kept = min_u64(max_u64(MAX_POINTS_OF_JOB / job->book.count, MIN_POINTS), count);
	struct time_series series = { must_calloc(kept, sizeof(*points)), kept };

	for (size_t i = 1; i < count; i++)
		points[i] = (struct series_point){ max_u64(points[i].time, points[i - 1].time),
						   max_u64(points[i].total, points[i - 1].total) };
	for (size_t i = 0; i < kept; i++)
		series.points[i] = points[i ? i * (count - 1) / (kept - 1) : 0];
	free(points);
	return series;
}

void series_free(struct time_series *series)
{
	free(series->points);
}

static uint64_t time_of(const void *point)
{
	return ((const struct series_point *)point)->time;
}

static uint64_t total_at(const struct time_series *series, uint64_t time)
{
	const struct series_point *next, *last;

	if (!series->count || time <= series->points[0].time)
		return 0;
	if (time >= series->points[series->count - 1].time)
		return series_total(series);
	next = &series->points[LOWER_BOUND(series->points, series->count, time_of, time + 1)];
	last = next - 1;
	return last->total +
	       scaled(next->total - last->total, time - last->time, next->time - last->time);
}

uint64_t series_between(const struct time_series *series, uint64_t from, uint64_t to)
{
	return elapsed(total_at(series, from), total_at(series, to));
}
