/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is tuple space search. A matcher holds the rules of one shape: those that fix the same bits
 * of the same fields, and that give ranges of the same one other field. The fixed bits are hashed
 * to a bucket, which is an interval tree of the ranges. The index only narrows the search, and
 * every rule that it finds is then matched in full.
 */

#include "src/rules/index.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/heap.h"
#include "src/base/map.h"

/*
 * If a rule has ranges on several fields, the field listed first here is indexed, as the most
 * selective.
 */
static const enum rule_field keyed_fields[] = {
	FIELD_TAG,	 FIELD_LEN,  FIELD_DATA,     FIELD_PEER,
	FIELD_PEER_RANK, FIELD_TIME, FIELD_ENDPOINT, FIELD_RANK,
};

#define KEY_COUNT ARRAY_SIZE(keyed_fields)

struct shape {
	uint64_t masks[KEY_COUNT]; /* These select the fixed bits. */
	uint64_t range_key; /* This is an index into keyed_fields. */
	uint64_t range_mask; /* The mask is 0 if there are no ranges. */
};

/*
 * An interval is one range of values of one rule, and place is that rule's index in
 * rule_index.rules. A bucket's intervals are sorted by min, and form a binary tree in which the
 * middle of each subarray is its root.
 */
struct interval {
	uint64_t min;
	uint64_t max;
	uint64_t subtree_max;
	uint32_t place;
	uint32_t subtree_place; /* This is the lowest place in the subtree. */
	uint32_t matcher;
	uint32_t bucket;
};

/* Bucket b holds the intervals from starts[b] up to starts[b + 1]. */
struct matcher {
	struct shape shape;
	uint32_t fields; /* This has a bit for each field that the matcher needs. */
	uint32_t bucket_mask;
	uint32_t *starts;
	size_t rule_count;
};

struct rule_index {
	struct rule *const *rules;
	struct matcher *matchers;
	size_t matcher_count;
	struct interval *intervals;
	size_t interval_count;
};

static bool is_exact(const struct rule_term *term)
{
	return term->value_count == 1 && term->value.min == term->value.max &&
	       term->field != FIELD_TIME;
}

static bool has_one_mask(const struct rule_term *term)
{
	for (size_t i = 1; i < term->value_count; i++)
		if (rule_term_value(term, i)->mask != term->value.mask)
			return false;
	return term->value.mask;
}

/* The keys say under which shape, bucket and ranges a rule is indexed. */
struct keys {
	struct shape shape;
	uint64_t values[KEY_COUNT];
	const struct rule_term *ranges; /* This is NULL if the rule has none. */
};

static struct keys keys_of(const struct rule *rule)
{
	struct keys keys = { 0 };

	for (size_t k = 0; k < KEY_COUNT; k++) {
		for (const struct rule_term *term = rule->terms;
		     term < rule->terms + rule->term_count; term++) {
			if (term->field != keyed_fields[k] || term->negated)
				continue;
			if (is_exact(term)) {
				keys.shape.masks[k] = term->value.mask;
				keys.values[k] = term->value.min;
			} else if (!keys.ranges && has_one_mask(term)) {
				keys.ranges = term;
				keys.shape.range_key = k;
				keys.shape.range_mask = term->value.mask;
			}
		}
	}
	return keys;
}

static uint32_t hash_of(const struct shape *shape, const uint64_t values[KEY_COUNT])
{
	uint64_t hash = 0;

	for (size_t k = 0; k < KEY_COUNT; k++)
		if (shape->masks[k])
			hash = hash_u64(hash_u64(hash + (values[k] & shape->masks[k])));
	return (uint32_t)hash;
}

