/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ROSTER_H
#define SRC_RECORD_ROSTER_H

/* Who took part in a job, and which of them owns each address. A zeroed roster is empty. */

#include "src/map.h"
#include "src/record/address.h"
#include "src/record/format.h"

#define NO_RANK (-1)

struct member {
	int rank;
	bool rank_assigned; /* it had none, and follows the job's ranks in order of starting */
	int pid;
	uint64_t started; /* since 1970 */
	char host[sizeof(((struct record_header *)0)->host)];
};

struct roster {
	struct member *members; /* in the order in which they were added */
	size_t count;
	int size; /* the largest that a launcher gave */
	struct map owners;
};

/* Reads a job directory into an empty roster, less damaged records. Returns 0 or -errno. */
int roster_load(struct roster *roster, const char *dir);
void roster_free(struct roster *roster);

/* The steps of roster_load(), for a caller that reads records itself. They return 0 or -ENOMEM. */
int roster_add(struct roster *roster, const struct record_header *header);
/* For a reader that has no records: a member, and then each of its own addresses. */
int roster_add_member(struct roster *roster, const struct member *member);
int roster_add_address(struct roster *roster, const struct address *address);
int roster_assign_ranks(struct roster *roster);

/* Whom a process on this host reaches at the address. NULL if nobody claims it, or several do. */
const struct member *roster_find(const struct roster *roster, const char *host,
				 const struct address *address);

/* The same for an address as libfabric gives it. Returns a rank or NO_RANK. */
int roster_rank_of(const struct roster *roster, const char *host, uint32_t addr_format,
		   const void *bytes, size_t len);

#endif
