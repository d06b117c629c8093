/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table adds up the ranks by the node that they ran on. */

#include <stdlib.h>

#include "util/views/tables.h"

#define NODES_SHOWN 8

struct node {
	const char *host;
	int *ranks;
	size_t rank_count;
	struct times times;
	struct call_totals mpi;
	uint64_t fabric_bytes;
	uint64_t errors;
	uint64_t clocks;
};

static struct value as_part(const struct node *node, uint64_t ns)
{
	return as_share(ns, node->times.whole);
}

#define NODE_COLUMNS(COLUMN)                                                                      \
	COLUMN(host, "node", UNIT_TEXT | KEY | ELIDED, row->host)                                 \
	COLUMN(ranks, "ranks", UNIT_TEXT | ELIDED, as_ranks(row->ranks, row->rank_count))         \
	COLUMN(profiled_ns, NULL, UNIT_NS | TOTAL, KNOWN_IF(row->times.whole, row->times.whole))  \
	COLUMN(outside, NULL, UNIT_SHARE | EXTRA, as_part(row, row->times.ns[USE_OUTSIDE]))       \
	COLUMN(communicating, "communicating", UNIT_SHARE | OPTIONAL,                             \
	       as_part(row, times_communicating(&row->times)))                                    \
	COLUMN(cpu_wait, "kept from a CPU", UNIT_SHARE | OPTIONAL,                                \
	       as_part(row, row->times.cpu_wait))                                                 \
	COLUMN(mpi_sent_bytes, "MPI sent", UNIT_BYTES | TOTAL | DASH | OPTIONAL,                  \
	       row->mpi.sent_bytes)                                                               \
	COLUMN(fabric_sent_bytes, "libfabric sent", UNIT_BYTES | TOTAL | DASH | OPTIONAL | MINOR, \
	       row->fabric_bytes)                                                                 \
	COLUMN(errors, "errors", UNIT_COUNT | TOTAL | DASH | OPTIONAL, row->errors)               \
	COLUMN(clock_ns, NULL, UNIT_NS | CLOCK | EXTRA, row->clocks / row->rank_count)
DEFINE_COLUMNS(node_columns, struct node, NODE_COLUMNS);

static void add_process(struct node *node, const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];
	struct call_totals mpi = mpi_totals_of(process);

	node->host = process->host;
	*PUSH(node->ranks, node->rank_count) = process->rank;
	if (shares_are_telling(job->shares) && !process_is_helper(job, index))
		times_add(&node->times, &process->times);
	call_totals_add(&node->mpi, &mpi);
	node->fabric_bytes += process->traffic.transmitted_bytes;
	node->errors += process->traffic.errors;
	node->clocks += clock_of(job, process);
}

static int by_first_rank(const void *left, const void *right)
{
	const struct node *a = *(void *const *)left, *b = *(void *const *)right;

	return a->ranks[0] != b->ranks[0] ? a->ranks[0] - b->ranks[0] : strcmp(a->host, b->host);
}

static void add_nodes(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	struct map by_host = { 0 };
	struct node **nodes;
	size_t count;
	bool is_telling;

	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			add_process(map_intern(&by_host, hash_text(job->processes[i].host),
					       sizeof(struct node)),
				    job, i);
	nodes = (struct node **)map_sorted(&by_host, &count, by_first_rank);
	/* The text has nothing to add if there is one node, or one rank on each. */
	is_telling = count > 1 && count < job->process_count &&
		     (job->options.detail || shares_are_telling(job->shares));
	for (size_t i = 0; i < count; i++) {
		if (!rows->for_text || is_telling)
			rows_add(rows, nodes[i]);
		free(nodes[i]->ranks);
	}
	if (rows->for_text && count > NODES_SHOWN && !job->options.detail)
		rows_retitle(
			rows,
			"Nodes: those with the least communication, for which the others may wait");
	free(nodes);
	map_free_values(&by_host);
}

const struct table nodes_table = {
	.name = "nodes",
	.title = "Nodes",
	.columns = &node_columns,
	.rows = add_nodes,
	.most_rows = NODES_SHOWN,
	.order = "outside",
};
