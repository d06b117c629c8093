/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ADDRESS_BOOK_H
#define SRC_RECORD_ADDRESS_BOOK_H

/*
 * An address book lists a job's processes (its members), and which of them owns each fabric
 * address. A zeroed book is empty.
 */

#include "src/base/map.h"
#include "src/record/address.h"
#include "src/record/format.h"

#define NO_RANK (-1)

struct member {
	int rank;
	/* The launcher gave no rank, so it is numbered after the job's ranks, by start time. */
	bool rank_assigned;
	int pid;
	uint64_t started; /* The time is in nanoseconds since 1970. */
	char host[sizeof(((struct record_header *)0)->host)];
};

struct address_book {
	struct member *members; /* The members are in the order of adding. */
	size_t count;
	int size; /* This is the largest size that a launcher gave. */
	struct map owners;
};

/* Reads a job directory into an empty book, skipping damaged records. Returns 0 or -errno. */
int address_book_load(struct address_book *book, const char *dir);
void address_book_free(struct address_book *book);

/*
 * These are the steps of address_book_load(), for a caller that reads records itself. They return 0
 * or -ENOMEM.
 */
int address_book_add(struct address_book *book, const struct record_header *header);
/* A reader that has no records adds a member, and then each of its own addresses. */
int address_book_add_member(struct address_book *book, const struct member *member);
int address_book_add_address(struct address_book *book, const struct address *address);
int address_book_assign_ranks(struct address_book *book);

/*
 * Returns the member that a process on host reaches at the address, or NULL if no member claims the
 * address, or several do.
 */
const struct member *address_book_find(const struct address_book *book, const char *host,
				       const struct address *address);

/* Works like address_book_find() on a raw libfabric address. Returns a rank or NO_RANK. */
int address_book_rank_of(const struct address_book *book, const char *host, uint32_t addr_format,
			 const void *bytes, size_t len);

#endif
