/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_EXCESS_SAMPLES_H
#define UTIL_ANALYSIS_EXCESS_SAMPLES_H

/*
 * An excess is the extra time that late ranks spend outside MPI (imbalance.h). This compares their
 * samples with the other ranks', and groups the late ranks that have the same cause.
 */

#include "util/analysis/imbalance.h"
#include "util/analysis/sample_difference.h"

struct late_group {
	const struct late_rank *ranks; /* This points into the excess's array of ranks. */
	size_t count;
	struct explanation *explanations; /* The caller frees these. */
	size_t explanation_count;
};

/*
 * Returns the group of excess->ranks[first] and the later ranks with the same cause. Reorders
 * excess->ranks so that the group is contiguous.
 */
struct late_group late_group_at(const struct job *job, struct excess *excess, size_t first);

#endif
