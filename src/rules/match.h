/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_MATCH_H
#define SRC_RULES_MATCH_H

/* Matching operations. Nothing here allocates, locks or makes a system call, but for building. */

#include <fiscope/hook.h>

#include "src/rules/set.h"

#define RULE_WALK_WIDTH 16

/* What is known of one operation. A term on a field that is not known never matches. */
struct rule_facts {
	uint32_t known; /* a bit for each field */
	uint64_t values[FIELD_OPS_COUNT]; /* op is its code; time is on the clock of installed_at */
	const char *provider;
	const char *domain;
};

static inline void rule_facts_set(struct rule_facts *facts, enum rule_field field, uint64_t value)
{
	facts->known |= 1U << field;
	facts->values[field] = value;
}

/* Starts the facts afresh from a transfer. The ranks, ep, colour and time are the caller's. */
void rule_facts_of(struct rule_facts *facts, const struct fiscope_op *op);

/* Whether a term on a number holds for this value of its field. */
static inline bool rule_term_accepts(const struct rule_term *term, uint64_t number)
{
	const union rule_value *value = &term->value;

	for (size_t i = 0; (number & value->mask) - value->min > value->max - value->min; i++) {
		if (i + 1 == term->value_count)
			return term->negated;
		value = &term->more[i];
	}
	return !term->negated;
}

/* A bit for each op code that the rule might match, going by the terms on these fields alone. */
uint64_t rule_possible_ops(const struct rule *rule, const struct rule_facts *facts,
			   uint32_t fields);
/* Every term but nth and chance. */
bool rule_matches(const struct rule *rule, const struct rule_facts *facts);
/* Whether nth and chance let this one through, of the operations that match; they count from 1. */
bool rule_admits(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate);
/* A draw that is the same in every run. Each stream of a rule is independent; chance has 0. */
bool rule_draws(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate,
		unsigned int stream, struct rule_share share);
/* Both tests, numbering the candidates itself. For any thread. */
bool rule_filter_passes(struct rule *filter, const struct rule_facts *facts);

/* Returns 0 or -ENOMEM. */
int rule_table_index(struct rule_table *table);
void rule_table_unindex(struct rule_table *table);

/* Goes through the rules of a table that match, in order. Only colour may change meanwhile. */
struct rule_walk {
	const struct rule_table *table;
	const struct rule_facts *facts;
	uint32_t horizon; /* the first rule in a bucket that found no room below */
	uint32_t width;
	struct rule_span {
		const uint32_t *next;
		const uint32_t *end;
	} spans[RULE_WALK_WIDTH];
};

void rule_walk_start(struct rule_walk *walk, const struct rule_table *table,
		     const struct rule_facts *facts);
/* NULL after the last. */
struct rule *rule_walk_next(struct rule_walk *walk);

#endif
