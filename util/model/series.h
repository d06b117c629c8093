/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_SERIES_H
#define UTIL_MODEL_SERIES_H

/*
 * A series is a running total over time, such as the bytes that a process has sent. A zeroed one is
 * empty.
 */

#include "util/model/part.h"

struct time_series {
	struct series_point {
		uint64_t time; /* The time is since 1970. */
		uint64_t total;
	} * points;
	size_t count;
};

/*
 * Makes a series of the points, and frees them. It keeps fewer points in a larger job. Neither time
 * nor total ever falls, so a value below the one before it is raised.
 */
struct time_series series_from(const struct job *job, struct series_point *points, size_t count);
void series_free(struct time_series *series);

/*
 * Returns by how much the total rose between two times. It rises evenly from one point to the next.
 */
uint64_t series_between(const struct time_series *series, uint64_t from, uint64_t to);

static inline uint64_t series_total(const struct time_series *series)
{
	return series->count ? series->points[series->count - 1].total : 0;
}

#endif
