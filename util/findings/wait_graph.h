/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_WAIT_GRAPH_H
#define UTIL_FINDINGS_WAIT_GRAPH_H

/* Who waited for whom at one moment. A node's index is that of its process. */

#include "util/findings/findings.h"
#include "util/findings/standing.h"

struct edge {
	size_t from;
	size_t to;
	const struct transfer
		*transfer; /* NULL if from waits for anyone, and to alone is missing */
	const struct edge *next_inward;
};

struct node {
	struct standing standing;
	const struct transfer **waits; /* what holds it up, oldest first */
	size_t wait_count;
	const struct edge *outward;
	size_t outward_count;
	const struct edge *inward;
	bool waits_for_anyone;
	bool explained; /* a verdict covers it */
	size_t mark; /* for whichever search is running */
};

struct graph {
	const struct job *job;
	struct findings *findings;
	struct deaths deaths;
	uint64_t moment;
	struct node *nodes;
	struct edge *edges;
	size_t edge_count;
	size_t marks; /* handed out so far */
	size_t alarms; /* verdicts that are findings, or would be if there were fewer */
	struct map tag_uses; /* filled by whoever first needs it */
};

/* The ranks that one verdict is about: those at its core, and then those that wait on them. */
struct group {
	size_t *members;
	size_t count;
	size_t core_count;
};

void graph_build(struct graph *graph);
void graph_free(struct graph *graph);

/* Both mark nodes as explained, and skip those that already are. */
void group_add(struct graph *graph, struct group *group, size_t node);
void group_add_followers(struct graph *graph, struct group *group);

static inline int rank_at(const struct graph *graph, size_t node)
{
	return graph->job->processes[node].rank;
}

static inline const struct backlog *backlog_at(const struct graph *graph, size_t node)
{
	return &graph->job->pending->backlogs[node];
}

/* NULL if the rank left no record. */
const struct node *node_of_rank(const struct graph *graph, int rank);
/* What it waits for within a collective, or NULL. */
const struct transfer *collective_wait(const struct node *node);

/* "rank 0's fi_trecv from rank 1 (tag 7 on MPI_COMM_WORLD) has waited for 2 s, in MPI_Recv at.." */
struct phrase phrase_wait(const struct graph *graph, size_t node, const struct transfer *transfer);
struct phrase phrase_inside(const struct graph *graph,
			    size_t node); /* " in MPI_Recv at..", or "" */
/* The members from first on: "ranks 0-2, 5", or "all other ranks". */
struct phrase phrase_members(const struct graph *graph, const struct group *group, size_t first);
/* " This holds up ranks 2-3.", of the members but the two ranks; or "". */
struct phrase phrase_held_up(const struct graph *graph, const struct group *group, int first,
			     int second);

/* id is NULL if there is no cause for alarm. Give the verdict ranks, and then conclude it. */
struct verdict *verdict_add(struct graph *graph, const char *id, const char *evidence, ...)
	PRINTF(3, 4);
void verdict_add_rank(struct verdict *verdict, int rank);
void verdict_conclude(struct graph *graph, struct verdict *verdict, const struct group *group,
		      const char *advice, ...) PRINTF(4, 5);

#endif
