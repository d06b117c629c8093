/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_IMBALANCE_H
#define UTIL_ANALYSIS_IMBALANCE_H

/*
 * Finds the intervals in which ranks spend longer outside MPI than the median rank, and charges each
 * excess with as much as the others were seen to wait. A rank that is late because it waited has no
 * excess, so a chain of waits is charged to its start.
 */

#include "util/analysis/intervals.h"

/* An excess is listed for each rank that takes turns at being late, unless there are more. */
#define MAX_RANKS_IN_TURN 8

struct excess {
	const struct interval *interval; /* NULL represents all those that are not common. */
	size_t *places; /* These ranks are late, and the first is the latest. */
	size_t count;
	double ns; /* The run would be this much shorter without the excess. */
	double outside_ns; /* This is the first rank's total in the interval. */
	double typical_ns; /* This is the median rank's. */
	/* These are 0 unless the late rank changes from visit to visit. */
	double all_turns_ns; /* This is the sum of the interval's excesses. */
	double late_visit_ns; /* A visit that takes longer than this is a late one. */
};

struct imbalance {
	struct excess *excesses;
	size_t count;
	double run_ns;
	double typical_ns; /* This is the sum of the median rank's time outside MPI in each interval. */
};

struct imbalance imbalance_find(const struct job *job);
void imbalance_free(struct imbalance *imbalance);

#endif
