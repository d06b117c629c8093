/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/series.h"

#include <stdlib.h>

#include "util/model/job.h"

#define MOST_POINTS_OF_JOB (2 << 20)
#define LEAST_POINTS 16

void series_add(struct time_series *series, uint64_t time, uint64_t total)
{
	struct series_point *point = PUSH(series->points, series->count);

	*point = (struct series_point){ time, total };
	if (series->count > 1)
		*point = (struct series_point){ max_u64(time, point[-1].time),
						max_u64(total, point[-1].total) };
}

void series_close(struct time_series *series, const struct job *job)
{
	size_t count =
		min_u64(max_u64(MOST_POINTS_OF_JOB / job->book.count, LEAST_POINTS), series->count);
	struct series_point *kept = must_calloc(count, sizeof(*kept));

	for (size_t i = 0; i < count; i++)
		kept[i] = series->points[scaled(i, series->count - 1, count - 1)];
	free(series->points);
	*series = (struct time_series){ kept, count };
}

void series_free(struct time_series *series)
{
	free(series->points);
}

static uint64_t total_at(const struct time_series *series, uint64_t time)
{
	size_t low = 0, high = series->count;
	const struct series_point *next, *last;

	if (!series->count || time <= series->points[0].time)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (series->points[middle].time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	next = &series->points[low];
	last = next - 1;
	return low == series->count ?
		       last->total :
		       last->total + scaled(next->total - last->total, time - last->time,
					    next->time - last->time);
}

uint64_t series_between(const struct time_series *series, uint64_t from, uint64_t to)
{
	return elapsed(total_at(series, from), total_at(series, to));
}
