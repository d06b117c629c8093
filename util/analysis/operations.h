/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_OPERATIONS_H
#define UTIL_ANALYSIS_OPERATIONS_H

/*
 * What each process has begun and not finished: MPI's calls in progress, requests, locks and
 * epochs, and libfabric's transfers. Each is matched with what its peer has done.
 */

#include "util/analysis/messages.h"

enum operation_kind {
	OPERATION_SEND,
	OPERATION_RECEIVE,
	OPERATION_PROBE,
	OPERATION_COLLECTIVE,
	OPERATION_ONE_SIDED, /* a call on a window, which may need a lock of its target */
	OPERATION_LOCK, /* one that was taken and not released */
	OPERATION_ACCESS, /* the latest MPI_Win_start with the peer in its group */
	OPERATION_EXPOSURE, /* the same for MPI_Win_post */
	OPERATION_TRANSFER, /* in libfabric: RMA, a connection, or whatever is being refused */
	OPERATION_UNKNOWN, /* a request of which the record says too little */
};

enum match {
	MATCH_NONE, /* It cannot end until the peer's program acts. */
	MATCH_UNSURE, /* It may be unmatched, or be over already, as a small send is. */
	MATCH_FOUND, /* Both programs have done their part. */
};

struct operation {
	enum operation_kind kind;
	enum match match;
	size_t process;
	int peer; /* NO_RANK for any, none or unknown */
	struct envelope envelope; /* Every MPI operation has its communicator there. */
	uint64_t bytes; /* may be SIZE_UNKNOWN */
	uint64_t began; /* since 1970 */
	uint64_t number; /* of a collective or an epoch */
	enum mpi_call call;
	enum mpi_lock lock;
	int root; /* of a collective, as a rank in its communicator */
	int waiter; /* the thread that is waiting for it now, or 0 */
	bool is_inactive; /* a persistent request that is not started, or an epoch that is closed */
	uint64_t starts; /* of a persistent request */
	const struct stack *stack; /* that began it; may be NULL */
	const struct transfer *transfer; /* NULL in MPI */
	const struct message *message; /* that a receive matches, or NULL */
};

static inline bool is_same_collective(const struct operation *a, const struct operation *b)
{
	return a->kind == OPERATION_COLLECTIVE && b->kind == OPERATION_COLLECTIVE &&
	       a->envelope.comm == b->envelope.comm && a->number == b->number;
}

struct site_count {
	const struct stack *stack;
	uint64_t count;
};

struct process_operations {
	struct operation *list; /* the oldest first */
	size_t count;
	/* These compare ranks that run the same code. */
	struct site_count *waiting_sites; /* where it can wait for a message */
	size_t waiting_site_count;
	uint64_t message_sites; /* a hash of the set of lines that have sent or received */
	int64_t receive_surplus; /* how often it has passed those that receive, less those that send */
};

#define EACH_OPERATION(name, job, process)                                        \
	for (struct operation *name = (job)->processes[process].operations->list; \
	     name && name < (job)->processes[process].operations->list +          \
				     (job)->processes[process].operations->count; \
	     name++)

#endif
