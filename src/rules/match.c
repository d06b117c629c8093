/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Matches one operation against one rule. */

#include "src/rules/match.h"

#include <string.h>

#define FACT(field) (1U << FIELD_##field)

void rule_facts_of(struct rule_facts *facts, const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	facts->known = FACT(PROVIDER) | FACT(DOMAIN);
	facts->provider = op->obj->provider;
	facts->domain = op->obj->domain;
	rule_facts_set(facts, FIELD_OP, op->code);
	rule_facts_set(facts, FIELD_LEN, op->len);
	if (traits & FISCOPE_TAGGED)
		rule_facts_set(facts, FIELD_TAG, op->tag);
	if (traits & FISCOPE_DATA ||
	    (traits & FISCOPE_FLAGS && !(traits & FISCOPE_RECV) && op->flags & FI_REMOTE_CQ_DATA))
		rule_facts_set(facts, FIELD_DATA, op->data);
	if (op->addr != FI_ADDR_UNSPEC && !(traits & FISCOPE_COLLECTIVE) &&
	    op->obj->ep_type != FI_EP_MSG)
		rule_facts_set(facts, FIELD_PEER, op->addr);
}

static bool same_letter(char a, char b)
{
	return a == b || ((a ^ b) == 0x20 && (a | b) >= 'a' && (a | b) <= 'z');
}

/* Matches a glob with '*' and '?'. fnmatch() may allocate, and follows the job's locale. */
static bool glob_matches(const char *pattern, const char *text, const char *end)
{
	const char *after_star = NULL, *resume = NULL;

	while (text < end) {
		if (*pattern == '*') {
			after_star = ++pattern;
			resume = text;
		} else if (*pattern == '?' || same_letter(*pattern, *text)) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++resume;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

/* A pattern may match all of "tcp;ofi_rxm", or either of its layers. */
static bool name_matches(const char *pattern, const char *name)
{
	if (!name)
		return false;
	if (glob_matches(pattern, name, name + strlen(name)))
		return true;
	for (const char *end; *name; name = end + !!*end) {
		end = name + strcspn(name, ";");
		if (glob_matches(pattern, name, end))
			return true;
	}
	return false;
}

static uint64_t add_or_saturate(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

union rule_value rule_term_range(const struct rule *rule, const struct rule_term *term, size_t i)
{
	union rule_value range = *rule_term_value(term, i);

	if (term->field == FIELD_TIME) {
		range.min = range.min ? add_or_saturate(range.min, rule->installed_at) : 0;
		range.max = add_or_saturate(range.max, rule->installed_at);
	}
	return range;
}

static bool accepts_number(const struct rule_term *term, uint64_t number)
{
	for (size_t i = 0; i < term->value_count; i++) {
		const union rule_value *value = rule_term_value(term, i);

		if ((number & value->mask) - value->min <= value->max - value->min)
			return !term->negated;
	}
	return term->negated;
}

static uint64_t ops_of(const struct rule_term *term)
{
	uint64_t ops = 0;

	for (size_t i = 0; i < term->value_count; i++)
		ops |= rule_term_value(term, i)->ops;
	return term->negated ? ~ops : ops;
}

static bool accepts_name(const struct rule_term *term, const char *name)
{
	for (size_t i = 0; i < term->value_count; i++)
		if (name_matches(rule_term_value(term, i)->pattern, name))
			return !term->negated;
	return term->negated;
}

static bool term_holds(const struct rule *rule, const struct rule_term *term,
		       const struct rule_facts *facts)
{
	if (!(facts->known & 1U << term->field))
		return false;
	switch (term->field) {
	case FIELD_OP:
		return ops_of(term) >> facts->values[FIELD_OP] & 1;
	case FIELD_PROVIDER:
		return accepts_name(term, facts->provider);
	case FIELD_DOMAIN:
		return accepts_name(term, facts->domain);
	case FIELD_TIME:
		return accepts_number(term, elapsed(rule->installed_at, facts->values[FIELD_TIME]));
	default:
		return accepts_number(term, facts->values[term->field]);
	}
}

static uint64_t tagged_ops(void)
{
#define TAGGED_BIT(id, name, table, slot, traits, ...) \
	| (uint64_t) !!((traits)&FISCOPE_TAGGED) << FISCOPE_OP_##id
	return 0 FISCOPE_TRANSFERS(TAGGED_BIT);
}

uint64_t rule_possible_ops(const struct rule *rule, const struct rule_facts *facts, uint32_t fields)
{
	uint64_t ops = UINT64_MAX;

	for (size_t i = 0; i < rule->term_count; i++) {
		const struct rule_term *term = &rule->terms[i];

		if (term->field == FIELD_OP)
			ops &= ops_of(term);
		else if (term->field == FIELD_TAG)
			ops &= tagged_ops();
		else if (fields & 1U << term->field && !term_holds(rule, term, facts))
			return 0;
	}
	return ops;
}

bool rule_terms_hold(const struct rule *rule, const struct rule_facts *facts, uint32_t fields)
{
	fields &= ~(FACT(NTH) | FACT(CHANCE));
	for (size_t i = 0; i < rule->term_count; i++) {
		const struct rule_term *term = &rule->terms[i];

		if (fields & 1U << term->field && !term_holds(rule, term, facts))
			return false;
	}
	return true;
}

/* This is the finalizer of SplitMix64. */
static uint64_t scramble(uint64_t bits)
{
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

bool rule_draws(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate,
		unsigned int stream, struct rule_share share)
{
	uint64_t rank = rule_fact(facts, FIELD_RANK);
	uint64_t origin = scramble(rule->seed + (rank << 32 | stream));
	uint64_t draw = scramble(origin + candidate * 0x9e3779b97f4a7c15ULL) >> 32;

	return draw * share.of >> 32 < share.some;
}

bool rule_admits(const struct rule *rule, const struct rule_facts *facts, uint64_t candidate)
{
	for (size_t i = 0; i < rule->term_count; i++) {
		const struct rule_term *term = &rule->terms[i];

		if (term->field == FIELD_NTH && !accepts_number(term, candidate))
			return false;
		if (term->field == FIELD_CHANCE &&
		    !rule_draws(rule, facts, candidate, 0, term->value.share))
			return false;
	}
	return true;
}

bool rule_filter_passes(struct rule *filter, const struct rule_facts *facts)
{
	return rule_terms_hold(filter, facts, UINT32_MAX) &&
	       (!filter->numbered || rule_admits(filter, facts, ATOMIC_ADD(filter->candidates, 1)));
}
