/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_MATCH_H
#define SRC_RULES_MATCH_H

/* Matches operations against rules. Nothing here allocates, locks or makes a system call. */

#include <fiscope/hook.h>

#include "src/rules/rule.h"

/* These are the known fields of one operation. A term on an unknown field never matches. */
struct rule_facts {
	uint32_t known; /* This has a bit for each field. */
	/*
	 * values[FIELD_OP] is an enum fiscope_op_code, and values[FIELD_TIME] is on the same clock
	 * as rule.installed_at.
	 */
	uint64_t values[FIELD_OPS_COUNT];
	const char *provider;
	const char *domain;
};

static inline void rule_facts_set(struct rule_facts *facts, enum rule_field field, uint64_t value)
{
	facts->known |= 1U << field;
	facts->values[field] = value;
}

/* Returns 0 if the field is not known. */
static inline uint64_t rule_fact(const struct rule_facts *facts, enum rule_field field)
{
	return facts->known & 1U << field ? facts->values[field] : 0;
}

/* Resets the facts to those of a transfer. The caller adds the ranks, ep, colour and time. */
void rule_facts_of(struct rule_facts *facts, const struct fiscope_op *op);

static inline const union rule_value *rule_term_value(const struct rule_term *term, size_t i)
{
	return i ? &term->more[i - 1] : &term->value;
}

/*
 * Returns a term's ith value as a range to compare with rule_facts.values. A time is made absolute
 * by adding the rule's installed_at.
 */
union rule_value rule_term_range(const struct rule *rule, const struct rule_term *term, size_t i);

/* Returns a bit for each op code that the rule might match, judging by these fields alone. */
uint64_t rule_possible_ops(const struct rule *rule, const struct rule_facts *facts,
			   uint32_t fields);
/* Returns whether the rule's terms on these fields hold. nth and chance are not tested. */
bool rule_terms_hold(const struct rule *rule, const struct rule_facts *facts, uint32_t fields);
/*
 * Returns whether the nth and chance terms select an operation. candidate is its number, from 1,
 * among the operations that match the rule's other terms.
 */
bool rule_admits(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate);
/*
 * Returns true with probability share, and the same way in every run. Each stream number gives an
 * independent sequence, and the chance term uses stream 0.
 */
bool rule_draws(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate,
		unsigned int stream, struct rule_share share);
/*
 * Tests all the terms of a rule from rule_filter_parse(), and counts its matches for nth and
 * chance. Any thread may call it.
 */
bool rule_filter_passes(struct rule *filter, const struct rule_facts *facts);

#endif
