/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A table's rules, hashed by mask. A matcher has the rules that fix the same bits of the same
 * fields, so an operation costs one look-up for each matcher, however many rules there are. The
 * hash only narrows the search: every rule that it finds is then matched in full.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/rules/match.h"

#define NO_RULE UINT32_MAX

static const enum rule_field keyed_fields[] = {
	FIELD_LEN, FIELD_TAG, FIELD_DATA, FIELD_PEER, FIELD_PEER_RANK, FIELD_RANK, FIELD_ENDPOINT,
};

#define KEY_COUNT ARRAY_SIZE(keyed_fields)

/* Bucket b holds places[starts[b]] up to places[starts[b + 1]], which are in the table's order. */
struct rule_matcher {
	uint32_t fields; /* a bit for each that has a mask */
	uint32_t bucket_mask;
	uint32_t *starts;
	uint32_t *places;
	size_t rule_count;
	uint64_t masks[KEY_COUNT];
};

struct key {
	uint64_t masks[KEY_COUNT];
	uint64_t values[KEY_COUNT];
};

static struct key key_of(const struct rule *rule)
{
	struct key key = { 0 };

	for (size_t i = 0; i < rule->term_count; i++) {
		const struct rule_term *term = &rule->terms[i];

		for (size_t k = 0; k < KEY_COUNT; k++) {
			if (term->field != keyed_fields[k] || term->negated ||
			    term->value_count > 1 || term->value.min != term->value.max)
				continue;
			key.masks[k] = term->value.mask;
			key.values[k] = term->value.min;
		}
	}
	return key;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return hash_u64(hash_u64(hash + value));
}

static uint64_t hash_of_key(const struct key *key)
{
	uint64_t hash = 0;

	for (size_t k = 0; k < KEY_COUNT; k++)
		if (key->masks[k])
			hash = mix(hash, key->values[k]);
	return hash;
}

static uint64_t hash_of_facts(const struct rule_matcher *matcher, const struct rule_facts *facts)
{
	uint64_t hash = 0;

	for (size_t k = 0; k < KEY_COUNT; k++)
		if (matcher->masks[k])
			hash = mix(hash, facts->values[keyed_fields[k]] & matcher->masks[k]);
	return hash;
}

/* by_mask leads to a matcher's number, from 1. Returns NULL if there is no memory. */
static struct rule_matcher *matcher_for(struct rule_table *table, struct map *by_mask,
					const struct key *key)
{
	uint64_t hash = hash_bytes(key->masks, sizeof(key->masks));
	struct rule_matcher *matcher;

	for (uintptr_t number; (number = (uintptr_t)map_get(by_mask, hash)); hash++)
		if (!memcmp(table->matchers[number - 1].masks, key->masks, sizeof(key->masks)))
			return &table->matchers[number - 1];
	if (!(table->matcher_count & (table->matcher_count - 1))) {
		matcher = realloc(table->matchers,
				  max_u64(1, table->matcher_count * 2) * sizeof(*matcher));
		if (!matcher)
			return NULL;
		table->matchers = matcher;
	}
	matcher = &table->matchers[table->matcher_count++];
	*matcher = (struct rule_matcher){ 0 };
	for (size_t k = 0; k < KEY_COUNT; k++) {
		matcher->masks[k] = key->masks[k];
		matcher->fields |= key->masks[k] ? 1U << keyed_fields[k] : 0;
	}
	return map_put(by_mask, hash, (void *)(uintptr_t)table->matcher_count) ? NULL : matcher;
}

struct home {
	uint32_t matcher;
	uint32_t hash;
};

static int find_homes(struct rule_table *table, struct home *homes)
{
	struct rule_matcher *matcher = NULL;
	struct map by_mask = { 0 };

	for (size_t i = 0; i < table->rule_count; i++) {
		struct key key = key_of(table->rules[i]);

		if (!matcher || memcmp(matcher->masks, key.masks, sizeof(key.masks)) != 0)
			matcher = matcher_for(table, &by_mask, &key);
		if (!matcher)
			break;
		matcher->rule_count++;
		homes[i] = (struct home){ (uint32_t)(matcher - table->matchers),
					  (uint32_t)hash_of_key(&key) };
	}
	map_free(&by_mask);
	return matcher ? 0 : -ENOMEM;
}

