/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_ADDRESS_BOOK_H
#define SRC_RECORD_ADDRESS_BOOK_H

/*
 * An address book says who took part in a job, and which of them owns each address. A zeroed book
 * is empty.
 */

#include "src/base/map.h"
#include "src/record/address.h"
#include "src/record/format.h"

#define NO_RANK (-1)

struct member {
	int rank;
	bool rank_assigned; /* It had no rank, and follows the job's ranks in order of starting. */
	int pid;
	uint64_t started; /* The time is since 1970. */
	char host[sizeof(((struct record_header *)0)->host)];
};

struct address_book {
	struct member *members; /* The members are in the order of adding. */
	size_t count;
	int size; /* This is the largest size that a launcher gave. */
	struct map owners;
};

/* Reads a job directory into an empty book, less damaged records. Returns 0 or -errno. */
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
 * Returns whom a process on this host reaches at the address, or NULL if nobody claims it, or
 * several do.
 */
const struct member *address_book_find(const struct address_book *book, const char *host,
				       const struct address *address);

/* Does the same for an address as libfabric gives it, and returns a rank or NO_RANK. */
int address_book_rank_of(const struct address_book *book, const char *host, uint32_t addr_format,
			 const void *bytes, size_t len);

#endif
