/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses a rule's terms, which follow "match". */

#include <inttypes.h>
#include <string.h>

#include <fiscope/ops.h>

#include "src/rules/syntax.h"

#define ROCE_PORT 4791

enum comparison { EQUAL, UNEQUAL, AT_LEAST, AT_MOST, ABOVE, BELOW };

/*
 * An operation is in a family if its fiscope_op_traits() include at least one bit of .any, no bit
 * of .none, and every bit of .all.
 */
static const struct family {
	const char *name;
	unsigned int any;
	unsigned int none;
	unsigned int all;
} families[] = {
	{ "send", FISCOPE_SEND, FISCOPE_TAGGED, 0 },
	{ "tsend", FISCOPE_SEND, 0, FISCOPE_TAGGED },
	{ "recv", FISCOPE_RECV, FISCOPE_TAGGED, 0 },
	{ "trecv", FISCOPE_RECV, 0, FISCOPE_TAGGED },
	{ "read", FISCOPE_READ, 0, 0 },
	{ "write", FISCOPE_WRITE, 0, 0 },
	{ "rma", FISCOPE_READ | FISCOPE_WRITE, 0, 0 },
	{ "atomic", FISCOPE_ATOMIC, 0, 0 },
	{ "collective", FISCOPE_COLLECTIVE, 0, 0 },
	{ "tx", ~0U, FISCOPE_RECV, 0 },
	{ "rx", FISCOPE_RECV, 0, 0 },
	{ "any", ~0U, 0, 0 },
};

static uint64_t members_of(const struct family *family)
{
	uint64_t ops = 0;

	for (unsigned int code = 1; code < FISCOPE_OP_TRANSFER_END; code++) {
		unsigned int traits = fiscope_op_traits(code);

		if (traits & family->any && !(traits & family->none) && !(family->all & ~traits))
			ops |= 1ULL << code;
	}
	return ops;
}

static const char *short_name(unsigned int code)
{
	return fiscope_op_name(code) + strlen("fi_");
}

static uint64_t ops_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (word_is(name, families[i].name))
			return members_of(&families[i]);
	for (unsigned int code = 1; code < FISCOPE_OP_TRANSFER_END; code++)
		if (word_is(name, short_name(code)))
			return 1ULL << code;
	return 0;
}

