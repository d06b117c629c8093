/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_CLOCKS_H
#define UTIL_ANALYSIS_CLOCKS_H

/*
 * This measures clock skew between hosts, from the times at which the ranks leave a synchronising
 * collective. They all leave it at about the same moment.
 */

#include "src/record/mpi.h"

struct clocks {
	struct collective_exits {
		uint64_t number;
		uint64_t first; /* The earliest and the latest exit are timed since 1970. */
		uint64_t last;
		size_t count;
	} exits[MPI_LATEST_COLLECTIVES];
	size_t rank_count;

	uint64_t skew_ns; /* The clocks differ by at most about this much. It is 0 on one host. */
	bool are_checked; /* The job has one host, or the skew was measured. */
	bool disagree; /* The skew is too large to compare what ranks do during a wait. */
};

#endif
