/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_BALANCE_H
#define UTIL_ANALYSIS_BALANCE_H

/* This analysis compares the counts of sent and received messages, in MPI and in libfabric. */

#include "util/analysis/communicators.h"

/* Each kind of message is received in its own way, so it is counted apart. MPI's are tagged. */
enum message_kind { MESSAGE_TAGGED, MESSAGE_UNTAGGED, MESSAGE_WRITE_WITH_DATA, MESSAGE_KINDS };

/* An account adds up what one rank sent to another, and what the other received. */
struct account {
	const struct process *process; /* This is the sender, if the account has any sends. */
	const struct communicator *comm; /* The communicator is NULL in libfabric. */
	int from; /* The sender is NO_RANK for libfabric's receives from any source. */
	int to;
	int32_t tag; /* MPI counts a pair's first few tags apart, and the rest as TAG_OTHERS. */
	int32_t last_tag; /* The members last_* describe MPI's latest send. */
	uint64_t last_bytes;
	const struct stack *last_stack;
	uint64_t sent, received;
	/* bytes and tag_sum are the sums over the sends, less those over the receives. */
	uint64_t bytes, tag_sum;
	bool sums_are_void; /* Errors or probes have made the sums wrong. */
	enum message_kind kind;
};

/*
 * A shortfall is an account with unreceived messages, or a sum of accounts that a wildcard makes it
 * impossible to tell apart.
 */
struct shortfall {
	struct account total;
	uint64_t count;
	const struct account *parts; /* total is the sum of some of these accounts. */
	size_t part_count;
};

struct balance {
	struct account *accounts;
	size_t account_count;
	/* While a large job's records are read, checksums replace the accounts to save memory. */
	struct checksums *checksums;
	struct shortfall *shortfalls; /* The shortfalls are sorted by receiver. */
	size_t shortfall_count;
	struct map received_tags;
	bool lacks_tag_sums; /* Some record is of format 1, which has no sums of tags. */
};

/*
 * Returns how many MPI messages from one rank to another are unreceived, or if none is, how many
 * libfabric messages are.
 */
uint64_t unreceived_between(const struct job *job, int from, int to);
/* Returns whether any rank has received on the communicator with the tag, which may be TAG_ANY. */
bool was_ever_received(const struct job *job, const struct communicator *comm, int32_t tag);

#endif