static bool read_op(struct parser *parser, uint64_t *ops)
{
	struct word word = peek_word(parser);
	struct suggestion suggestion = { .typed = without_fi_prefix(word.text) };

	*ops = ops_named(suggestion.typed);
	if (*ops) {
		parser->at = word.end;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		suggestion_offer(&suggestion, families[i].name);
	for (unsigned int code = 1; code < FISCOPE_OP_TRANSFER_END; code++)
		suggestion_offer(&suggestion, short_name(code));
	return parser_expected(parser, "an operation", suggestion.best,
			       "try send, tsend, recv, trecv, read, write or atomic");
}

static bool read_scalar(struct parser *parser, enum rule_field field, uint64_t *value)
{
	const struct field_info *info = &rule_fields[field];
	struct word word = peek_identifier(parser);
	struct suggestion suggestion = { .typed = word.text };
	const struct unit *unit;

	for (const struct named_value *named = info->words; named && named->name; named++) {
		if (word_is(word.text, named->name)) {
			parser->at = word.end;
			*value = named->value;
			return true;
		}
		suggestion_offer(&suggestion, named->name);
	}
	if (info->words && (*word.text < '0' || *word.text > '9'))
		return parser_expected(parser, info->name,
				       suggestion.best ? suggestion.best : info->words->name, NULL);
	if (info->type == TYPE_SIZE)
		return read_quantity(parser, "a size", size_units, value, &unit);
	if (info->type == TYPE_TIME)
		return read_duration(parser, value);
	return read_number(parser, info->name, field_mask(field), value);
}

static bool is_scalar(enum rule_field field)
{
	enum field_type type = rule_fields[field].type;

	return type == TYPE_NUMBER || type == TYPE_SIZE || type == TYPE_TIME;
}

bool read_exact_value(struct parser *parser, enum rule_field field, union rule_value *value)
{
	const char *start = parser_skip(parser);

	memset(value, 0, sizeof(*value));
	if (!is_scalar(field))
		return read_address(parser, rule_fields[field].type, value);
	value->mask = field_mask(field);
	if (!read_scalar(parser, field, &value->min))
		return false;
	value->max = value->min;
	if (rule_fields[field].type != TYPE_NUMBER ||
	    !(take_symbol(parser, "/") || take_key(parser, "mask")))
		return true;
	if (!read_number(parser, "a mask", field_mask(field), &value->mask))
		return false;
	return !(value->min & ~value->mask) ||
	       parser_fail(parser, start,
			   "the value has bits outside its mask; did you mean '0x%" PRIx64
			   "/0x%" PRIx64 "'?",
			   value->min & value->mask, value->mask);
}

static bool read_range(struct parser *parser, enum rule_field field, union rule_value *value)
{
	const char *start = parser_skip(parser);

	if (!read_exact_value(parser, field, value))
		return false;
	if (!take_symbol(parser, "..") && !take_symbol(parser, "-"))
		return true;
	if (!read_scalar(parser, field, &value->max))
		return false;
	return value->min <= value->max ||
	       parser_fail(parser, start, "the range is empty; put its lower end first");
}

static bool read_value(struct parser *parser, enum rule_field field, union rule_value *value)
{
	memset(value, 0, sizeof(*value));
	switch (rule_fields[field].type) {
	case TYPE_OP:
		return read_op(parser, &value->ops);
	case TYPE_TEXT:
		return read_text(parser, "a name", &value->pattern);
	case TYPE_SHARE:
		return read_share(parser, &value->share);
	default:
		return read_range(parser, field, value);
	}
}

static bool peek_terms_end(struct parser *parser)
{
	return parser_at_end(parser) || peek_keyword(parser, "then");
}

/* A comma separates values, but it may also separate terms. */
static bool take_another_value(struct parser *parser)
{
	return take_symbol(parser, ",") && !peek_terms_end(parser) && !peek_comparison(parser);
}

static bool read_values(struct parser *parser, struct rule_term *term)
{
	union rule_value more[RULE_VALUES_MAX];
	size_t count = 0;

	if (!read_value(parser, term->field, &term->value))
		return false;
	while (take_another_value(parser)) {
		if (count + 1 == RULE_VALUES_MAX)
			return parser_fail(
				parser, parser->at,
				"a term has at most %d values; use a range or more rules",
				RULE_VALUES_MAX);
		if (!read_value(parser, term->field, &more[count]))
			return false;
		if (rule_fields[term->field].type == TYPE_OP)
			term->value.ops |= more[count].ops;
		else
			count++;
	}
	term->value_count += (uint16_t)count;
	return !count || (term->more = parser_keep(parser, more, count * sizeof(*more)));
}

static bool read_bound(struct parser *parser, enum comparison comparison, struct rule_term *term)
{
	const char *start = parser_skip(parser);
	uint64_t bound, top = field_mask(term->field);

	if (!read_scalar(parser, term->field, &bound))
		return false;
	if ((comparison == ABOVE && bound == top) || (comparison == BELOW && !bound))
		return parser_fail(parser, start, "no %s is beyond that; use '>=' or '<='",
				   rule_fields[term->field].name);
	term->value.mask = top;
	term->value.min = comparison == AT_LEAST ? bound : comparison == ABOVE ? bound + 1 : 0;
	term->value.max = comparison == AT_MOST ? bound : comparison == BELOW ? bound - 1 : top;
	return true;
}

static bool read_comparison(struct parser *parser, enum comparison *comparison)
{
	static const struct named_value symbols[] = {
		{ "==", EQUAL },
		{ "=", EQUAL },
		{ "!=", UNEQUAL },
		{ ">=", AT_LEAST },
		{ "<=", AT_MOST },
		{ ">", ABOVE },
		{ "<", BELOW },
		{ "\xe2\x89\xa0", UNEQUAL },
		{ "\xe2\x89\xa4", AT_MOST },
		{ "\xe2\x89\xa5", AT_LEAST },
	};

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (take_symbol(parser, symbols[i].name)) {
			*comparison = (enum comparison)symbols[i].value;
			return true;
		}
	}
	return parser_expected(parser, "a comparison", NULL, "use =, !=, <, <=, > or >=");
}

