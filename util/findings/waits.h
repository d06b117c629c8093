/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_WAITS_H
#define UTIL_FINDINGS_WAITS_H

/*
 * A job's wait-for graph at one moment. Its first nodes are the processes, in the order of ranks.
 * One that waits leads through its threads to a node for each operation that they wait for, and
 * those lead to the ranks that can end them. Any other process is a free node.
 */

#include "util/findings/rank_status.h"
#include "util/findings/wait_graph.h"

struct wait {
	size_t process;
	const struct thread_state *thread;
	const struct operation *operation; /* NULL in MPI_Finalize, and with nothing outstanding */
	const struct operation *lock; /* another rank's, that is in its way */
	const struct site *site; /* the call that it is in; NULL if that is unknown */
	uint64_t ns;
	bool is_idle; /* It polls, and nothing shows that it expects anything. */
	bool is_final; /* The call blocks, and no other thread of the rank can go on. */
};

struct waits {
	const struct job *job;
	uint64_t moment;
	struct rank_status *statuses; /* these two are by process */
	size_t *nodes;
	struct wait_graph graph; /* The data of an operation's node is its struct wait. */
	/* Operations that no rank of the job is known to hold up wait for this free node. */
	size_t transport;
	size_t anyone;
	struct map shared; /* nodes that the members of a communicator have in common */
	struct map starters; /* the same for each start of a persistent collective */
};

void waits_build(struct waits *waits, const struct job *job, uint64_t moment);
void waits_free(struct waits *waits);
/* The node on which a communicator's mismatched collectives wait. It is free at first. */
size_t waits_mismatch_node(struct waits *waits, const struct communicator *comm);
/* NULL if the rank left no record. */
const struct rank_status *status_of_rank(const struct waits *waits, int rank);

bool is_long_copy(const struct operation *operation);
/* Whether libfabric has had all that it needs for this transfer for a second, and not ended it. */
bool is_stalled(const struct waits *waits, const struct operation *operation);
/* The stalled transfer that an operation is, or that lies beneath it on either side; else NULL. */
const struct operation *stalled_transfer_of(const struct waits *waits,
					    const struct operation *operation);

#endif
