/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_MESSAGES_H
#define UTIL_ANALYSIS_MESSAGES_H

/* This finds the messages that were sent and not received, as far as their tags are known. */

#include "util/analysis/balance.h"

struct envelope {
	const struct communicator *comm; /* The communicator is NULL in libfabric. */
	int from; /* The sender is NO_RANK for any source, and where it is unknown. */
	int to;
	uint64_t tag;
	uint64_t ignore; /* A message whose tag is unknown has all of these bits set. */
	bool is_tagged;
	struct mpi_envelope decoded; /* This is what a libfabric tag means to the MPI above it. */
};

/* One of these represents all the messages that have its envelope. */
struct message {
	struct envelope envelope;
	uint64_t count;
	uint64_t unmatched; /* No open receive matches this many of them. */
	uint64_t bytes; /* The size is that of the latest, or SIZE_UNKNOWN. */
	const struct stack *stack; /* The stack that sent the latest is NULL if unknown. */
	/* This many open receives from any source match these too, and were given other messages. */
	uint64_t contested;
	const struct stack *wildcard; /* This posted the latest open one that matches. */
	bool is_pending; /* libfabric has not completed the send either. */
};

struct messages {
	struct message *list; /* The list is sorted by receiver, then by sender. */
	size_t count;
	struct message *latest_sends; /* MPI's latest sends are by sender, with the newest first. */
	size_t latest_send_count;
};

enum envelope_difference { OTHER_TAG = 1, OTHER_COMM = 2, OTHER_SOURCE = 4, OTHER_KIND = 8 };

/* Returns the messages from one rank to another, or from all ranks if from is NO_RANK. */
struct message *messages_between(const struct job *job, int from, int to, struct message **end);
/* The ranks and the tag are as a record has them, and so may be wildcards. */
struct envelope mpi_envelope_of(const struct communicator *comm, int from, int to, int32_t tag);
struct envelope envelope_of_transfer(const struct transfer *transfer, int rank);
/* Returns the reasons why a receive does not match a message to its rank, or 0 if it does. */
unsigned int envelope_differences(const struct envelope *receive, const struct envelope *message);

#endif
