/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/wait_graph.h"

#include <stdlib.h>

#define EACH_ARC(arc, graph, node, direction)                             \
	for (size_t arc = (graph)->nodes[node].first_arc[direction]; arc; \
	     arc = (graph)->arcs[arc - 1].next[direction])

size_t wait_graph_add_node(struct wait_graph *graph, enum wait_rule rule, void *data)
{
	*PUSH(graph->nodes, graph->node_count) = (struct wait_node){ .rule = rule, .data = data };
	return graph->node_count - 1;
}

void wait_graph_add_arc(struct wait_graph *graph, size_t from, size_t to)
{
	size_t *outward = &graph->nodes[from].first_arc[FORWARD];
	size_t *inward = &graph->nodes[to].first_arc[BACKWARD];

	*PUSH(graph->arcs, graph->arc_count) =
		(struct wait_arc){ .end = { to, from }, .next = { *outward, *inward } };
	*outward = *inward = graph->arc_count;
}

void wait_graph_solve(struct wait_graph *graph)
{
	size_t *needed = must_calloc(graph->node_count, sizeof(*needed));
	struct node_list released = { 0 };

	for (size_t i = 0; i < graph->arc_count; i++)
		needed[graph->arcs[i].end[BACKWARD]]++;
	for (size_t node = 0; node < graph->node_count; node++) {
		if (graph->nodes[node].rule == WAITS_FOR_ANY)
			needed[node] = 1;
		graph->nodes[node].blocked = needed[node];
		if (!needed[node])
			*PUSH(released.nodes, released.count) = node;
	}
	for (size_t i = 0; i < released.count; i++) {
		EACH_ARC (arc, graph, released.nodes[i], BACKWARD) {
			size_t waiter = graph->arcs[arc - 1].end[BACKWARD];

			if (graph->nodes[waiter].blocked && !--needed[waiter]) {
				graph->nodes[waiter].blocked = false;
				*PUSH(released.nodes, released.count) = waiter;
			}
		}
	}
	free(released.nodes);
	free(needed);
}

static bool is_open(const struct wait_node *node)
{
	return node->blocked && !node->claimed;
}

void wait_graph_claim(struct wait_graph *graph, struct node_list *list, enum direction first,
		      enum direction last)
{
	for (size_t i = 0; i < list->count; i++)
		graph->nodes[list->nodes[i]].claimed = true;
	for (size_t i = 0; i < list->count; i++) {
		for (enum direction direction = first; direction <= last; direction++) {
			EACH_ARC (arc, graph, list->nodes[i], direction) {
				size_t next = graph->arcs[arc - 1].end[direction];

				if (!is_open(&graph->nodes[next]))
					continue;
				graph->nodes[next].claimed = true;
				*PUSH(list->nodes, list->count) = next;
			}
		}
	}
}

/* Goes through the list from its end, and keeps the nodes that wait for none that it has kept. */
static struct node_list drop_followers(const struct wait_graph *graph, struct node_list list)
{
	size_t size = graph->node_count * sizeof(*graph->nodes);
	struct wait_graph copy = *graph;
	struct node_list kept = { 0 };

	copy.nodes = memcpy(must_calloc(1, size), graph->nodes, size);
	for (size_t i = list.count; i--;) {
		struct node_list followers = { 0 };

		if (!is_open(&copy.nodes[list.nodes[i]]))
			continue;
		*PUSH(followers.nodes, followers.count) = *PUSH(kept.nodes, kept.count) =
			list.nodes[i];
		wait_graph_claim(&copy, &followers, BACKWARD, BACKWARD);
		free(followers.nodes);
	}
	free(copy.nodes);
	free(list.nodes);
	return kept;
}

/*
 * After one pass of drop_followers(), a node can wait only for nodes later in the list. So a second
 * pass keeps just one node of each component that waits for no other.
 */
struct node_list wait_graph_deadlocks(const struct wait_graph *graph)
{
	struct node_list all = { 0 };

	for (size_t node = graph->node_count; node--;)
		*PUSH(all.nodes, all.count) = node;
	return drop_followers(graph, drop_followers(graph, all));
}

void wait_graph_free(struct wait_graph *graph)
{
	for (size_t node = 0; node < graph->node_count; node++)
		free(graph->nodes[node].data);
	free(graph->nodes);
	free(graph->arcs);
}
