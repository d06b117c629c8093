/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Compares the wait-for graph with its definition, on seeded random graphs. */

#include <stdio.h>
#include <stdlib.h>

#include "util/findings/wait_graph.h"

#define MAX_NODES 12
#define SEEDS 20000

#define CHECK(condition)                                                                       \
	do {                                                                                   \
		if (!(condition)) {                                                            \
			fprintf(stderr, "seed %u, line %d: %s\n", seed, __LINE__, #condition); \
			exit(EXIT_FAILURE);                                                    \
		}                                                                              \
	} while (0)

/* Sets of nodes are masks. */
struct reference {
	unsigned int count;
	unsigned int arcs[MAX_NODES];
	unsigned int any;
	unsigned int blocked;
	unsigned int reach[MAX_NODES]; /* through blocked nodes, itself included */
};

static unsigned int seed, dice;

static unsigned int roll(unsigned int sides)
{
	return (unsigned int)rand_r(&dice) / 16 % sides;
}

static void draw(struct wait_graph *graph, struct reference *reference)
{
	unsigned int count = reference->count = 1 + roll(MAX_NODES);

	for (unsigned int node = 0; node < count; node++) {
		bool any = !roll(3);

		reference->any |= (unsigned int)any << node;
		wait_graph_add_node(graph, any ? WAITS_FOR_ANY : WAITS_FOR_ALL, NULL);
	}
	for (unsigned int arcs = roll(3 * count); arcs; arcs--) {
		unsigned int from = roll(count), to = roll(count);

		reference->arcs[from] |= 1U << to;
		wait_graph_add_arc(graph, from, to);
	}
}

static void solve_by_repetition(struct reference *reference)
{
	unsigned int count = reference->count, *reach = reference->reach;

	reference->blocked = (1U << count) - 1;
	for (unsigned int turn = 0; turn < count * count; turn++) {
		unsigned int node = turn % count, arcs = reference->arcs[node];

		if (reference->any >> node & 1 ? arcs & ~reference->blocked :
						 !(arcs & reference->blocked))
			reference->blocked &= ~(1U << node);
	}
	for (unsigned int node = 0; node < count; node++)
		reach[node] = (1U << node | reference->arcs[node]) & reference->blocked;
	for (unsigned int via = 0; via < count; via++)
		for (unsigned int node = 0; node < count; node++)
			reach[node] |= reach[node] >> via & 1 ? reach[via] : 0;
}

static unsigned int followers_of(const struct reference *reference, size_t target)
{
	unsigned int followers = 0;

	for (unsigned int node = 0; node < reference->count; node++)
		followers |= (reference->reach[node] >> target & 1) << node;
	return followers & reference->blocked;
}

/* A node is in a deadlock if all that it waits for waits for it in turn. */
static unsigned int lowest_of_deadlocks(const struct reference *reference)
{
	unsigned int lowest = 0;

	for (unsigned int node = 0; node < reference->count; node++) {
		unsigned int reach = reference->reach[node];

		if (reference->blocked >> node & 1 && !(reach & ~followers_of(reference, node)))
			lowest |= reach & -reach;
	}
	return lowest;
}

static unsigned int mask_of(const struct node_list *list)
{
	unsigned int mask = 0;

	for (size_t i = 0; i < list->count; i++) {
		CHECK(!(mask >> list->nodes[i] & 1));
		mask |= 1U << list->nodes[i];
	}
	return mask;
}

/* Returns the number of deadlocks. */
static size_t compare(struct wait_graph *graph, const struct reference *reference)
{
	unsigned int claimed = 0;
	struct node_list deadlocks;

	wait_graph_solve(graph);
	for (unsigned int node = 0; node < reference->count; node++)
		CHECK(graph->nodes[node].blocked == (reference->blocked >> node & 1));
	deadlocks = wait_graph_deadlocks(graph);
	CHECK(mask_of(&deadlocks) == lowest_of_deadlocks(reference));
	for (size_t i = 0; i < deadlocks.count; i++) {
		size_t start = deadlocks.nodes[i];
		struct node_list group = { 0 };

		*PUSH(group.nodes, group.count) = start;
		wait_graph_claim(graph, &group, FORWARD, FORWARD);
		CHECK(mask_of(&group) == reference->reach[start]);
		wait_graph_claim(graph, &group, BACKWARD, BACKWARD);
		CHECK(mask_of(&group) == (followers_of(reference, start) & ~claimed));
		claimed |= mask_of(&group);
		free(group.nodes);
	}
	CHECK(claimed == reference->blocked);
	free(deadlocks.nodes);
	return deadlocks.count;
}

int main(void)
{
	unsigned int graphs_with[3] = { 0 };

	for (seed = 0; seed < SEEDS; seed++) {
		struct reference reference = { 0 };
		struct wait_graph graph = { 0 };

		dice = seed;
		draw(&graph, &reference);
		solve_by_repetition(&reference);
		graphs_with[min_u64(compare(&graph, &reference), 2)]++;
		wait_graph_free(&graph);
	}
	printf("%u %u %u\n", graphs_with[0], graphs_with[1], graphs_with[2]);
	return 0;
}
