/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/nodes.h"

#include <stdlib.h>

#include "util/views/tables.h"

#define NODES_SHOWN 8

static struct value as_part(const struct node_totals *node, uint64_t ns)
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
DEFINE_COLUMNS(node_columns, struct node_totals, NODE_COLUMNS);

static void add_process(struct node_totals *node, const struct job *job, size_t index)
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
	const struct node_totals *a = *(void *const *)left, *b = *(void *const *)right;

	return a->ranks[0] != b->ranks[0] ? a->ranks[0] - b->ranks[0] : strcmp(a->host, b->host);
}

struct node_list node_list_of(const struct job *job)
{
	struct map by_host = { 0 };
	struct node_list list;

	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			add_process(map_intern(&by_host, hash_text(job->processes[i].host),
					       sizeof(struct node_totals)),
				    job, i);
	list.nodes = (struct node_totals **)map_sorted(&by_host, &list.count, by_first_rank);
	map_free(&by_host);
	return list;
}

void node_list_free(struct node_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->nodes[i]->ranks);
		free(list->nodes[i]);
	}
	free(list->nodes);
}

static void add_nodes(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	struct node_list list = node_list_of(job);
	/* The text has nothing to add if there is one node, or one rank on each. */
	bool is_telling = list.count > 1 && list.count < job->process_count &&
			  (job->options.detail || shares_are_telling(job->shares));

	for (size_t i = 0; i < list.count && (!rows->for_text || is_telling); i++)
		rows_add(rows, list.nodes[i]);
	if (rows->for_text && list.count > NODES_SHOWN && !job->options.detail)
		rows_retitle(
			rows,
			"Nodes: those with the least communication, for which the others may wait");
	node_list_free(&list);
}

const struct table nodes_table = {
	.name = "nodes",
	.title = "Nodes",
	.columns = &node_columns,
	.rows = add_nodes,
	.most_rows = NODES_SHOWN,
	.order = "outside",
};
