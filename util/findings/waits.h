/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_WAITS_H
#define UTIL_FINDINGS_WAITS_H

/*
 * This is a job's wait-for graph (see wait_graph.h) at one moment. Its first nodes are the job's
 * processes. A waiting process leads through its threads to a node for each operation that they
 * wait for, and those lead to the ranks that can end them. Any other process is a free node, which
 * waits for nothing.
 */

#include "util/findings/rank_status.h"
#include "util/findings/wait_graph.h"

struct wait {
	const struct rank_status *status;
	const struct thread_state *thread;
	const struct operation *operation; /* Its kind is unknown in MPI_Finalize and idle polls. */
	const struct stack *stack; /* The thread is in this call now. It is NULL if unknown. */
	uint64_t ns;
	bool is_idle; /* The thread polls, and nothing shows that it expects anything. */
	bool is_final; /* Only another rank can end the call, and no other thread can go on. */
};

struct waits {
	const struct job *job;
	uint64_t moment;
	const struct deaths
		*deaths; /* This is NULL unless the moment is that of the first death. */
	struct rank_status *statuses; /* Each process has a status. */
	struct wait_graph graph; /* The data of an operation's node is its struct wait. */
	size_t transport; /* An operation that no known rank holds up waits for this free node. */
	size_t anyone;
	struct map comm_nodes;
};

/* The operations on one communicator share these nodes, so that arcs grow only with its size. */
struct comm_nodes {
	size_t mismatch; /* Mismatched collectives wait for this node, which is free at first. */
	/* A collective that all have entered waits here for them to drive progress. */
	size_t inside;
	size_t chains; /* Node chains + 2n + rule waits for the first n + 1 members by that rule. */
};

/* The caller has set the job, the moment and the deaths. */
void waits_build(struct waits *waits);
void waits_free(struct waits *waits);
const struct comm_nodes *nodes_of_comm(struct waits *waits, const struct communicator *comm);

bool is_long_copy(const struct operation *operation);
/* Returns whether libfabric has had all that a transfer needs for a second, and has not ended it. */
bool is_stalled(const struct waits *waits, const struct operation *operation);
/* Returns the stalled transfer that an operation is, or has beneath it on either side, or NULL. */
const struct operation *stalled_transfer_of(const struct waits *waits, const struct operation *own);

#endif
