/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_MATCH_H
#define SRC_RULES_MATCH_H

/* Matching operations. Nothing here allocates, locks or makes a system call. */

#include <fiscope/hook.h>

#include "src/rules/rule.h"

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

/* 0 if it is not known. */
static inline uint64_t rule_fact(const struct rule_facts *facts, enum rule_field field)
{
	return facts->known & 1U << field ? facts->values[field] : 0;
}

/* Starts the facts afresh from a transfer. The ranks, ep, colour and time are the caller's. */
void rule_facts_of(struct rule_facts *facts, const struct fiscope_op *op);

static inline const union rule_value *rule_term_value(const struct rule_term *term, size_t i)
{
	return i ? &term->more[i - 1] : &term->value;
}

/* The same as a range of facts: a rule's times count from its installation. */
union rule_value rule_term_range(const struct rule *rule, const struct rule_term *term, size_t i);

/* A bit for each op code that the rule might match, going by the terms on these fields alone. */
uint64_t rule_possible_ops(const struct rule *rule, const struct rule_facts *facts,
			   uint32_t fields);
/* Whether its terms on these fields hold. Those on nth and chance always do. */
bool rule_terms_hold(const struct rule *rule, const struct rule_facts *facts, uint32_t fields);
/* Whether nth and chance let this one through, of the operations that match; they count from 1. */
bool rule_admits(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate);
/* A draw that is the same in every run. Each stream of a rule is independent; chance has 0. */
bool rule_draws(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate,
		unsigned int stream, struct rule_share share);
/* Both tests, numbering the candidates itself. For any thread. */
bool rule_filter_passes(struct rule *filter, const struct rule_facts *facts);

#endif
