/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_DELAYS_H
#define UTIL_ANALYSIS_DELAYS_H

/*
 * This finds the causes of waiting in MPI. A delay is time that some ranks spend and the others
 * wait for.
 */

#include "util/analysis/sample_difference.h"

struct delay {
	const struct process **processes; /* These ranks are late, and the first is the most so. */
	size_t count;
	struct explanation code;
	/* The other ranks wait most in this call, which is NULL if unknown. */
	const struct stack *waits_in;
	uint64_t ns; /* The run would be so much shorter without the delay. */
	uint64_t balancing_ns; /* Spreading the extra work over all ranks would save this much. */
	/*
	 * If different ranks are late in different iterations, all_turns_ns is the sum of their
	 * delays. Otherwise it is 0.
	 */
	uint64_t all_turns_ns;
	bool is_serialized; /* No rank has an excess, but they work one after another. */
};

struct delays {
	bool are_known; /* Two or more ranks recorded their time between MPI calls. */
	struct delay *list; /* The longest comes first. */
	size_t count;
	uint64_t run_ns;
	uint64_t computing_path_ns; /* The run would take so long if MPI's calls took no time. */
};

static inline bool delay_is_repeated(const struct delay *delay)
{
	return delay->code.is_repeated || delay->all_turns_ns;
}

/* Returns the frame that locates the delay: the function's, or else that of an adjacent MPI call. */
const struct frame *delay_frame(const struct delay *delay);

#endif
