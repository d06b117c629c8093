/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_INTERVALS_H
#define UTIL_ANALYSIS_INTERVALS_H

/*
 * This lines up the ranks' intervals. Those that end on the same call path are the same code, and
 * if the ranks pass it equally often, their nth visits are the same step. No clocks are compared.
 */

#include "util/model/job.h"

/* These are one rank's totals. */
struct interval_time {
	uint32_t place; /* The place is the rank's in intervals.processes. */
	uint32_t site; /* A rank numbers its sites in the order of their first calls. */
	float outside_ns;
	float inside_ns;
};

/* This sums up all ranks' samples of one visit. */
struct step {
	uint32_t rank_count;
	uint32_t slowest; /* The rank at this place spent longest outside MPI. */
	double outside_sum_ns;
	double outside_max_ns;
	double inside_min_ns;
};

struct interval {
	const struct stack *end; /* The end is NULL in a phase, which phases.c describes. */
	size_t rank_count; /* This many ranks pass the interval. */
	double inside_sum_ns;
	struct interval_time *times; /* These omit ranks with almost no time here. */
	size_t time_count;
	uint64_t fewest_visits;
	uint64_t most_visits;
	struct step *steps; /* There are VISIT_SAMPLES steps, or none. */
	uint32_t level;
};

struct intervals {
	size_t *processes; /* These ranks take part. */
	struct interval_time *totals; /* The totals cover all the intervals of each. */
	size_t count;
	bool is_unfinished; /* Some rank is running, or was killed. */
	struct map by_end;
	struct map phases; /* This maps a rank's own interval to its phase. */
};

/* Returns whether every rank passes the interval. The others belong to a rank's own role. */
static inline bool interval_is_common(const struct intervals *intervals,
				      const struct interval *interval)
{
	return interval->rank_count == intervals->count;
}

static inline uint64_t phase_key(size_t place, const struct stack *end)
{
	return hash_u64((uintptr_t)end) + place;
}

void phases_add(struct intervals *intervals);
/* Returns the common interval that a rank's call belongs to, or NULL. */
const struct interval *common_interval_at(const struct intervals *intervals, size_t place,
					  const struct stack *end);

/* Returns how many visits each step that all ranks sampled represents, or 0 if there is none. */
double interval_step_weight(const struct job *job, const struct interval *interval);
/* Returns the total, over the visits, of the shortest time in MPI of any rank; 0 if unknown. */
double interval_shortest_stays(const struct job *job, const struct interval *interval);

#define STEP_EACH(name, job, interval)                                 \
	for (const struct step *name = (interval)->steps;              \
	     name && name < (interval)->steps + VISIT_SAMPLES; name++) \
		if (name->rank_count == (job)->intervals->count)

#endif
