/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_RATE_DROP_H
#define UTIL_ANALYSIS_RATE_DROP_H

/*
 * This finds when a process began to take longer for the same work. The work is its MPI calls, and
 * only periods that make calls of the same sizes from the same call sites are compared.
 */

#include "util/model/activity.h"
#include "util/model/progress.h"

/* These are the periods on one side of the drop that are typical of it, with their totals. */
struct rate_sample {
	struct spans periods; /* Times count from the end of MPI_Init. */
	double ns;
	double calls;
	double nominal_ns; /* This is the calls' time at their best rate; see struct record_mark. */
};

struct rate_drop {
	uint64_t time;
	uint64_t lost_ns; /* The work since then would have taken this much less at the old rate. */
	bool continues; /* The process was still doing the same work when last recorded. */
	struct rate_sample before, after;
};

/* Returns whether there is a lasting drop. If there is, call rate_drop_free(). */
bool rate_drop_find(struct rate_drop *drop, const struct progress *progress);
void rate_drop_free(struct rate_drop *drop);

static inline double ns_per_call(const struct rate_sample *sample)
{
	return sample->ns / sample->calls;
}

#endif
