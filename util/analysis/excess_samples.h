/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_EXCESS_SAMPLES_H
#define UTIL_ANALYSIS_EXCESS_SAMPLES_H

/* Chooses the samples to compare for an excess, and groups its ranks by what they show. */

#include "util/analysis/imbalance.h"
#include "util/analysis/sample_difference.h"

struct late_group {
	const struct late_rank *ranks; /* These are a part of the excess's. */
	size_t count;
	struct explanation *explanations; /* The caller frees these. */
	size_t explanation_count;
};

/* Returns the excess's rank at an index, with those after it that are like it, which it moves up. */
struct late_group late_group_at(const struct job *job, struct excess *excess, size_t first);

#endif