static int make_buckets(struct rule_matcher *matcher)
{
	while (matcher->fields && matcher->bucket_mask < matcher->rule_count * 2)
		matcher->bucket_mask = matcher->bucket_mask * 2 + 1;
	matcher->starts = calloc(matcher->bucket_mask + 2 + matcher->rule_count, sizeof(uint32_t));
	if (!matcher->starts)
		return -ENOMEM;
	matcher->places = matcher->starts + matcher->bucket_mask + 2;
	return 0;
}

/* A counting sort: each bucket's end is found first, and it is then filled backwards. */
static void fill_buckets(struct rule_table *table, const struct home *homes)
{
	for (size_t i = 0; i < table->rule_count; i++) {
		struct rule_matcher *matcher = &table->matchers[homes[i].matcher];

		matcher->starts[homes[i].hash & matcher->bucket_mask]++;
	}
	for (size_t m = 0; m < table->matcher_count; m++)
		for (size_t b = 0; b <= table->matchers[m].bucket_mask; b++)
			table->matchers[m].starts[b + 1] += table->matchers[m].starts[b];
	for (size_t i = table->rule_count; i--;) {
		struct rule_matcher *matcher = &table->matchers[homes[i].matcher];

		matcher->places[--matcher->starts[homes[i].hash & matcher->bucket_mask]] =
			(uint32_t)i;
	}
}

int rule_table_index(struct rule_table *table)
{
	struct home *homes;
	int error;

	if (!table->rule_count)
		return 0;
	homes = calloc(table->rule_count, sizeof(*homes));
	error = homes ? find_homes(table, homes) : -ENOMEM;
	for (size_t m = 0; m < table->matcher_count && !error; m++)
		error = make_buckets(&table->matchers[m]);
	if (!error)
		fill_buckets(table, homes);
	free(homes);
	return error;
}

void rule_table_unindex(struct rule_table *table)
{
	for (size_t m = 0; m < table->matcher_count; m++)
		free(table->matchers[m].starts);
	free(table->matchers);
}

static const uint32_t *first_from(const uint32_t *low, const uint32_t *high, uint32_t place)
{
	while (place && low < high) {
		const uint32_t *middle = low + (high - low) / 2;

		if (*middle < place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* With no room left, the span that starts last waits beyond the horizon. */
static void add_span(struct rule_walk *walk, struct rule_span span)
{
	if (walk->width < RULE_WALK_WIDTH) {
		walk->spans[walk->width++] = span;
		return;
	}
	for (size_t i = 0; i < RULE_WALK_WIDTH; i++) {
		struct rule_span other = walk->spans[i];

		if (*other.next > *span.next) {
			walk->spans[i] = span;
			span = other;
		}
	}
	walk->horizon = (uint32_t)min_u64(walk->horizon, *span.next);
}

static void gather(struct rule_walk *walk, uint32_t from)
{
	walk->width = 0;
	walk->horizon = NO_RULE;
	for (size_t m = 0; m < walk->table->matcher_count; m++) {
		const struct rule_matcher *matcher = &walk->table->matchers[m];
		const uint32_t *start;
		struct rule_span span;

		if (matcher->fields & ~walk->facts->known)
			continue;
		start = &matcher->starts[hash_of_facts(matcher, walk->facts) &
					 matcher->bucket_mask];
		span.end = matcher->places + start[1];
		span.next = first_from(matcher->places + start[0], span.end, from);
		if (span.next < span.end)
			add_span(walk, span);
	}
}

void rule_walk_start(struct rule_walk *walk, const struct rule_table *table,
		     const struct rule_facts *facts)
{
	walk->table = table;
	walk->facts = facts;
	gather(walk, 0);
}

struct rule *rule_walk_next(struct rule_walk *walk)
{
	while (walk->width || walk->horizon != NO_RULE) {
		struct rule_span *first = walk->spans;
		struct rule *rule;

		for (size_t i = 1; i < walk->width; i++)
			if (*walk->spans[i].next < *first->next)
				first = &walk->spans[i];
		if (!walk->width || *first->next > walk->horizon) {
			gather(walk, walk->horizon);
			continue;
		}
		rule = walk->table->rules[*first->next++];
		if (first->next == first->end)
			*first = walk->spans[--walk->width];
		if (rule_matches(rule, walk->facts))
			return rule;
	}
	return NULL;
}