/* by_shape maps a shape's hash to a matcher's number, from 1. Returns NULL without memory. */
static struct matcher *matcher_for(struct rule_index *index, struct map *by_shape,
				   const struct shape *shape)
{
	uint64_t hash = hash_bytes(shape, sizeof(*shape));
	struct matcher *matcher;

	for (uintptr_t number; index->matchers && (number = (uintptr_t)map_get(by_shape, hash));
	     hash++)
		if (!memcmp(&index->matchers[number - 1].shape, shape, sizeof(*shape)))
			return &index->matchers[number - 1];
	if (!(index->matcher_count & (index->matcher_count - 1))) {
		matcher = realloc(index->matchers,
				  max_u64(1, index->matcher_count * 2) * sizeof(*matcher));
		if (!matcher)
			return NULL;
		index->matchers = matcher;
	}
	matcher = &index->matchers[index->matcher_count++];
	*matcher = (struct matcher){ .shape = *shape };
	for (size_t k = 0; k < KEY_COUNT; k++)
		if (shape->masks[k] || (shape->range_mask && shape->range_key == k))
			matcher->fields |= 1U << keyed_fields[k];
	return map_put(by_shape, hash, (void *)(uintptr_t)index->matcher_count) ? NULL : matcher;
}

static size_t intervals_of(const struct keys *keys)
{
	return keys->ranges ? keys->ranges->value_count : 1;
}

static void add_intervals(struct rule_index *index, const struct keys *keys,
			  struct interval interval)
{
	for (size_t i = 0; i < intervals_of(keys); i++) {
		union rule_value range = { 0 };

		if (keys->ranges)
			range = rule_term_range(index->rules[interval.place], keys->ranges, i);
		interval.min = range.min;
		interval.max = range.max;
		index->intervals[index->interval_count++] = interval;
	}
}

static bool index_rules(struct rule_index *index, size_t count)
{
	struct matcher *matcher = NULL;
	struct map by_shape = { 0 };
	size_t place;

	for (place = 0; place < count; place++) {
		struct keys keys = keys_of(index->rules[place]);

		if (!matcher || memcmp(&matcher->shape, &keys.shape, sizeof(keys.shape)) != 0)
			matcher = matcher_for(index, &by_shape, &keys.shape);
		if (!matcher)
			break;
		matcher->rule_count++;
		add_intervals(index, &keys,
			      (struct interval){ .place = (uint32_t)place,
						 .matcher = (uint32_t)(matcher - index->matchers),
						 .bucket = hash_of(&keys.shape, keys.values) });
	}
	map_free(&by_shape);
	return place == count;
}

static bool make_buckets(struct matcher *matcher)
{
	bool is_hashed = false;

	for (size_t k = 0; k < KEY_COUNT; k++)
		is_hashed |= matcher->shape.masks[k] != 0;
	while (is_hashed && matcher->bucket_mask < matcher->rule_count * 2)
		matcher->bucket_mask = matcher->bucket_mask * 2 + 1;
	matcher->starts = calloc(matcher->bucket_mask + 2, sizeof(*matcher->starts));
	return matcher->starts;
}

static int by_position(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	if (a->matcher != b->matcher)
		return a->matcher < b->matcher ? -1 : 1;
	if (a->bucket != b->bucket)
		return a->bucket < b->bucket ? -1 : 1;
	if (a->min != b->min)
		return a->min < b->min ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

/*
 * Fills in the subtree summaries from low up to high. Returns the root, or NULL if there is none.
 */
static const struct interval *make_tree(struct interval *low, struct interval *high)
{
	struct interval *root = low + (high - low) / 2;

	if (low == high)
		return NULL;
	root->subtree_max = root->max;
	root->subtree_place = root->place;
	for (int side = 0; side < 2; side++) {
		const struct interval *child =
			side ? make_tree(root + 1, high) : make_tree(low, root);

		if (child) {
			root->subtree_max = max_u64(root->subtree_max, child->subtree_max);
			root->subtree_place =
				(uint32_t)min_u64(root->subtree_place, child->subtree_place);
		}
	}
	return root;
}

static void fill_buckets(struct rule_index *index)
{
	struct interval *intervals = index->intervals;
	uint32_t at = 0;

	for (size_t i = 0; i < index->interval_count; i++)
		intervals[i].bucket &= index->matchers[intervals[i].matcher].bucket_mask;
	qsort(intervals, index->interval_count, sizeof(*intervals), by_position);
	for (size_t m = 0; m < index->matcher_count; m++) {
		uint32_t *starts = index->matchers[m].starts;

		starts[0] = at;
		for (size_t b = 0; b <= index->matchers[m].bucket_mask; b++) {
			while (at < index->interval_count && intervals[at].matcher == m &&
			       intervals[at].bucket == b)
				at++;
			starts[b + 1] = at;
			make_tree(intervals + starts[b], intervals + at);
		}
	}
}

struct rule_index *rule_index_build(struct rule *const *rules, size_t count)
{
	struct rule_index *index = calloc(1, sizeof(*index));
	size_t intervals = 1;
	bool is_complete;

	if (!index)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		struct keys keys = keys_of(rules[i]);

		intervals += intervals_of(&keys);
	}
	index->rules = rules;
	index->intervals = calloc(intervals, sizeof(*index->intervals));
	is_complete = index->intervals && index_rules(index, count);
	for (size_t m = 0; m < index->matcher_count && is_complete; m++)
		is_complete = make_buckets(&index->matchers[m]);
	if (!is_complete) {
		rule_index_free(index);
		return NULL;
	}
	fill_buckets(index);
	return index;
}

