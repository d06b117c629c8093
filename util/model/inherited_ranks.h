/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_INHERITED_RANKS_H
#define UTIL_MODEL_INHERITED_RANKS_H

/*
 * A helper is a process that a rank starts. It inherits the launcher's environment variables, and
 * so claims that rank too.
 */

#include "src/record/address_book.h"
#include "src/record/reader.h"

/* These facts of a record decide whether its process really is the rank that it claims to be. */
struct rank_claim {
	uint64_t ended; /* The process ended or was last seen at this time, since 1970. */
	bool runs_mpi;
	bool has_peers; /* The process has peers other than itself. */
	bool is_forked;
	bool job_is_guessed; /* The job's name was made from the parent's pid. */
	char job[sizeof(((struct record_header *)0)->job)];
};

struct rank_claim rank_claim_of(const struct record *record);

/*
 * claims has an entry for each member of the book. A helper's rank becomes NO_RANK, and its claim
 * takes the job name of the real rank.
 */
void drop_inherited_ranks(struct address_book *book, struct rank_claim *claims);

#endif