bool read_field(struct parser *parser, bool to_set, enum rule_field *field)
{
	struct word word = peek_word(parser);
	struct suggestion suggestion = { .typed = word.text };

	for (*field = 0; *field < FIELD_COUNT; ++*field) {
		const struct field_info *info = &rule_fields[*field];
		unsigned int able = to_set ? info->set_by : info->matched_by;

		if (!word_is(word.text, info->name) && !word_is(word.text, info->aliases))
			continue;
		parser->at = word.end;
		return able & parser_backends(parser) ||
		       parser_unsupported(parser, word.start, to_set ? "set" : "match", info->name,
					  able);
	}
	if (!to_set && peek_action(parser))
		return parser_expected(parser, "a field", NULL, "put 'then' before the actions");
	for (size_t i = 0; i < FIELD_COUNT; i++)
		suggestion_offer(&suggestion, rule_fields[i].name);
	for (size_t i = 0; i < FIELD_COUNT && !suggestion.best; i++)
		if (rule_fields[i].aliases && *closest_keyword(parser, rule_fields[i].aliases).text)
			suggestion.best = rule_fields[i].name;
	if (!to_set)
		suggestion_offer(&suggestion, "then");
	return parser_expected(parser, "a field", suggestion.best,
			       parser->rule->place ? "try udp.dport, ipv4.dst or bth.qp" :
						     "try op, len, tag or peer");
}

static bool add_term(struct parser *parser, const char *at, const struct rule_term *term)
{
	struct rule *rule = parser->rule;

	if (rule->term_count == RULE_TERMS_MAX)
		return parser_fail(parser, at, "a rule has at most %d terms; use 'goto' for more",
				   RULE_TERMS_MAX);
	if (rule->place && rule_find_term(rule, term->field))
		return parser_fail(parser, at, "%s is matched twice; keep one",
				   rule_fields[term->field].name);
	if (term->field == FIELD_SEED)
		rule->seed = term->value.min;
	else
		parser->terms[rule->term_count++] = *term;
	rule->on_colour |= term->field == FIELD_COLOUR;
	rule->numbered |= term->field == FIELD_NTH || term->field == FIELD_CHANCE;
	return true;
}

static bool takes_one_value(const struct parser *parser, enum rule_field field)
{
	return parser->rule->place || field == FIELD_CHANCE || field == FIELD_SEED;
}

/* "roce" has no row in fields.def, since it is shorthand for udp.dport=4791. */
static bool add_roce_term(struct parser *parser, const char *at)
{
	struct rule_term term = { .field = FIELD_UDP_DPORT, .value_count = 1 };

	if (!parser->rule->place)
		return parser_unsupported(parser, at, "match", "roce", ON_PACKETS);
	term.value.min = term.value.max = ROCE_PORT;
	term.value.mask = UINT16_MAX;
	return add_term(parser, at, &term);
}

static bool read_term(struct parser *parser)
{
	const char *start = parser_skip(parser), *symbol;
	struct rule_term term = { .value_count = 1 };
	enum comparison comparison = EQUAL;
	enum rule_field field;
	bool good;

	if (take_keyword(parser, "roce"))
		return add_roce_term(parser, start);
	if (!read_field(parser, false, &field))
		return false;
	term.field = (uint8_t)field;
	symbol = parser_skip(parser);
	if (!read_comparison(parser, &comparison))
		return false;
	term.negated = comparison == UNEQUAL;
	if (comparison != EQUAL &&
	    (takes_one_value(parser, field) || (!term.negated && !is_scalar(field))))
		return parser_fail(parser, symbol, "%s cannot be compared that way; use '='",
				   rule_fields[field].name);
	if (field == FIELD_CHANCE)
		good = read_share(parser, &term.value.share);
	else if (takes_one_value(parser, field))
		good = read_exact_value(parser, field, &term.value);
	else if (comparison == EQUAL || comparison == UNEQUAL)
		good = read_values(parser, &term);
	else
		good = read_bound(parser, comparison, &term);
	if (good && field == FIELD_NTH && !term.negated && !term.more && !term.value.max)
		return parser_fail(parser, start, "nth counts from 1; did you mean 'nth=1'?");
	return good && add_term(parser, start, &term);
}

bool read_terms(struct parser *parser)
{
	struct rule *rule = parser->rule;

	rule->terms = parser->terms;
	if (!take_keyword(parser, "all|any|*")) {
		while (!peek_terms_end(parser)) {
			if (!read_term(parser))
				return false;
			if (!take_symbol(parser, ","))
				take_keyword(parser, "and|&&");
		}
	}
	rule->terms = parser_keep(parser, parser->terms, rule->term_count * sizeof(*rule->terms));
	return rule->terms;
}
