/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_CAUSES_H
#define UTIL_FINDINGS_CAUSES_H

/* Why a group of ranks waits. Each of these returns whether it has given a verdict. */

#include "util/findings/wait_graph.h"
#include "util/model/balance.h"

/* near_miss.c: a receive waits beside an unreceived message. */

/* One of the two has a tag or a communicator that the job does not otherwise use. */
bool explain_odd_envelope(struct graph *graph, const struct group *group);
bool explain_near_miss(struct graph *graph, const struct group *group);
/* " Rank 0 has sent it tag 41, ...", if the edge's receive waits beside a message; else "". */
struct phrase phrase_near_miss(struct graph *graph, const struct edge *edge);

/* undelivered.c: the programs agree, and messages do not arrive. */

bool explain_flood(struct graph *graph, const struct group *group);
bool explain_lost_message(struct graph *graph, const struct group *group);
bool explain_stuck_transfer(struct graph *graph, const struct group *group);

/* skipped.c: a rank has left something out. */

bool explain_broken_routine(struct graph *graph, const struct group *group);
bool explain_rank_left_behind(struct graph *graph, const struct group *group);
bool explain_odd_worker(struct graph *graph, const struct group *group);
bool explain_broken_ring(struct graph *graph, const struct group *group);

/* collectives.c */

bool explain_collective_mismatch(struct graph *graph, const struct group *group);

static inline bool is_users(const struct mpi_envelope *mpi)
{
	return mpi->known && !mpi->internal;
}

/* Whether a message with this tag from this rank would complete the receive. */
static inline bool would_match(const struct transfer *receive, int from, uint64_t tag)
{
	return is_receive(receive->code) && !receive->refused &&
	       (receive->peer.rank == from || receive->peer.rank == NO_RANK) &&
	       (!has_tag(receive) || !((tag ^ receive->tag) & ~receive->ignore));
}

#endif
