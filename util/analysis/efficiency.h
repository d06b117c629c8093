/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_EFFICIENCY_H
#define UTIL_ANALYSIS_EFFICIENCY_H

/*
 * These are the efficiency metrics of POP (Performance Optimisation and Productivity), in which a
 * rank's useful time is its time outside MPI.
 */

#include "src/base/base.h"

/* Every member is 0 unless the MPI layer timed every rank that the filter admits. */
struct efficiency {
	uint64_t run_ns;
	double parallel; /* This is load_balance times communication. */
	double load_balance; /* This is the mean useful time over the longest. */
	double communication; /* This is the longest useful time over the run's. */
	size_t node_count;
	/* load_balance is between_nodes times within_nodes. */
	double between_nodes; /* This is the mean useful time over the highest mean of a node. */
	double within_nodes; /* This is that highest mean over the longest useful time. */

	bool has_network_bounds; /* The members below are known only for the whole job and run. */
	/* An infinitely fast network would save between network_min_ns and network_max_ns. */
	uint64_t network_min_ns;
	uint64_t network_max_ns;
	/* Large messages take longer than small ones, or than half of network_max_ns. */
	bool is_bandwidth_bound;
};

#endif
