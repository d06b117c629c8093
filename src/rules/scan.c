/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This is the parser's lexer and its error reporting. Nothing here depends on the job's locale. */

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "src/rules/syntax.h"

#define SPACES " \n"
#define COMPARISONS "=<>!"

bool parser_fail(struct parser *parser, const char *at, const char *format, ...)
{
	struct rule_error *error;
	char cause[sizeof(error->cause)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	error = rule_errors_add(parser->errors, parser->rule, "%s", cause);
	if (error)
		statement_position(&parser->statement, at, &error->line, &error->column);
	return false;
}

bool parser_expected(struct parser *parser, const char *what, const char *suggestion,
		     const char *hint)
{
	struct word word = peek_word(parser);
	char found[64] = "the end of the line";

	if (*word.text)
		snprintf(found, sizeof(found), "'%.48s'", word.text);
	else if (*word.start)
		snprintf(found, sizeof(found), "'%c'", *word.start);
	if (suggestion && *suggestion)
		return parser_fail(parser, word.start, "expected %s, not %s; did you mean '%s'?",
				   what, found, suggestion);
	return parser_fail(parser, word.start, "expected %s, not %s; %s", what, found, hint);
}

bool parser_unsupported(struct parser *parser, const char *at, const char *verb, const char *name,
			unsigned int able)
{
	const struct rule_place *place = parser->rule->place;
	const char *hint = "remove 'on DEVICE' to act on operations";

	if (!able)
		return parser_fail(parser, at, "no back end can %s '%s'; see fiscope-rules(5)",
				   verb, name);
	if (able & ON_PACKETS)
		hint = place ? "name another with 'via'" :
			       "add 'on DEVICE ingress' before 'match' to act on packets";
	if (place && place->backend == BACKEND_AUTO)
		return parser_fail(parser, at, "no packet back end can %s '%s'; %s", verb, name,
				   hint);
	return parser_fail(parser, at, "the %s back end cannot %s '%s'; %s",
			   rule_backend_names[rule_backend_of(parser->rule)], verb, name, hint);
}

void *parser_keep(struct parser *parser, const void *bytes, size_t size)
{
	void *kept = rule_keep(parser->rule, bytes, size);

	if (!kept)
		parser_fail(parser, parser->at, "out of memory");
	return kept;
}

const char *parser_skip(struct parser *parser)
{
	while (*parser->at == ' ' || *parser->at == '\n')
		parser->at++;
	return parser->at;
}

bool parser_at_end(struct parser *parser)
{
	return !*parser_skip(parser);
}

static struct word word_of(const char *start, size_t len)
{
	struct word word;

	word.start = start;
	word.end = start + len;
	len = min_u64(len, sizeof(word.text) - 1);
	memcpy(word.text, start, len);
	word.text[len] = '\0';
	return word;
}

/* Matches the UTF-8 of "≤", "≥" and "≠". */
static bool is_wide_comparison(const char *at)
{
	return at[0] == '\xe2' && at[1] == '\x89' && at[2] && strchr("\xa0\xa4\xa5", at[2]);
}

static size_t word_len(const char *start)
{
	size_t len = strcspn(start, SPACES COMPARISONS ",\"\xe2");

	while (start[len] == '\xe2' && !is_wide_comparison(start + len))
		len += 1 + strcspn(start + len + 1, SPACES COMPARISONS ",\"\xe2");
	return len;
}

struct word peek_word(struct parser *parser)
{
	const char *start = parser_skip(parser);

	return word_of(start, word_len(start));
}

static char lower_case(char letter)
{
	return (char)(letter >= 'A' && letter <= 'Z' ? letter + 'a' - 'A' : letter);
}

struct word peek_identifier(struct parser *parser)
{
	const char *start = parser_skip(parser), *end = start;

	while ((lower_case(*end) >= 'a' && lower_case(*end) <= 'z') ||
	       (*end >= '0' && *end <= '9') || *end == '_' || (*end & 0x80))
		end++;
	return word_of(start, (size_t)(end - start));
}

bool peek_comparison(struct parser *parser)
{
	const char *start = parser_skip(parser), *after = start + word_len(start);

	if (after == start)
		return false;
	after += strspn(after, SPACES);
	return (*after && strchr(COMPARISONS, *after)) || is_wide_comparison(after);
}

bool word_is(const char *word, const char *keywords)
{
	for (const char *at = keywords; at; at = strchr(at, '|'), at = at ? at + 1 : NULL) {
		size_t len = 0;

		while (word[len] && word[len] != '|' &&
		       lower_case(word[len]) == lower_case(at[len]))
			len++;
		if (!word[len] && (!at[len] || at[len] == '|'))
			return true;
	}
	return false;
}

const char *without_fi_prefix(const char *word)
{
	bool prefixed = lower_case(word[0]) == 'f' && lower_case(word[1]) == 'i' && word[2] == '_';

	return prefixed ? word + strlen("fi_") : word;
}

bool peek_keyword(struct parser *parser, const char *keywords)
{
	return word_is(peek_word(parser).text, keywords);
}

bool take_keyword(struct parser *parser, const char *keywords)
{
	struct word word = peek_word(parser);

	if (!word_is(word.text, keywords))
		return false;
	parser->at = word.end;
	return true;
}

enum action_kind action_named(const char *name)
{
	enum action_kind kind = 0;

	while (kind < ACTION_KINDS && !word_is(name, rule_actions[kind].name))
		kind++;
	return kind;
}

bool peek_action(struct parser *parser)
{
	return action_named(peek_word(parser).text) != ACTION_KINDS;
}

bool take_symbol(struct parser *parser, const char *symbol)
{
	if (*parser_skip(parser) != *symbol || strncmp(parser->at, symbol, strlen(symbol)) != 0)
		return false;
	parser->at += strlen(symbol);
	return true;
}

bool take_key(struct parser *parser, const char *keywords)
{
	if (!take_keyword(parser, keywords))
		return false;
	take_symbol(parser, "=");
	return true;
}

struct word closest_keyword(struct parser *parser, const char *keywords)
{
	struct word typed = peek_word(parser), closest = word_of(keywords, 0);
	struct suggestion suggestion = { .typed = typed.text };

	for (const char *at = keywords; *at; at += *at == '|') {
		struct word keyword = word_of(at, strcspn(at, "|"));

		suggestion_offer(&suggestion, keyword.text);
		if (suggestion.best == keyword.text) {
			closest = keyword;
			suggestion.best = closest.text;
		}
		at = keyword.end;
	}
	return closest;
}

bool read_text(struct parser *parser, const char *what, const char **text)
{
	struct word word = peek_word(parser);
	const char *start = word.start, *after = word.end;
	char *kept;

	if (*start == '"' || *start == '\'') {
		const char *close = strchr(start + 1, *start);

		if (!close)
			return parser_fail(parser, start, "this quote is never closed; add a %c",
					   *start);
		word = word_of(start + 1, (size_t)(close - start - 1));
		after = close + 1;
	}
	if (!*word.text)
		return parser_expected(parser, what, NULL, "give one");
	if (word.end - word.start > RULE_NAME_MAX)
		return parser_fail(parser, start, "%s is over the limit of %d bytes; shorten it",
				   what, RULE_NAME_MAX);
	text_make_printable(word.text);
	kept = parser_keep(parser, word.text, strlen(word.text) + 1);
	parser->at = after;
	*text = kept;
	return kept;
}

bool read_table_name(struct parser *parser, const char **name)
{
	if (peek_keyword(parser, "match|then"))
		return parser_expected(parser, "a table's name", NULL, "give a word or a number");
	if (!read_text(parser, "a table's name", name))
		return false;
	for (char *at = (char *)*name; *at; at++)
		*at = lower_case(*at);
	return true;
}
