/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Ranks often exchange messages from different lines, as in "if (rank % 2) send, else receive", and
 * so have intervals (see intervals.h) that not all ranks pass. If each rank has equally many long
 * ones, and passes them as often, they are matched in the order of their first calls. Each matched
 * set is a phase, and is added as an interval that all ranks pass.
 */

#include <stdlib.h>

#include "util/analysis/intervals.h"

#define MIN_LONG_SHARE 0.01
#define MAX_VISITS_RATIO 1.05

struct own_interval {
	const struct interval *interval;
	struct interval_time time;
	bool is_long;
	size_t phase; /* A short interval belongs to the long one before it. */
};

static int in_program_order(const void *left, const void *right)
{
	const struct own_interval *a = left, *b = right;

	return a->time.place != b->time.place ? compare_u64(a->time.place, b->time.place) :
						compare_u64(a->time.site, b->time.site);
}

static struct own_interval *own_intervals(const struct intervals *intervals, size_t *count)
{
	struct own_interval *list = NULL;
	const struct interval *interval;

	for (size_t at = 0; (interval = map_next(&intervals->by_end, &at));) {
		for (size_t i = 0;
		     i < interval->time_count && !interval_is_common(intervals, interval); i++) {
			struct interval_time time = interval->times[i];
			struct interval_time total = intervals->totals[time.place];

			*PUSH(list, *count) = (struct own_interval){
				interval, time,
				.is_long = time.outside_ns >=
					   MIN_LONG_SHARE * (total.outside_ns + total.inside_ns)
			};
		}
	}
	if (list)
		qsort(list, *count, sizeof(*list), in_program_order);
	return list;
}

static bool are_as_frequent(uint64_t a, uint64_t b)
{
	return (double)max_u64(a, b) <= MAX_VISITS_RATIO * (double)min_u64(a, b);
}

/* Numbers the phases. Returns how many each rank has, or 0 if the ranks do not match. */
static size_t number_phases(struct own_interval *list, size_t count, size_t rank_count)
{
	uint64_t *visits = NULL;
	size_t phase_count = 0, matching_ranks = 0;

	for (size_t first = 0, end = 0; first < count; first = end) {
		size_t seen = 0;
		bool matches = true;

		for (; end < count && list[end].time.place == list[first].time.place; end++) {
			uint64_t own = list[end].interval->most_visits;

			if (list[end].is_long && !first)
				*PUSH(visits, phase_count) = own;
			if (list[end].is_long)
				matches &= seen < phase_count && are_as_frequent(visits[seen], own);
			seen += list[end].is_long;
			list[end].phase = seen ? seen - 1 : 0;
		}
		matching_ranks += matches && seen == phase_count;
	}
	free(visits);
	return matching_ranks == rank_count ? phase_count : 0;
}

static void add_to_phase(struct intervals *intervals, const struct own_interval *own)
{
	/* by_end is keyed by the addresses of stacks, which a phase's number never equals. */
	struct interval *phase = map_intern(&intervals->by_end, own->phase, sizeof(*phase));
	struct interval_time *time;

	if (!phase->time_count || phase->times[phase->time_count - 1].place != own->time.place)
		PUSH(phase->times, phase->time_count)->place = own->time.place;
	time = &phase->times[phase->time_count - 1];
	time->outside_ns += own->time.outside_ns;
	time->inside_ns += own->time.inside_ns;
	phase->inside_sum_ns += own->time.inside_ns;
	phase->rank_count = phase->time_count;
	must_put(&intervals->phases, phase_key(own->time.place, own->interval->end), phase);
}

void phases_add(struct intervals *intervals)
{
	size_t count = 0;
	struct own_interval *list = own_intervals(intervals, &count);

	if (number_phases(list, count, intervals->count) > 1)
		for (size_t i = 0; i < count; i++)
			add_to_phase(intervals, &list[i]);
	free(list);
}
