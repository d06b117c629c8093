/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_NODES_H
#define UTIL_VIEWS_NODES_H

/* The table and the chart of nodes add up the ranks by the host that they ran on. */

#include "util/model/job.h"

struct node_totals {
	const char *host;
	int *ranks;
	size_t rank_count;
	struct times times;
	struct call_totals mpi;
	uint64_t fabric_bytes;
	uint64_t errors;
	uint64_t clocks; /* This is the sum of clock_of() over the ranks. */
};

/* The list has the ranks that the filter admits, and is in the order of each node's first rank. */
struct node_list {
	struct node_totals **nodes;
	size_t count;
};

struct node_list node_list_of(const struct job *job);
void node_list_free(struct node_list *list);

#endif
