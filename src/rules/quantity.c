/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses numbers with units, and reports the errors in them. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "src/rules/syntax.h"

static const struct unit no_units[] = { { NULL, 0 } };

static bool read_decimal(struct parser *parser, const char *what, struct decimal *number)
{
	const char *start = parser_skip(parser), *end = start;

	switch (decimal_read(&end, number)) {
	case DECIMAL_MISSING:
		return parser_expected(parser, what, NULL, "write a number, as in 12 or 0x1f");
	case DECIMAL_TOO_LARGE:
		return parser_fail(parser, start, "%s must fit in 64 bits; use a smaller one",
				   what);
	case DECIMAL_TOO_FINE:
		return parser_fail(parser, start, "%s has too many decimals; give at most 9", what);
	default:
		parser->at = end;
		return true;
	}
}

static bool refuse_unit(struct parser *parser, const struct word *word, const struct unit *units)
{
	char known[128] = "";

	if (!units->names)
		return parser_fail(parser, word->start,
				   "unexpected '%.48s' in a number; hexadecimal needs 0x in front",
				   word->text);
	for (const struct unit *unit = units; unit->names; unit++)
		snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%.*s",
			 unit == units ? "" : ", ", (int)strcspn(unit->names, "|"), unit->names);
	return parser_fail(parser, word->start, "unknown unit '%.48s'; use one of %s", word->text,
			   known);
}

static bool read_unit(struct parser *parser, const struct unit *units, const struct unit **unit)
{
	const char *after_number = parser->at;
	struct word word = peek_identifier(parser);

	*unit = unit_find(units, word.text);
	if (*unit) {
		parser->at = word.end;
		return true;
	}
	parser->at = after_number;
	return !*word.text || word.start != after_number || refuse_unit(parser, &word, units);
}

bool read_quantity(struct parser *parser, const char *what, const struct unit *units,
		   uint64_t *value, const struct unit **unit)
{
	const char *start = parser_skip(parser);
	struct decimal number;
	uint64_t factor;

	if (!read_decimal(parser, what, &number) || !read_unit(parser, units, unit))
		return false;
	factor = *unit ? (*unit)->factor : 1;
	if (*unit && factor == 1 && number.fraction)
		return parser_fail(parser, start, "%s must be whole in this unit; round it", what);
	if (!*unit && number.fraction)
		return parser_fail(parser, start, "%s must be whole; round it%s", what,
				   units->names ? " or give a unit" : "");
	if (!decimal_multiply(&number, factor, value))
		return parser_fail(parser, start, "%s must fit in 64 bits; use a smaller one",
				   what);
	return true;
}

bool read_number(struct parser *parser, const char *what, uint64_t max, uint64_t *value)
{
	const char *start = parser_skip(parser);
	const struct unit *unit;

	if (!read_quantity(parser, what, no_units, value, &unit))
		return false;
	return *value <= max ||
	       parser_fail(parser, start, "%s is too large; the maximum is %" PRIu64, what, max);
}

bool read_duration(struct parser *parser, uint64_t *ns)
{
	const char *start = parser_skip(parser);
	const struct unit *unit;

	if (!read_quantity(parser, "a time", time_units, ns, &unit))
		return false;
	return unit || !*ns ||
	       parser_fail(parser, start, "a time needs a unit; did you mean '%" PRIu64 "us'?",
			   *ns);
}

bool read_share(struct parser *parser, struct rule_share *share)
{
	const char *start = parser_skip(parser);
	struct decimal number;
	uint64_t some, of = 1;

	if (decimal_read(&(const char *){ start }, &number) == DECIMAL_MISSING)
		return parser_expected(parser, "a share", NULL, "write 1/10, 0.1 or 10%");
	if (!read_decimal(parser, "a share", &number))
		return false;
	if (take_symbol(parser, "%"))
		of = 100;
	else if (take_symbol(parser, "/") && !read_number(parser, "a share", UINT32_MAX, &of))
		return false;
	some = number.whole * number.scale + number.fraction;
	if (!of || number.whole > of || some > of * number.scale)
		return parser_fail(parser, start,
				   "a share is from 0 to 1; write 1/10, 0.1 or 10%%");
	of *= number.scale;
	if (of > UINT32_MAX)
		return parser_fail(parser, start, "the share is too fine; give fewer decimals");
	*share = (struct rule_share){ (uint32_t)some, (uint32_t)of };
	return true;
}
