/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/address_book.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/record/reader.h"
#include "src/text/text.h"

/* A value in book->owners is a member's index plus one, or CONTESTED if several claim the key. */
#define CONTESTED UINTPTR_MAX

/* The host is NULL for the key under which other hosts look the address up. */
static uint64_t key_of(uint64_t hash, const char *host)
{
	return host ? hash_u64(hash) ^ hash_bytes(host, strlen(host)) : hash;
}

static uint64_t any_interface(const struct address *address)
{
	return hash_u64(address->port);
}

static uintptr_t owner_of(const struct address_book *book, uint64_t hash, const char *host)
{
	return (uintptr_t)map_get(&book->owners, key_of(hash, host));
}

/*
 * Claims the address for the latest member. A rank and its forked child do not contest an address.
 */
static int claim(struct address_book *book, uint64_t hash, const char *host)
{
	uintptr_t rival = owner_of(book, hash, host);
	int rank = book->members[book->count - 1].rank;

	if (rival == book->count || rival == CONTESTED ||
	    (rival && rank != NO_RANK && book->members[rival - 1].rank == rank))
		return 0;
	return map_put(&book->owners, key_of(hash, host),
		       (void *)(rival ? CONTESTED : book->count));
}

int address_book_add_address(struct address_book *book, const struct address *address)
{
	uint64_t hash = address->reach == ADDRESS_WILDCARD ? any_interface(address) : address->hash;
	int error;

	if (address->reach == ADDRESS_UNKNOWN)
		return 0;
	error = claim(book, hash, book->members[book->count - 1].host);
	return error || address->reach == ADDRESS_LOCAL ? error : claim(book, hash, NULL);
}

int address_book_add_member(struct address_book *book, const struct member *member)
{
	if (!(book->count & (book->count - 1))) {
		struct member *members =
			reallocarray(book->members, 2 * book->count + 1, sizeof(*members));

		if (!members)
			return -ENOMEM;
		book->members = members;
	}
	book->members[book->count++] = *member;
	return 0;
}

int address_book_add(struct address_book *book, const struct record_header *header)
{
	struct member member = {
		.rank = header->rank < 0 ? NO_RANK : header->rank,
		.pid = header->pid,
		.started = header->started + header->wall_offset,
	};

	TEXT_COPY(member.host, header->host);
	if (address_book_add_member(book, &member))
		return -ENOMEM;
	if (header->rank >= 0 && header->size > book->size)
		book->size = header->size;
	RECORD_EACH (record_peer, name, header, BLOCK_NAME) {
		struct address address = address_parse(name->addr_format, name->address, name->len);

		if (!name->inner && address_book_add_address(book, &address))
			return -ENOMEM;
	}
	return 0;
}

static int oldest_first(const void *left, const void *right)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;

	return a->started != b->started ? (a->started > b->started ? 1 : -1) : (a > b) - (a < b);
}

int address_book_assign_ranks(struct address_book *book)
{
	struct member **rankless = calloc(book->count + 1, sizeof(struct member *));
	int last = book->size - 1;
	size_t count = 0;

	if (!rankless)
		return -ENOMEM;
	for (size_t i = 0; i < book->count; i++) {
		if (book->members[i].rank == NO_RANK)
			rankless[count++] = &book->members[i];
		else if (book->members[i].rank > last)
			last = book->members[i].rank;
	}
	qsort(rankless, count, sizeof(struct member *), oldest_first);
	for (size_t i = 0; i < count; i++) {
		last += last < INT_MAX;
		rankless[i]->rank = last;
		rankless[i]->rank_assigned = true;
	}
	free(rankless);
	return 0;
}

struct loading {
	struct address_book *book;
	int error;
};

static void load_file(const char *path, void *arg)
{
	struct loading *loading = arg;
	struct record record;

	if (loading->error || record_load(&record, path))
		return;
	loading->error = address_book_add(loading->book, record.header);
	record_free(&record);
}

int address_book_load(struct address_book *book, const char *dir)
{
	struct loading loading = { .book = book };
	int count = record_dir_each(dir, load_file, &loading);

	if (count < 0)
		return count;
	return loading.error ? loading.error : address_book_assign_ranks(book);
}

void address_book_free(struct address_book *book)
{
	free(book->members);
	map_free(&book->owners);
	*book = (struct address_book){ 0 };
}

const struct member *address_book_find(const struct address_book *book, const char *host,
				       const struct address *address)
{
	bool global = address->reach == ADDRESS_GLOBAL;
	uintptr_t owner;

	if (address->reach == ADDRESS_UNKNOWN)
		return NULL;
	owner = owner_of(book, address->hash, host);
	if (!owner && global)
		owner = owner_of(book, address->hash, NULL);
	/*
	 * Records do not list a host's interfaces, so a wildcard address is matched by its port
	 * alone.
	 */
	if (!owner && address->port)
		owner = owner_of(book, any_interface(address), global ? NULL : host);
	return owner && owner != CONTESTED ? &book->members[owner - 1] : NULL;
}

int address_book_rank_of(const struct address_book *book, const char *host, uint32_t addr_format,
			 const void *bytes, size_t len)
{
	struct address address = address_parse(addr_format, bytes, len);
	const struct member *member = address_book_find(book, host, &address);

	return member ? member->rank : NO_RANK;
}
