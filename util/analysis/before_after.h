/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_BEFORE_AFTER_H
#define UTIL_ANALYSIS_BEFORE_AFTER_H

/*
 * This compares the time for the same work before and after a drop in the rate of progress. The
 * extra time is how much longer that work takes after the drop.
 */

#include "util/analysis/rate_drop.h"
#include "util/analysis/sample_difference.h"

/* Anything that accounts for this much of the extra time is taken for its cause. */
#define MAIN_PART 0.5
#define MAX_LINKS_NAMED 3

enum host_fault { COMPUTES_LONGER, IS_BLOCKED, LACKS_CPU };

/* These are shares of a process's time in some periods. Each is NaN if it is unknown. */
struct usage {
	double outside;
	double blocked; /* The thread neither ran nor wanted to. */
	double running;
	double cpu_wait;
};

struct comparison {
	const struct job *job;
	struct rate_drop drop;
	double factor; /* The same work takes this many times as long as before. */
};

/* This is how much a process adds to the time of some work, as a share of the job's extra time. */
struct harm {
	double share;
	double outside; /* This part of share is time outside MPI, and may be negative. */
	enum host_fault fault;
	struct usage before, after;
};

/* This is the share of a rank's time in which it waited for messages from one rank to another. */
struct link_wait {
	int from, to;
	double before, after;
	double share; /* This is the link's part of the job's extra time. */
};

struct harm harm_of(const struct comparison *comparison, const struct process *process);
/* Finds the code that has most of the process's extra time. Returns false if none is known. */
bool find_slower_code(const struct comparison *comparison, const struct process *process,
		      struct explanation *code);
/*
 * Finds the links on which the waits grew. A sender that itself waits longer for a third rank only
 * passes the delay on. Returns how many there are, and stores the first few.
 */
size_t find_slowed_links(const struct comparison *comparison,
			 struct link_wait found[MAX_LINKS_NAMED]);
/* Returns the part of the extra time in which the mean rank waits for one that is outside MPI. */
double growth_of_late_waits(const struct comparison *comparison);

#endif
