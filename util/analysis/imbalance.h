/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_IMBALANCE_H
#define UTIL_ANALYSIS_IMBALANCE_H

/*
 * This finds the intervals (see intervals.h) in which some ranks spend longer outside MPI than the
 * typical rank, which is the median one unless most ranks are late. That extra time is an excess,
 * and it costs as much as the other ranks were seen to wait. A rank that is late because it waited
 * has no excess, so a chain of waits is charged to its start.
 */

#include "util/analysis/intervals.h"

struct late_rank {
	size_t place;
	double ns; /* The rank spends this much longer in the interval than the typical rank. */
};

struct excess {
	/* NULL stands for all the intervals that only some ranks pass, taken together. */
	const struct interval *interval;
	struct late_rank *ranks; /* The rank that is most late comes first. */
	size_t count;
	double ns; /* The run would be this much shorter without the excess. */
	double balancing; /* Spreading the work evenly would save this multiple of ns. */
	double typical_ns; /* This is the typical rank's total in the interval. */
	bool is_displaced; /* The others do much of the same work in another interval. */
	/* These are 0 unless the late rank changes from visit to visit. */
	double all_turns_ns; /* This is the sum of the excesses of the ranks that take turns. */
	double late_visit_ns; /* A visit that takes longer than this is a late one. */
};

struct imbalance {
	struct excess *excesses;
	size_t count;
	double run_ns;
	double path_ns; /* The run would take at least this long if no message took any time. */
};

struct imbalance imbalance_find(const struct job *job);
void imbalance_free(struct imbalance *imbalance);

#endif
