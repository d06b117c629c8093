/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_EFFICIENCY_H
#define UTIL_ANALYSIS_EFFICIENCY_H

/* The efficiencies of the POP centre, for which a rank's time outside MPI is useful. */

#include "src/base/base.h"

/* All is 0 unless the MPI layer timed every rank that the filter admits. */
struct efficiency {
	uint64_t run_ns;
	double parallel; /* This is the product of the next two. */
	double load_balance; /* This is the mean useful time over the longest. */
	double communication; /* This is the longest useful time over the run's. */
	size_t node_count;
	/* The load balance is the product of these two. */
	double between_nodes; /* This is the mean useful time over the highest mean of a node. */
	double within_nodes; /* This is that highest mean over the longest useful time. */

	bool has_network_bounds; /* They need the whole job and the whole run. */
	uint64_t network_min_ns; /* A network that took no time would save between these two. */
	uint64_t network_max_ns;
	bool is_bandwidth_bound; /* Large messages take more of that time than small ones. */
};

#endif
