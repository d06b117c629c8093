/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_OPERATIONS_H
#define UTIL_ANALYSIS_OPERATIONS_H

/*
 * An operation is what a process has begun and not finished: an MPI call in progress, a request, a
 * lock, an epoch or a libfabric transfer. Each is matched with what its peer has done.
 */

#include "util/analysis/messages.h"

enum operation_kind {
	OPERATION_UNKNOWN, /* The record says too little about the request. */
	OPERATION_SEND,
	OPERATION_RECEIVE,
	OPERATION_PROBE,
	OPERATION_COLLECTIVE,
	OPERATION_ONE_SIDED, /* A call on a window may need a lock of its target. */
	OPERATION_LOCK, /* The lock was taken and not released. */
	OPERATION_ACCESS, /* The latest MPI_Win_start with the peer in its group began the epoch. */
	OPERATION_EXPOSURE, /* The latest MPI_Win_post with the peer in its group began the epoch. */
	OPERATION_TRANSFER, /* libfabric's RMA, connections and refused posts need no match. */
};

enum match {
	MATCH_NONE, /* The operation cannot end until another rank's program acts. */
	MATCH_UNSURE, /* The operation may be unmatched, or already over, as a small send is. */
	MATCH_FOUND, /* All the programs have done their part. */
};

struct operation {
	enum operation_kind kind;
	enum match match;
	const struct process *process;
	int peer; /* The peer is NO_RANK for any, none or an unknown one. */
	/*
	 * The partner is the peer, the sender whose message a wildcard matches, or the remote leader
	 * that an MPI_Intercomm_create waits for.
	 */
	int partner;
	struct envelope envelope; /* Every MPI operation has its communicator in envelope.comm. */
	uint64_t bytes; /* The size may be SIZE_UNKNOWN. */
	uint64_t began;
	uint64_t number; /* Collectives and epochs are numbered. */
	uint64_t starts; /* A persistent request was started this often. */
	enum mpi_call call;
	enum mpi_lock lock;
	int root; /* The root is a rank in the collective's communicator. */
	int waiter; /* This thread waits for the operation now; 0 means none. */
	bool is_inactive; /* The request is not started, the epoch closed or the lock not granted. */
	const struct stack *stack; /* The stack that began the operation is NULL if unknown. */
	const struct transfer *transfer; /* The transfer is NULL in MPI. */
	const struct message *message; /* A receive may match this message. */
	/*
	 * These posted earlier wildcard receives that took, or can have taken, a message that this
	 * receive matches. One is still open, and from any source. Each may be NULL.
	 */
	const struct stack *open_wildcard, *any_source, *any_tag;
	/*
	 * This is another rank's conflicting lock, or its side of a persistent collective that it
	 * has started less often. It may be NULL.
	 */
	const struct operation *obstacle;
};

static inline bool awaits_message(const struct operation *operation)
{
	return operation->kind == OPERATION_RECEIVE || operation->kind == OPERATION_PROBE;
}

/* Returns whether the ranks disagree on this collective, or have been out of step since they did. */
bool is_mismatched(const struct operation *collective);

/* Working programs give receive counts that are too large, so this alone shows no fault. */
static inline bool has_wrong_counts(const struct operation *operation)
{
	return operation->kind == OPERATION_COLLECTIVE &&
	       counts_differ(operation->envelope.comm, operation->number);
}

#define EACH_OPERATION(name, process)                        \
	for (struct operation *name = (process)->operations; \
	     name && name < (process)->operations + (process)->operation_count; name++)

#endif
