/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_DELAYS_H
#define UTIL_ANALYSIS_DELAYS_H

/* The causes of waiting in MPI. A delay is time that some ranks spend and the others wait for. */

#include "util/analysis/sample_difference.h"

struct delay {
	const struct process **processes; /* The first is the latest. */
	size_t count;
	struct explanation code;
	/* The others wait here most. It is NULL if that is unknown. */
	const struct stack *waits_in;
	uint64_t ns; /* The run would be so much shorter without the delay. */
	/* If the late rank changes, this is the sum over those ranks; else 0. */
	uint64_t balancing_ns; /* Spreading its work over all ranks would save this much. */
	uint64_t all_turns_ns;
};

struct delays {
	bool are_known; /* The MPI layer recorded the intervals of two ranks or more. */
	struct delay *list; /* The longest comes first. */
	size_t count;
	uint64_t run_ns;
	uint64_t computing_path_ns; /* The run would take so long if MPI's calls took no time. */
};

/* Returns the frame that locates the delay: the function's, or else that of an adjacent MPI call. */
const struct frame *delay_frame(const struct delay *delay);

#endif
