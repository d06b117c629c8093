/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table has the job's efficiencies, and what a perfect network would save. */

#include "util/analysis/efficiency.h"

#include "util/analysis/shares.h"
#include "util/views/tables.h"

#define NETWORK(value) KNOWN_IF(row->has_network_bounds, value)
#define EFFICIENCY_COLUMNS(COLUMN)                                                  \
	COLUMN(parallel, "parallel", UNIT_SHARE, row->parallel)                     \
	COLUMN(load_balance, "load balance", UNIT_SHARE, row->load_balance)         \
	COLUMN(communication, "communication", UNIT_SHARE, row->communication)      \
	COLUMN(load_balance_between_nodes, NULL, UNIT_SHARE, row->between_nodes)    \
	COLUMN(load_balance_within_nodes, NULL, UNIT_SHARE, row->within_nodes)      \
	COLUMN(network_min_ns, NULL, UNIT_NS | TOTAL, NETWORK(row->network_min_ns)) \
	COLUMN(network_max_ns, NULL, UNIT_NS | TOTAL, NETWORK(row->network_max_ns)) \
	COLUMN(network_limit, NULL, UNIT_TEXT,                                      \
	       NETWORK(row->is_bandwidth_bound ? "bandwidth" : "latency"))
DEFINE_COLUMNS(efficiency_columns, struct efficiency, EFFICIENCY_COLUMNS);

static void add_efficiency(struct rows *rows, const void *report)
{
	if (job_of(report)->shares->is_exact)
		rows_add(rows, job_of(report)->efficiency);
}

const struct table efficiency_table = {
	.name = "efficiency",
	.columns = &efficiency_columns,
	.rows = add_efficiency,
	.layout = LAYOUT_OBJECT,
	.metrics = METRICS(METRIC("parallel_efficiency_ratio", "parallel",
				  "The mean time outside MPI over the run's."),
			   METRIC("load_balance_ratio", "load_balance",
				  "The mean time outside MPI over the longest."),
			   METRIC("communication_efficiency_ratio", "communication",
				  "The longest time outside MPI over the run's.")),
};
