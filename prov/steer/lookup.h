/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_LOOKUP_H
#define PROV_STEER_LOOKUP_H

/*
 * Finds which rules of a table match a transfer. A job repeats the same few kinds of transfer, so
 * each thread caches the results of rule_index_find(). A cache hit costs the same whatever the
 * rules are.
 */

#include "src/rules/index.h"
#include "src/rules/set.h"

#define LOOKUP_CACHE_BITS 9
#define LOOKUP_CACHED_PLACES 18

/* A key holds every field of a transfer that rules can match, except the time. */
struct lookup_key {
	uint64_t len;
	uint64_t tag;
	uint64_t data;
	uint64_t peer;
	uint64_t route; /* This packs the endpoint's number and the peer's rank. */
	uint64_t kind; /* This packs the op code, the table, and which fields the transfer has. */
};

/* A lookup serves those rules of one set that act on libfabric calls, and not on packets. */
struct lookup {
	const struct rule_set *set;
	uint64_t serial; /* No other lookup has this number, so a cache can detect new rules. */
	struct lookup_key mask; /* Some rule tests these bits. */
	uint64_t *changes; /* A term on time starts or stops holding at these sorted times. */
	size_t change_count;
	struct rule_index **indexes; /* The array is parallel to set->ops->tables. */
};

struct lookup_entry {
	struct lookup_key key;
	uint32_t generation;
	uint32_t count;
	uint32_t places[LOOKUP_CACHED_PLACES];
};

/* Each thread has its own cache, which starts zeroed. */
struct lookup_cache {
	uint64_t serial;
	uint64_t next_change;
	/*
	 * Entries of an older generation are stale. It rises with each new rule set, and at each
	 * time in lookup->changes.
	 */
	uint32_t generation;
	struct rule_places found;
	_Alignas(CACHE_LINE) struct lookup_entry entries[1 << LOOKUP_CACHE_BITS];
};

/* These are indexes into a table's rules. They are valid until the next look-up. */
struct matches {
	const uint32_t *places;
	size_t count;
};

/* The rules must have installed_at set. Call lookup_free() even if this fails. */
bool lookup_build(struct lookup *lookup, const struct rule_set *set);
void lookup_free(struct lookup *lookup);

/* facts must include FIELD_ENDPOINT if lookup->mask.route is not 0. */
struct matches lookup_find(const struct lookup *lookup, struct lookup_cache *cache,
			   const struct rule_table *table, const struct rule_facts *facts);

/*
 * These are the steps of lookup_find(), for a caller that fills in a struct rule_facts only on a
 * cache miss.
 */

ALWAYS_INLINE struct lookup_key lookup_masked(const struct lookup *lookup, struct lookup_key key)
{
	const struct lookup_key *mask = &lookup->mask;

	return (struct lookup_key){ key.len & mask->len,     key.tag & mask->tag,
				    key.data & mask->data,   key.peer & mask->peer,
				    key.route & mask->route, key.kind };
}

ALWAYS_INLINE struct lookup_entry *lookup_entry_for(struct lookup_cache *cache,
						    struct lookup_key key)
{
	uint64_t hash = key.len * 0xbf58476d1ce4e5b9ULL + key.tag * 0x9e3779b97f4a7c15ULL +
			key.data * 0x94d049bb133111ebULL + key.peer * 0xd6e8feb86659fd93ULL +
			key.route * 0xc2b2ae3d27d4eb4fULL + key.kind * 0xff51afd7ed558ccdULL;

	return &cache->entries[hash >> (64 - LOOKUP_CACHE_BITS)];
}

ALWAYS_INLINE bool lookup_is_cached(const struct lookup *lookup, const struct lookup_cache *cache,
				    const struct lookup_entry *entry, struct lookup_key key)
{
	const struct lookup_key *kept = &entry->key;

	return cache->serial == lookup->serial && entry->generation == cache->generation &&
	       kept->len == key.len && kept->tag == key.tag && kept->data == key.data &&
	       kept->peer == key.peer && kept->route == key.route && kept->kind == key.kind;
}

/* Queries the table's index, and caches the answer under the key. */
struct matches lookup_miss(const struct lookup *lookup, struct lookup_cache *cache,
			   const struct rule_table *table, const struct rule_facts *facts,
			   const struct lookup_key *key);

#endif
