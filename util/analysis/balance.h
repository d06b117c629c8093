/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_BALANCE_H
#define UTIL_ANALYSIS_BALANCE_H

/*
 * Messages that were sent and have not been received. A receiver is left out while it is still
 * receiving, since records are read at different times, and if its receives cannot all be counted.
 */

#include "util/model/job.h"

/* Each kind is received in its own way, and so has its own balance. */
enum message_kind { MESSAGE_TAGGED, MESSAGE_UNTAGGED, MESSAGE_WRITE_WITH_DATA, MESSAGE_KINDS };

#define TAGS_NAMED 8

/* Unreceived messages with one tag. */
struct unreceived_tag {
	int from; /* NO_RANK if unknown */
	uint64_t tag;
	uint64_t count;
	bool pending; /* the send has not completed either */
	struct mpi_envelope mpi;
};

struct shortfall {
	int from; /* NO_RANK if receives from any source hide it */
	int to;
	enum message_kind kind;
	uint64_t count;
	uint64_t bytes;
	bool bytes_are_known;
	struct unreceived_tag *tags; /* those whose tag could be worked out, the newest first */
	size_t tag_count;
};

/* What one rank sent to another, and the other took from it by name. */
struct account {
	int from; /* NO_RANK for receives from any source */
	int to;
	enum message_kind kind;
	bool sums_are_void; /* errors or probes have spoilt them */
	uint64_t sent;
	uint64_t received;
	uint64_t bytes; /* sent less received, like the next */
	uint64_t tag_sum;
};

struct balance {
	struct account *accounts; /* by receiver, kind and sender */
	size_t account_count;
	struct shortfall *shortfalls; /* by receiver */
	size_t shortfall_count;
	bool *is_uncertain; /* for each process */
	size_t process_count;
	bool lacks_tag_sums; /* some record is of format 1 */
};

/* The first of one receiver's, and their number. */
const struct shortfall *shortfalls_of(const struct balance *balance, int to, size_t *count);

#endif
