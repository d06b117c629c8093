/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_WAIT_GRAPH_H
#define UTIL_FINDINGS_WAIT_GRAPH_H

/*
 * This is a wait-for graph with AND and OR nodes, which knows nothing of ranks or calls. A node is
 * released when all, or any, of the nodes that it waits for are, and is blocked if that never
 * happens. So an AND node with no arc is free, and an OR node with no arc is blocked for good.
 * No function recurses, and each takes time in proportion to the nodes and arcs.
 */

#include "util/command/memory.h"

enum wait_rule { WAITS_FOR_ALL, WAITS_FOR_ANY };
enum direction { FORWARD, BACKWARD };

struct wait_node {
	enum wait_rule rule;
	bool blocked; /* wait_graph_solve() sets this. */
	/* A cause of the hang has been found for the node (see wait_graph_claim()). */
	bool claimed;
	void *data; /* The graph frees this. */
	size_t first_arc[2]; /* These head the arc lists by direction, as an index plus 1, or 0. */
};

struct wait_arc {
	size_t end[2]; /* end[FORWARD] is the awaited node, and end[BACKWARD] the waiting one. */
	size_t next[2];
};

/* A zeroed graph is empty. */
struct wait_graph {
	struct wait_node *nodes;
	size_t node_count;
	struct wait_arc *arcs;
	size_t arc_count;
};

struct node_list {
	size_t *nodes;
	size_t count;
};

size_t wait_graph_add_node(struct wait_graph *graph, enum wait_rule rule, void *data);
void wait_graph_add_arc(struct wait_graph *graph, size_t from, size_t to);
void wait_graph_solve(struct wait_graph *graph);
/*
 * A deadlock is a strongly connected component of blocked, unclaimed nodes from which no arc leads
 * to another. Returns the lowest node of each, in falling order. The caller frees the list.
 */
struct node_list wait_graph_deadlocks(const struct wait_graph *graph);
/*
 * Claims the list's nodes, and appends, nearest first, the blocked and unclaimed ones that can be
 * reached from them along the directions from first to last.
 */
void wait_graph_claim(struct wait_graph *graph, struct node_list *list, enum direction first,
		      enum direction last);
void wait_graph_free(struct wait_graph *graph);

#endif
