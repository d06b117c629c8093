/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_INDEX_H
#define SRC_RULES_INDEX_H

/* Finds the rules of a table that match an operation, without trying each. */

#include "src/rules/match.h"

struct rule_index;

/* The rules must outlive it, and have their installed_at. NULL without memory. */
struct rule_index *rule_index_build(struct rule *const *rules, size_t count);
void rule_index_free(struct rule_index *index);

/* Places among a table's rules. It starts zeroed, and grows; heap_free() frees the list. */
/* The list is from heap_alloc(). */
struct rule_places {
	uint32_t *list;
	size_t count;
	size_t room;
};

/*
 * Finds, in order, the rules that match but for colour, nth and chance, up to the first that is
 * sure to end the table. Returns false if there was no memory for them all.
 */
bool rule_index_find(const struct rule_index *index, const struct rule_facts *facts,
		     struct rule_places *found);

#endif
