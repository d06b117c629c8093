/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_MATCH_H
#define SRC_RULES_MATCH_H

/* Matches operations against rules. Nothing here allocates, locks or makes a system call. */

#include <fiscope/hook.h>

#include "src/rules/rule.h"

/* These are the known fields of one operation. A term on an unknown field never matches. */
struct rule_facts {
	uint32_t known; /* This has a bit for each field. */
	uint64_t values[FIELD_OPS_COUNT]; /* op is a code, and time is on installed_at's clock. */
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

/* Returns a term's value as a range of facts, with times offset by the rule's installation. */
union rule_value rule_term_range(const struct rule *rule, const struct rule_term *term, size_t i);

/* Returns a bit for each op code that the rule might match, judging by these fields alone. */
uint64_t rule_possible_ops(const struct rule *rule, const struct rule_facts *facts,
			   uint32_t fields);
/* Returns whether the rule's terms on these fields hold. nth and chance are not tested. */
bool rule_terms_hold(const struct rule *rule, const struct rule_facts *facts, uint32_t fields);
/* Returns whether nth and chance select this candidate. Matching operations count from 1. */
bool rule_admits(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate);
/* Makes a random choice that is the same in every run. Streams are independent; chance uses 0. */
bool rule_draws(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate,
		unsigned int stream, struct rule_share share);
/* Tests all of a filter's terms, and numbers the candidates itself. Any thread may call it. */
bool rule_filter_passes(struct rule *filter, const struct rule_facts *facts);

#endif
