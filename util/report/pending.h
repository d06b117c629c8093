/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_PENDING_H
#define UTIL_REPORT_PENDING_H

/* What each process has outstanding, what it did last, and who waits for whom. */

#include "util/report/mpi_tags.h"
#include "util/report/phrases.h"

/* Transfers that differ in nothing but their buffers are one of these. */
struct transfer {
	unsigned int code;
	enum fiscope_flight_state state;
	bool refused; /* not posted at all: the provider keeps answering -FI_EAGAIN */
	bool multi_receive;
	bool probe;
	uint64_t count;
	uint64_t len; /* of one that is refused, the limit of its size class */
	uint64_t tag;
	uint64_t ignore;
	uint64_t age; /* of the oldest */
	struct peer peer;
	struct mpi_envelope mpi;
};

struct backlog {
	struct transfer *outstanding; /* oldest first */
	size_t outstanding_count;
	struct transfer *latest; /* finished ones, oldest first */
	size_t latest_count;
	bool has_failures;
	bool has_polled;
	bool blocked; /* in a wait or a blocking read */
	uint64_t since_poll;
	uint64_t since_post;
	uint64_t untracked;
};

struct verdict {
	const char *id; /* of its finding; NULL if it is no cause for alarm */
	char *text;
	int *ranks; /* the cycle in order, or the one rank that is waited on */
	size_t rank_count;
	size_t waiting; /* other ranks that wait on those, directly or not */
};

struct pending {
	struct backlog *backlogs; /* one for each process */
	size_t count;
	struct verdict *verdicts;
	size_t verdict_count;
};

static inline bool has_tag(const struct transfer *transfer)
{
	return fiscope_op_traits(transfer->code) & FISCOPE_TAGGED && !transfer->refused;
}

/* Buffers that are kept posted for whatever may come. */
static inline bool is_pool(const struct transfer *transfer)
{
	return is_receive(transfer->code) && !*transfer->peer.address.text &&
	       !transfer->mpi.known && !transfer->refused &&
	       (transfer->multi_receive || transfer->count > 1);
}

bool transfer_is_shown(const struct job *job, const struct process *process,
		       const struct transfer *transfer);
/* Of those that are shown, less the refused. Sets *oldest to the age of the oldest outside pools. */
uint64_t outstanding_of(const struct job *job, size_t process, uint64_t *oldest);
uint64_t outstanding_in_job(const struct job *job, uint64_t *oldest);
struct phrase phrase_envelope(const struct mpi_envelope *envelope); /* "tag 7 on MPI_COMM_WORLD" */
void json_transfer(struct json *json, int rank, const struct transfer *transfer);

/* waits.c: fills in the verdicts, and adds the findings among them. */
void waits_judge(struct job *job);

#endif
