/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/lookup.h"

#include <stdlib.h>

#define BIT(field) (1U << FIELD_##field)
#define ENDPOINT_BITS UINT32_MAX

static uint64_t mask_of(const struct rule_term *term)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < term->value_count; i++)
		mask |= rule_term_value(term, i)->mask;
	return mask;
}

/* The endpoint determines the provider, the domain, and whether an address names a peer. */
static void widen_mask(struct lookup_key *mask, const struct rule_term *term)
{
	if (1U << term->field & (BIT(PEER) | BIT(ENDPOINT) | BIT(PROVIDER) | BIT(DOMAIN)))
		mask->route |= ENDPOINT_BITS;
	if (term->field == FIELD_LEN)
		mask->len = UINT64_MAX;
	else if (term->field == FIELD_TAG)
		mask->tag |= mask_of(term);
	else if (term->field == FIELD_DATA)
		mask->data |= mask_of(term);
	else if (term->field == FIELD_PEER)
		mask->peer = UINT64_MAX;
	else if (term->field == FIELD_PEER_RANK)
		mask->route = UINT64_MAX;
}

static bool add_changes(struct lookup *lookup, size_t *capacity, const struct rule *rule,
			const struct rule_term *term)
{
	size_t needed = lookup->change_count + 2 * (size_t)term->value_count;

	if (needed > *capacity) {
		uint64_t *grown = reallocarray(lookup->changes, 2 * needed, sizeof(*grown));

		if (!grown)
			return false;
		lookup->changes = grown;
		*capacity = 2 * needed;
	}
	for (size_t i = 0; i < term->value_count; i++) {
		union rule_value range = rule_term_range(rule, term, i);

		lookup->changes[lookup->change_count++] = range.min;
		lookup->changes[lookup->change_count++] = range.max + 1;
	}
	return true;
}

static int ascending(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static bool survey_terms(struct lookup *lookup)
{
	size_t capacity = 0;

	for (size_t i = 0; i < lookup->set->rule_count; i++) {
		const struct rule *rule = lookup->set->rules[i];

		for (size_t t = 0; !rule->place && t < rule->term_count; t++) {
			widen_mask(&lookup->mask, &rule->terms[t]);
			if (rule->terms[t].field == FIELD_TIME &&
			    !add_changes(lookup, &capacity, rule, &rule->terms[t]))
				return false;
		}
	}
	if (lookup->changes)
		qsort(lookup->changes, lookup->change_count, sizeof(*lookup->changes), ascending);
	return true;
}

bool lookup_build(struct lookup *lookup, const struct rule_set *set)
{
	static uint64_t built;
	const struct rule_domain *ops = set->ops;

	*lookup = (struct lookup){ .set = set, .serial = ++built };
	lookup->indexes = calloc(ops->table_count + 1, sizeof(*lookup->indexes));
	for (size_t i = 0; lookup->indexes && i < ops->table_count; i++) {
		lookup->indexes[i] =
			rule_index_build(ops->tables[i]->rules, ops->tables[i]->rule_count);
		if (!lookup->indexes[i])
			return false;
	}
	return lookup->indexes && survey_terms(lookup);
}

void lookup_free(struct lookup *lookup)
{
	for (size_t i = 0; lookup->indexes && lookup->indexes[i]; i++)
		rule_index_free(lookup->indexes[i]);
	free(lookup->indexes);
	free(lookup->changes);
}

static uint64_t first_change_after(const struct lookup *lookup, uint64_t time)
{
	size_t low = 0, high = lookup->change_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (lookup->changes[middle] <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low < lookup->change_count ? lookup->changes[low] : UINT64_MAX;
}

static void forget_if_outdated(const struct lookup *lookup, struct lookup_cache *cache,
			       uint64_t time)
{
	if (likely(cache->serial == lookup->serial && time < cache->next_change))
		return;
	cache->serial = lookup->serial;
	cache->next_change = first_change_after(lookup, time);
	cache->generation++;
}

struct matches lookup_miss(const struct lookup *lookup, struct lookup_cache *cache,
			   const struct rule_table *table, const struct rule_facts *facts,
			   const struct lookup_key *key)
{
	struct lookup_entry *entry = lookup_entry_for(cache, *key);
	struct rule_places *found = &cache->found;

	forget_if_outdated(lookup, cache, rule_fact(facts, FIELD_TIME));
	if (!rule_index_find(lookup->indexes[table->level], facts, found)) {
		fiscope_warn("steer-no-memory", "out of memory: some rules were skipped");
	} else if (found->count <= LOOKUP_CACHED_PLACES) {
		entry->key = *key;
		entry->generation = cache->generation;
		entry->count = (uint32_t)found->count;
		for (size_t i = 0; i < found->count; i++)
			entry->places[i] = found->list[i];
	}
	return (struct matches){ found->list, found->count };
}

struct matches lookup_find(const struct lookup *lookup, struct lookup_cache *cache,
			   const struct rule_table *table, const struct rule_facts *facts)
{
	uint64_t known = facts->known & ~BIT(COLOUR);
	struct lookup_key key = lookup_masked(
		lookup, (struct lookup_key){ .len = facts->values[FIELD_LEN],
					     .tag = rule_fact(facts, FIELD_TAG),
					     .data = rule_fact(facts, FIELD_DATA),
					     .peer = rule_fact(facts, FIELD_PEER),
					     .route = rule_fact(facts, FIELD_PEER_RANK) << 32 |
						      rule_fact(facts, FIELD_ENDPOINT),
					     .kind = known << 32 | table->level << 8 |
						     facts->values[FIELD_OP] });
	const struct lookup_entry *entry = lookup_entry_for(cache, key);

	forget_if_outdated(lookup, cache, rule_fact(facts, FIELD_TIME));
	if (likely(lookup_is_cached(lookup, cache, entry, key)))
		return (struct matches){ entry->places, entry->count };
	return lookup_miss(lookup, cache, table, facts, &key);
}
