/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_MESSAGES_H
#define UTIL_ANALYSIS_MESSAGES_H

/* The messages that were sent and have not been received, MPI's and libfabric's. */

#include "util/analysis/communicators.h"
#include "util/model/pending.h"

struct envelope {
	const struct communicator *comm; /* NULL in libfabric */
	int from; /* NO_RANK for any source, and where it is unknown */
	int to;
	uint64_t tag;
	uint64_t ignore; /* A message whose tag is unknown has all of these bits set. */
	bool is_tagged;
	struct mpi_envelope decoded; /* what a libfabric tag means to the MPI above it */
};

/* Those that have one envelope. */
struct message {
	struct envelope envelope;
	uint64_t count;
	uint64_t unmatched; /* by an open receive */
	uint64_t bytes; /* of the latest; may be SIZE_UNKNOWN */
	const struct stack *stack; /* that sent it; may be NULL */
	bool is_pending; /* libfabric has not completed the send either. */
};

struct messages {
	struct message *list; /* by receiver, then sender */
	size_t count;
	struct map delivered; /* the communicators, and their tags, on which MPI has received */
	struct flow *flows; /* These two are kept until the job is loaded. */
	size_t flow_count;
	struct map latest_sends;
};

/* The messages from one rank to another, or from all ranks if from is NO_RANK. */
struct message *messages_between(const struct job *job, int from, int to, struct message **end);

/* Whether a rank is known to have received on the communicator with the tag, which may be TAG_ANY. */
bool was_ever_received(const struct job *job, const struct communicator *comm, int32_t tag);

struct envelope envelope_of_transfer(const struct transfer *transfer, int rank);

enum envelope_difference {
	OTHER_TAG = 1,
	OTHER_COMMUNICATOR = 2,
	OTHER_SOURCE = 4,
	OTHER_KIND = 8
};

/* Why a receive does not match a message to its rank; 0 if it does. */
unsigned int envelope_differences(const struct envelope *receive, const struct envelope *message);

#endif
