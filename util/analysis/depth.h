/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_DEPTH_H
#define UTIL_ANALYSIS_DEPTH_H

/*
 * This analysis finds the most messages that lay unreceived at each rank at one time. It gives a
 * lower bound: what senders had sent by one sample, less what the receiver had taken by its next.
 */

#include "util/model/job.h"

struct peak {
	int rank;
	int sender; /* This rank had sent the most of the unreceived messages. */
	uint64_t count;
	uint64_t time; /* The time is since 1970. */
};

struct depth {
	struct peak *peaks; /* The peaks are sorted by rank. A rank may have none. */
	size_t peak_count;
	struct depth_sample *samples; /* The samples are kept only until the job is loaded. */
	size_t sample_count;
};

#endif
