/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_SHARES_H
#define UTIL_ANALYSIS_SHARES_H

/*
 * This analysis adds up the time profile by process, by site (a call and the line that makes it),
 * and for the job. util/model/profile.h defines counted and exact threads.
 */

#include "util/analysis/call_tree.h"
#include "util/model/job.h"

struct rank_time {
	int rank;
	uint64_t ns;
};

/* This is the time in communication along one call path, or in the calls that have no stack. */
struct path_times {
	const struct stack *stack;
	struct times times;
	/* These are 0 unless the MPI layer timed the path and the whole run is profiled. */
	struct call_totals calls;
	bool lacks_callers;
};

/* A caller is a function that leads to a site, with its part of the site's time and calls. */
struct caller {
	const struct frame *frame;
	uint64_t ns;
	struct call_totals calls;
};

/* This is the time in communication at one site, over the ranks that the filter admits. */
struct site_times {
	const struct site *site; /* The site is NULL where no stack could be taken. */
	struct times times;
	struct call_totals calls;
	bool has_calls;
	uint64_t callerless_ns; /* This time was on paths whose callers were not recorded. */
	size_t process_count; /* This many processes made the call. */
	struct rank_time least;
	struct rank_time most;
	/* This rank was waited for longest. Its ns is 0 if none was. */
	struct rank_time waited_for;
	struct caller *callers; /* The caller with the most time is first. */
	size_t caller_count;
};

struct shares {

	/* These are of the processes that the filter admits and that have a profile. */
	struct times total;
	size_t process_count;
	bool is_exact; /* The MPI layer timed all of them. */
	struct site_times *sites; /* The site with the most time is first. */
	size_t site_count;
	struct call_tree tree;
};

/* Calls visit for each path on which the thread communicated, from a time on; returns their sum. */
struct times thread_times(const struct job *job, const struct thread *thread, uint64_t from,
			  void (*visit)(const struct path_times *path, void *arg), void *arg);
/*
 * Works like thread_times() for all counted threads. Time in which several were in MPI counts once
 * in the sum.
 */
struct times process_times(const struct job *job, size_t process, uint64_t from,
			   void (*visit)(const struct path_times *path, void *arg), void *arg);

void times_add(struct times *sum, const struct times *times);
void call_totals_add(struct call_totals *sum, const struct call_totals *calls);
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

/* Returns whether there are enough samples to show shares in text. */
static inline bool shares_are_telling(const struct shares *shares)
{
	return shares->is_exact || samples_per_rank(shares) >= 20;
}

/*
 * A helper is a process that a rank started, and that is no rank itself. The job's shares leave it
 * out.
 */
static inline bool process_is_helper(const struct job *job, size_t process)
{
	return job->size > 0 && job->processes[process].rank_assigned;
}

/* Returns the length of the rank's whole profile, whatever window was asked for. */
static inline uint64_t run_time_of(const struct process *process)
{
	const struct thread *thread = process->profile.counted;

	return thread ? elapsed(thread->start, thread->end) : 0;
}

/* Returns whether the job's shares include the process, if it has a profile. */
static inline bool shares_include(const struct job *job, size_t process)
{
	return job_shows(job, &job->processes[process]) &&
	       (!process_is_helper(job, process) || job->options.filter.ranks.count);
}

/* Returns whether waits in collectives may have been counted as computing. */
static inline bool waits_may_be_unseen(const struct job *job)
{
	return !job->shares->is_exact && job_mpi_traits(job) & MPI_COLLECTIVES_MAY_BYPASS &&
	       job_ranks_share_a_host(job);
}

/* A ranking finds the site with the most time. It starts zeroed. */
struct site_ranking {
	struct map sites;
	const struct site *top; /* This is NULL if no time had a stack. */
	const struct stack *top_stack; /* This is one of that site's stacks. */
	uint64_t top_ns;
};

void site_ranking_add(struct site_ranking *ranking, const struct stack *stack, uint64_t ns);
void site_ranking_free(struct site_ranking *ranking);

/* Returns the standard error of a share that was estimated from this many samples. */
double share_error(double share, double samples);

#endif
