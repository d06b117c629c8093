/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PENDING_H
#define UTIL_MODEL_PENDING_H

/* What each process has outstanding, and what it did last. */

#include "util/model/mpi_tags.h"

/*
 * Transfers that differ in nothing but their buffers are one of these. So is a probe that keeps
 * finding nothing, and an fi_connect() that has had no answer.
 */
struct transfer {
	unsigned int code;
	enum transfer_state state;
	bool refused; /* not posted at all: the provider keeps answering -FI_EAGAIN */
	bool multi_receive;
	bool probe;
	bool owed; /* it completes on a counter, and is taken to be among those not yet counted */
	bool answered; /* some transfer with this peer has got through */
	uint64_t count;
	uint64_t len; /* of one that is refused, the limit of its size class */
	uint64_t tag;
	uint64_t ignore;
	uint64_t age; /* of the oldest */
	uint64_t order; /* among the process's transfers, of the oldest */
	struct peer peer;
	struct mpi_envelope mpi;
};

#define HISTORY_KEPT 192

/* A send or a receive, in brief. A finished receive has the tag that arrived, where known. */
struct posting {
	uint64_t tag;
	uint64_t len;
	int peer; /* a rank, or NO_RANK */
	uint8_t code;
	uint8_t state; /* enum transfer_state */
	struct mpi_envelope mpi;
};

struct backlog {
	struct transfer *outstanding; /* oldest first, like the next three */
	size_t outstanding_count;
	struct transfer *failed;
	size_t failed_count;
	struct transfer *latest; /* a few finished ones */
	size_t latest_count;
	struct posting *history; /* more of them, and the pending ones among those */
	size_t history_count;

	const struct tag_layout *layout;
	bool has_failures;
	bool has_polled;
	bool blocked; /* in a wait or a blocking read */
	bool watches_counter; /* it reads or waits for one */
	bool has_silent_receives;
	uint64_t owed; /* transfers that its counters have yet to count */
	uint64_t since_poll;
	uint64_t untracked;
	/* Since 1970. */
	uint64_t last_post;
	uint64_t first_error; /* in a completion; 0 if there was none */
};

static inline bool has_tag(const struct transfer *transfer)
{
	return fiscope_op_traits(transfer->code) & FISCOPE_TAGGED && !transfer->refused;
}

/* Buffers that are kept posted for whatever may come. Those for one exact tag are waits. */
static inline bool is_pool(const struct transfer *transfer)
{
	return is_receive(transfer->code) && !*transfer->peer.address.text &&
	       !transfer->mpi.known && !transfer->refused && !transfer->probe &&
	       (transfer->multi_receive ||
		(transfer->count > 1 && (!has_tag(transfer) || transfer->ignore)));
}

static inline bool is_send(unsigned int code)
{
	return fiscope_op_traits(code) & FISCOPE_SEND;
}

/* Returns the process's backlog. A large job reads the history only now, and keeps it. */
const struct backlog *backlog_with_history(const struct job *job, const struct process *process);
bool transfer_is_shown(const struct job *job, const struct process *process,
		       const struct transfer *transfer);
/* Of those that are shown, less the refused. Sets *oldest to the age of the oldest outside pools. */
uint64_t outstanding_of(const struct job *job, size_t process, uint64_t *oldest);
uint64_t outstanding_in_job(const struct job *job, uint64_t *oldest);

#endif
