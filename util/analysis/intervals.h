/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_INTERVALS_H
#define UTIL_ANALYSIS_INTERVALS_H

/*
 * This lines up the ranks' intervals. An interval runs from the end of one MPI call that can wait
 * for another rank to the end of the next (src/record/computing.h), and a visit is one pass through
 * it. Intervals that end on the same call path are the same code, and if the ranks pass it equally
 * often, their nth visits are the same step. No clocks are compared.
 */

#include "util/model/job.h"

/* These are one rank's total times outside and inside MPI. */
struct interval_time {
	uint32_t place; /* A rank's place is its index in intervals.processes. */
	/*
	 * This is the id of the call site that ends the interval. Ids rise in the order of first
	 * calls.
	 */
	uint32_t site;
	float outside_ns;
	float inside_ns;
};

/* A step sums up one sampled visit over the ranks of a struct team. */
struct step {
	uint32_t rank_count;
	uint32_t slowest; /* The rank at this place spent longest outside MPI. */
	double outside_sum_ns;
	double outside_squares;
	double outside_max_ns;
	double outside_second_ns;
	double inside_min_ns;
};

/* A team is the ranks that pass an interval equally often. */
struct team {
	size_t rank_count;
	uint64_t visits;
	double outside_sum_ns; /* The sums, maximum and minimum are over the ranks' totals. */
	double outside_max_ns;
	double inside_sum_ns;
	double inside_min_ns;
	struct step *steps; /* There are VISIT_SAMPLES steps, or none. */
	uint32_t level;
};

struct interval {
	const struct stack *end; /* The end is NULL in a phase, which phases.c describes. */
	size_t rank_count; /* This many ranks pass the interval. */
	double inside_sum_ns;
	struct interval_time
		*times; /* These are sorted by place, and omit ranks with almost no time here. */
	size_t time_count;
	size_t latest_place; /* This rank was the last to be added. */
	uint64_t most_visits;
	uint64_t
		comm_size; /* A collective that ends the interval has this many ranks; else it is 0. */
	struct team *teams;
	size_t team_count;
};

struct intervals {
	size_t *processes; /* These ranks take part. */
	struct interval_time *totals; /* Each rank has a total over all its intervals. */
	size_t count;
	bool is_unfinished; /* Some rank is running, or was killed. */
	struct map by_end;
	struct map phases; /* This maps a phase_key() to its phase; see phases.c. */
};

/* An independent access to a file is an interval of its own, all of which counts as outside MPI. */
static inline bool interval_is_file_access(const struct interval *interval)
{
	return interval->end && mpi_calls[interval->end->mpi_call].kind == MPI_KIND_FILE_ACCESS;
}

/*
 * Returns whether all ranks are compared in the interval. The intervals that are not common make up
 * the role of the ranks that pass them, such as a master's or a worker's.
 */
static inline bool interval_is_common(const struct intervals *intervals,
				      const struct interval *interval)
{
	return interval->rank_count == intervals->count || interval_is_file_access(interval);
}

/* Returns whether the interval ends in a call that no rank leaves before all have entered. */
static inline bool interval_waits_for_all(const struct intervals *intervals,
					  const struct interval *interval)
{
	return interval->comm_size >= intervals->count &&
	       mpi_calls[interval->end->mpi_call].traits & CALL_SYNCHRONISES;
}

static inline const struct process *intervals_process(const struct job *job, size_t place)
{
	return &job->processes[job->intervals->processes[place]];
}

static inline uint64_t phase_key(size_t place, const struct stack *end)
{
	return hash_u64((uintptr_t)end) + place;
}

void phases_add(struct intervals *intervals);
/* Returns the common interval that a rank's call belongs to, or NULL. */
const struct interval *common_interval_at(const struct intervals *intervals, size_t place,
					  const struct stack *end);

/*
 * Returns whether the interval ends in a call whose last rank to enter waits for nobody. In other
 * calls, every rank may have to wait.
 */
bool interval_is_symmetric(const struct interval *interval);

/* Returns how many visits one step represents, or 0 if no step has samples from the whole team. */
double team_step_weight(const struct team *team);
/* Returns the total, over the visits, of the shortest time in MPI of any rank; 0 if unknown. */
double team_shortest_stays(const struct team *team);

#define TEAM_EACH(name, interval)                         \
	for (const struct team *name = (interval)->teams; \
	     name && name < (interval)->teams + (interval)->team_count; name++)

#define STEP_EACH(name, team)                                      \
	for (const struct step *name = (team)->steps;              \
	     name && name < (team)->steps + VISIT_SAMPLES; name++) \
		if (name->rank_count == (team)->rank_count)

#endif