void rule_index_free(struct rule_index *index)
{
	if (!index)
		return;
	for (size_t m = 0; m < index->matcher_count; m++)
		free(index->matchers[m].starts);
	free(index->matchers);
	free(index->intervals);
	free(index);
}

struct search {
	const struct rule_index *index;
	const struct rule_facts *facts;
	struct rule_places *found;
	/*
	 * This is the lowest index of any match so far whose last action (such as drop or goto) is
	 * sure to skip all later rules. Rules with a higher index need not be tried.
	 */
	uint32_t last;
	bool is_unsorted;
	bool is_complete;
};

static bool surely_ends_table(const struct rule *rule)
{
	return rule_actions[rule->actions[rule->action_count - 1].kind].terminates &&
	       !rule->numbered && !rule->on_colour;
}

static bool grow(struct rule_places *places)
{
	size_t capacity = max_u64(16, 2 * places->capacity);
	uint32_t *grown = heap_resize(places->list, capacity * sizeof(*grown));

	if (grown)
		*places = (struct rule_places){ grown, places->count, capacity };
	return grown;
}

static void try_rule(struct search *search, uint32_t place)
{
	const struct rule *rule = search->index->rules[place];
	struct rule_places *found = search->found;

	if (place > search->last || !rule_terms_hold(rule, search->facts, ~(1U << FIELD_COLOUR)))
		return;
	if (found->count == found->capacity && !grow(found)) {
		search->is_complete = false;
		return;
	}
	search->is_unsorted |= found->count && found->list[found->count - 1] >= place;
	found->list[found->count++] = place;
	if (surely_ends_table(rule))
		search->last = place;
}

static void search_tree(struct search *search, const struct interval *low,
			const struct interval *high, uint64_t value)
{
	while (low < high) {
		const struct interval *root = low + (high - low) / 2;

		if (root->subtree_max < value || root->subtree_place > search->last)
			return;
		if (root->min > value) {
			high = root;
			continue;
		}
		search_tree(search, low, root, value);
		if (value <= root->max)
			try_rule(search, root->place);
		low = root + 1;
	}
}

static int ascending(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

/* A rule whose ranges overlap may have been found twice. */
static void put_in_order(struct rule_places *found, uint32_t last)
{
	size_t kept = 0;

	qsort(found->list, found->count, sizeof(*found->list), ascending);
	for (size_t i = 0; i < found->count && found->list[i] <= last; i++)
		if (!kept || found->list[kept - 1] != found->list[i])
			found->list[kept++] = found->list[i];
	found->count = kept;
}

bool rule_index_find(const struct rule_index *index, const struct rule_facts *facts,
		     struct rule_places *found)
{
	struct search search = { index, facts, found, .last = UINT32_MAX, .is_complete = true };
	uint64_t values[KEY_COUNT];

	for (size_t k = 0; k < KEY_COUNT; k++)
		values[k] = rule_fact(facts, keyed_fields[k]);
	found->count = 0;
	for (const struct matcher *matcher = index->matchers;
	     matcher < index->matchers + index->matcher_count; matcher++) {
		const struct shape *shape = &matcher->shape;
		const uint32_t *start;

		if (matcher->fields & ~facts->known)
			continue;
		start = &matcher->starts[hash_of(shape, values) & matcher->bucket_mask];
		search_tree(&search, index->intervals + start[0], index->intervals + start[1],
			    values[shape->range_key] & shape->range_mask);
	}
	if (search.is_unsorted)
		put_in_order(found, search.last);
	return search.is_complete;
}
