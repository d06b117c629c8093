/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_SHARES_H
#define UTIL_MODEL_SHARES_H

/* The time profile added up: by process, by site, and for the job. */

#include "util/model/profile.h"

struct times {
	uint64_t ns[USE_COUNT];
	uint64_t whole; /* the sum of those */
	uint64_t cpu_wait; /* overlaps them */
	uint64_t samples;
	uint64_t communicating_samples;
};

struct rank_time {
	int rank;
	uint64_t ns;
};

/* Time in communication at one site, over the ranks that the filter admits. */
struct site_times {
	const struct site *site; /* NULL where no stack could be taken */
	struct times times;
	struct rank_time least;
	struct rank_time most;
	struct rank_time waited_for; /* the rank that was waited for longest; ns is 0 if none was */
};

struct shares {
	struct times *processes; /* of each one's counted thread */
	/* These are of the processes that the filter admits and that have samples. */
	struct times total;
	size_t process_count;
	struct site_times *sites; /* longest first */
	size_t site_count;
};

void times_add(struct times *times, const struct moment *moment);
uint64_t times_waiting(const struct times *times);

static inline uint64_t times_communicating(const struct times *times)
{
	return times->whole - times->ns[USE_OUTSIDE];
}

static inline double share_in(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static inline double samples_per_rank(const struct shares *shares)
{
	return share_in(shares->total.samples, shares->process_count);
}

/* Whether there are samples enough to show shares to people. */
static inline bool shares_are_telling(const struct shares *shares)
{
	return samples_per_rank(shares) >= 20;
}

/* Whether waits in collectives may have been counted as computing. */
static inline bool waits_may_be_unseen(const struct job *job)
{
	return job_mpi_traits(job) & MPI_COLLECTIVES_MAY_BYPASS && job_ranks_share_a_host(job);
}

/* Finds the site with the most time among some moments. Starts zeroed. */
struct site_tally {
	struct map sites;
	const struct site *top; /* NULL if no moment had one */
	uint64_t top_ns;
};

void site_tally_add(struct site_tally *tally, const struct moment *moment);
void site_tally_free(struct site_tally *tally);

/* The standard error of a share that was found with so many samples. */
double share_error(double share, double samples);

#endif
