/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_SAMPLE_DIFFERENCE_H
#define UTIL_ANALYSIS_SAMPLE_DIFFERENCE_H

/*
 * This compares two sampled profiles of the time outside MPI, such as a late rank's and its peers',
 * and finds the code in which the slower one spends its extra time. Samples taken only while the
 * peers wait would show the end of the late rank's iteration, which need not be the slow part.
 */

#include "util/model/job.h"

/* A sample of the slower profile has a positive time, and one of the other a negative time. */
struct signed_sample {
	const struct computing_sample *sample;
	double ns;
};

struct sample_difference {
	struct signed_sample *samples;
	size_t count;
};

struct explanation {
	enum cpu_state state;
	const struct frame *frame; /* The frame is NULL if no one function is known to differ. */
	/* The code runs between these two MPI calls, if they are known. */
	const struct stack *after;
	const struct stack *before;
	bool is_in_kernel; /* The computing is in system calls or page faults, which have no frame. */
	bool is_repeated; /* The slower profile runs that code about three times or more. */
	double share; /* The shares of a difference add up to 1. */
};

/* Returns at least one explanation, for the caller to free. */
struct explanation *sample_difference_explain(const struct job *job,
					      const struct sample_difference *difference,
					      size_t *count);
/* Returns whether a sample is in the explanation's state, and in its function if it has one. */
bool explanation_covers(const struct explanation *explanation,
			const struct computing_sample *sample);
/* Returns a number that is equal for the frames of one function. */
uint64_t function_key(const struct frame *frame);

#endif
