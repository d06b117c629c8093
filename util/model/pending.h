/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PENDING_H
#define UTIL_MODEL_PENDING_H

/* This finds the libfabric transfers that each process has outstanding, and its latest ones. */

#include "util/model/mpi_tags.h"

/*
 * This represents transfers that differ only in their buffers. It may also be a probe that keeps
 * finding nothing, or an fi_connect() that has had no answer. A process's transfers make up its
 * struct backlog.
 */
struct transfer {
	unsigned int code;
	enum transfer_state state;
	bool refused; /* The provider keeps returning -FI_EAGAIN, so nothing is posted. */
	bool multi_receive;
	bool probe;
	/* The transfer reports only to a counter, which seems not to have counted it yet. */
	bool owed;
	bool answered; /* Some transfer with this peer has succeeded. */
	uint64_t count;
	uint64_t len; /* For a refused transfer, this is the limit of its size class. */
	uint64_t tag;
	uint64_t ignore;
	uint64_t age; /* The age and the order are those of the oldest transfer. */
	uint64_t order;
	struct peer peer;
	struct mpi_envelope mpi;
};

#define HISTORY_KEPT 192

/* This summarises a send or receive. A finished receive has the tag that arrived, if known. */
struct history_entry {
	uint64_t tag;
	uint64_t len;
	int peer; /* The peer is a rank, or NO_RANK. */
	uint8_t code;
	uint8_t state; /* This is an enum transfer_state. */
};

struct backlog {
	struct transfer *outstanding; /* All four lists have the oldest first. */
	size_t outstanding_count;
	struct transfer *failed;
	size_t failed_count;
	struct transfer *latest; /* These are the last few finished transfers. */
	size_t latest_count;
	struct history_entry *history; /* This longer list includes pending transfers. */
	size_t history_count;

	const struct tag_layout *layout;
	bool has_failures;
	bool has_polled;
	bool blocked; /* The process is in a wait or a blocking read. */
	bool watches_counter; /* The process reads or waits for a counter. */
	bool has_silent_receives;
	uint64_t owed; /* The counters have yet to count this many transfers. */
	uint64_t since_poll;
	uint64_t untracked;
	/* These times are in nanoseconds since 1970. */
	uint64_t last_post;
	uint64_t first_error; /* This is 0 if no completion reported an error. */
};

static inline bool has_tag(const struct transfer *transfer)
{
	return fiscope_op_traits(transfer->code) & FISCOPE_TAGGED && !transfer->refused;
}

/* A pool is a set of buffers kept posted for any message. Receives for one exact tag are waits. */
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

/*
 * Returns the process's backlog with its history filled, which in a large job rereads the record.
 */
const struct backlog *backlog_with_history(const struct job *job, const struct process *process);
bool transfer_is_shown(const struct job *job, const struct process *process,
		       const struct transfer *transfer);
/*
 * Counts the posted transfers that pass transfer_is_shown(). Sets *oldest to the greatest age of
 * any that is not a pool.
 */
uint64_t outstanding_of(const struct job *job, size_t process, uint64_t *oldest);
uint64_t outstanding_in_job(const struct job *job, uint64_t *oldest);

#endif
