/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/roster.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/record/reader.h"
#include "src/text.h"

/* An owner is a member's index plus one, or this. */
#define CONTESTED UINTPTR_MAX

/* host is NULL for the key under which other hosts look. */
static uint64_t key_of(uint64_t hash, const char *host)
{
	return host ? hash_u64(hash) ^ hash_bytes(host, strlen(host)) : hash;
}

static uint64_t any_interface(const struct address *address)
{
	return hash_u64(address->port);
}

static uintptr_t owner_of(const struct roster *roster, uint64_t hash, const char *host)
{
	return (uintptr_t)map_get(&roster->owners, key_of(hash, host));
}

/* For the latest member. A rank and its forked child do not contest an address. */
static int claim(struct roster *roster, uint64_t hash, const char *host)
{
	uintptr_t rival = owner_of(roster, hash, host);
	int rank = roster->members[roster->count - 1].rank;

	if (rival == roster->count || rival == CONTESTED ||
	    (rival && rank != NO_RANK && roster->members[rival - 1].rank == rank))
		return 0;
	return map_put(&roster->owners, key_of(hash, host),
		       (void *)(rival ? CONTESTED : roster->count));
}

int roster_add_address(struct roster *roster, const struct address *address)
{
	uint64_t hash = address->reach == ADDRESS_WILDCARD ? any_interface(address) : address->hash;
	int error;

	if (address->reach == ADDRESS_UNKNOWN)
		return 0;
	error = claim(roster, hash, roster->members[roster->count - 1].host);
	return error || address->reach == ADDRESS_LOCAL ? error : claim(roster, hash, NULL);
}

int roster_add_member(struct roster *roster, const struct member *member)
{
	if (!(roster->count & (roster->count - 1))) {
		struct member *members =
			reallocarray(roster->members, 2 * roster->count + 1, sizeof(*members));

		if (!members)
			return -ENOMEM;
		roster->members = members;
	}
	roster->members[roster->count++] = *member;
	return 0;
}

int roster_add(struct roster *roster, const struct record_header *header)
{
	struct member member = {
		.rank = header->rank < 0 ? NO_RANK : header->rank,
		.pid = header->pid,
		.started = header->started + header->wall_offset,
	};

	TEXT_COPY(member.host, header->host);
	if (roster_add_member(roster, &member))
		return -ENOMEM;
	if (header->rank >= 0 && header->size > roster->size)
		roster->size = header->size;
	RECORD_EACH (record_peer, name, header, BLOCK_NAME) {
		struct address address = address_parse(name->addr_format, name->address, name->len);

		if (!name->inner && roster_add_address(roster, &address))
			return -ENOMEM;
	}
	return 0;
}

static int oldest_first(const void *left, const void *right)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;

	return a->started != b->started ? (a->started > b->started ? 1 : -1) : (a > b) - (a < b);
}

int roster_assign_ranks(struct roster *roster)
{
	struct member **rankless = calloc(roster->count + 1, sizeof(struct member *));
	int last = roster->size - 1;
	size_t count = 0;

	if (!rankless)
		return -ENOMEM;
	for (size_t i = 0; i < roster->count; i++) {
		if (roster->members[i].rank == NO_RANK)
			rankless[count++] = &roster->members[i];
		else if (roster->members[i].rank > last)
			last = roster->members[i].rank;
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
	struct roster *roster;
	int error;
};

static void load_file(const char *path, void *arg)
{
	struct loading *loading = arg;
	struct record record;

	if (loading->error || record_load(&record, path))
		return;
	loading->error = roster_add(loading->roster, record.header);
	record_free(&record);
}

int roster_load(struct roster *roster, const char *dir)
{
	struct loading loading = { .roster = roster };
	int count = record_dir_each(dir, load_file, &loading);

	if (count < 0)
		return count;
	return loading.error ? loading.error : roster_assign_ranks(roster);
}

void roster_free(struct roster *roster)
{
	free(roster->members);
	map_free(&roster->owners);
	*roster = (struct roster){ 0 };
}

const struct member *roster_find(const struct roster *roster, const char *host,
				 const struct address *address)
{
	bool global = address->reach == ADDRESS_GLOBAL;
	uintptr_t owner;

	if (address->reach == ADDRESS_UNKNOWN)
		return NULL;
	owner = owner_of(roster, address->hash, host);
	if (!owner && global)
		owner = owner_of(roster, address->hash, NULL);
	/* Records do not list a host's interfaces, so from afar the port alone must decide. */
	if (!owner && address->port)
		owner = owner_of(roster, any_interface(address), global ? NULL : host);
	return owner && owner != CONTESTED ? &roster->members[owner - 1] : NULL;
}

int roster_rank_of(const struct roster *roster, const char *host, uint32_t addr_format,
		   const void *bytes, size_t len)
{
	struct address address = address_parse(addr_format, bytes, len);
	const struct member *member = roster_find(roster, host, &address);

	return member ? member->rank : NO_RANK;
}
