/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_INDEX_H
#define SRC_RULES_INDEX_H

/* Finds the rules of a table that match an operation, without trying each. */

#include "src/rules/match.h"

struct rule_index;

/* The rules must outlive the index, and have installed_at set. Returns NULL without memory. */
struct rule_index *rule_index_build(struct rule *const *rules, size_t count);
void rule_index_free(struct rule_index *index);

/* This is a growing list of indexes into a table's rules. Zero it first, and heap_free() list. */
struct rule_places {
	uint32_t *list;
	size_t count;
	size_t capacity;
};

/*
 * Finds the matching rules in order, up to the first whose last action (such as drop or goto) is
 * sure to skip all later rules. Terms on colour, nth and chance are not tested. Returns false if
 * there was no memory for all the matches.
 */
bool rule_index_find(const struct rule_index *index, const struct rule_facts *facts,
		     struct rule_places *found);

#endif
