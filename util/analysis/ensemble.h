/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_ENSEMBLE_H
#define UTIL_ANALYSIS_ENSEMBLE_H

/*
 * This divides a job into members, which are groups of ranks that seldom communicate with each
 * other. Most jobs have one. A member's slack is how much longer its loops could take without
 * lengthening the run.
 */

#include "util/model/job.h"

struct ensemble {
	/* This disjoint-set forest has a node for each rank and each communicator. */
	struct map nodes;
};

/* Returns the slack of the process's member, which is 0 if it is unknown. */
double ensemble_slack(const struct job *job, const struct process *process);

#endif
