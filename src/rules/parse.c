/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses whole rules and rule files. */

#include "src/rules/parse.h"

#include <stdlib.h>
#include <string.h>

#include "src/rules/syntax.h"

#define RULE_FORM "write 'rule NAME match TERM... then ACTION'"

static bool read_clause(struct parser *parser, unsigned int *seen)
{
	static const char *const clauses[] = { "table", "prio|priority", "on" };
	struct word word = peek_word(parser);
	uint64_t prio;
	size_t i = 0;

	while (i < ARRAY_SIZE(clauses) && !take_key(parser, clauses[i]))
		i++;
	if (i == ARRAY_SIZE(clauses))
		return parser_expected(
			parser, "'match'",
			peek_comparison(parser) ?
				NULL :
				closest_keyword(parser, "match|then|table|prio|on").text,
			RULE_FORM);
	if (*seen & 1U << i)
		return parser_fail(parser, word.start, "'%s' is given twice; keep one", word.text);
	*seen |= 1U << i;
	if (word_is(word.text, "table"))
		return read_table_name(parser, &parser->rule->table);
	if (word_is(word.text, "on"))
		return read_place(parser);
	if (!read_number(parser, "a priority", UINT32_MAX, &prio))
		return false;
	parser->rule->prio = (uint32_t)prio;
	return true;
}

static bool read_heading(struct parser *parser)
{
	unsigned int seen = 0;

	if (!take_keyword(parser, "rule"))
		return parser_expected(parser, "'rule'", closest_keyword(parser, "rule").text,
				       RULE_FORM ", and end a line with \\ to continue it");
	if (peek_keyword(parser, "match|then") || parser_at_end(parser))
		return parser_expected(parser, "the rule's name", NULL, RULE_FORM);
	if (!read_text(parser, "the rule's name", &parser->rule->name))
		return false;
	while (!peek_keyword(parser, "match|then"))
		if (!read_clause(parser, &seen))
			return false;
	return true;
}

/* Keeps the rule's text with single spaces, so that a change of layout does not change the rule. */
static bool keep_text(struct parser *parser, const char *start)
{
	char *text = parser->text;
	size_t len = 0;

	for (const char *at = start; *at; at++) {
		if (*at != ' ' && *at != '\n')
			text[len++] = *at;
		else if (at[1] && at[1] != ' ' && at[1] != '\n')
			text[len++] = ' ';
	}
	text[len++] = '\0';
	parser->rule->text = parser_keep(parser, text, len);
	return parser->rule->text;
}

static bool read_rule(struct parser *parser)
{
	if (!read_heading(parser))
		return false;
	take_keyword(parser, "match");
	if (!read_terms(parser))
		return false;
	if (!take_keyword(parser, "then"))
		return parser_expected(parser, "'then'", NULL, "end the rule like 'then count'");
	return read_actions(parser);
}

static bool read_filter(struct parser *parser)
{
	take_keyword(parser, "match");
	return read_terms(parser) &&
	       (parser_at_end(parser) ||
		parser_expected(parser, "a field", NULL, "a filter has terms but no actions"));
}

static struct rule *parse_statement(struct parser *parser, bool (*read)(struct parser *parser))
{
	const char *start = parser_skip(parser);
	struct rule *rule = parser->rule = rule_create();

	if (!rule) {
		rule_errors_no_memory(parser->errors);
		return NULL;
	}
	statement_position(&parser->statement, start, &rule->line, &rule->column);
	if (!read(parser) || !keep_text(parser, start)) {
		rule_release(rule);
		return NULL;
	}
	rule->seed = hash_u64(rule->seed) ^
		     (rule->name ? hash_bytes(rule->name, strlen(rule->name)) : 0);
	return rule;
}

static bool next_statement(struct parser *parser, struct source *source)
{
	while (source_next(source, &parser->statement, parser->errors)) {
		parser->at = parser->statement.text;
		if (!parser_at_end(parser))
			return true;
	}
	return false;
}

static bool grow(struct rule_list *list, struct rule_errors *errors)
{
	struct rule **grown;

	if (list->count & (list->count - 1))
		return true;
	grown = realloc(list->rules, max_u64(1, list->count * 2) * sizeof(*grown));
	if (!grown) {
		rule_errors_no_memory(errors);
		return false;
	}
	list->rules = grown;
	return true;
}

/* Counts the rules before parsing them, which is far quicker and takes no memory. */
static bool is_within_limits(struct parser *parser, struct source source)
{
	size_t count = 0, len = (size_t)(source.end - source.at), before = parser->errors->count;

	while (len > RULE_SET_MAX * strlen("rule a then drop") && next_statement(parser, &source))
		if (++count > RULE_SET_MAX)
			return parser_fail(
				parser, parser->at,
				"this is over the limit of %d rules; merge some with masks or ranges",
				RULE_SET_MAX);
	return parser->errors->count == before;
}

/* A parser is too large for the stack of an application's thread. */
static struct parser *parser_open(const char *bytes, size_t len, struct rule_errors *errors)
{
	struct parser *parser = len > RULE_FILE_MAX ? NULL : calloc(1, sizeof(*parser));

	if (len > RULE_FILE_MAX) {
		rule_errors_add(errors, NULL, "the text is over the limit of %u MiB",
				RULE_FILE_MAX >> 20);
	} else if (!parser) {
		rule_errors_no_memory(errors);
	} else if (source_open(&parser->source, bytes, len, errors)) {
		parser->errors = errors;
		parser->at = parser->statement.text;
		return parser;
	}
	free(parser);
	return NULL;
}

static void parser_close(struct parser *parser)
{
	source_close(&parser->source);
	free(parser);
}

static void parse_rules(struct parser *parser, struct rule_list *list)
{
	while (parser->errors->count < RULE_ERRORS_MAX && next_statement(parser, &parser->source) &&
	       grow(list, parser->errors)) {
		list->rules[list->count] = parse_statement(parser, read_rule);
		list->count += !!list->rules[list->count];
	}
}

bool rule_list_parse(struct rule_list *list, const char *bytes, size_t len,
		     struct rule_errors *errors)
{
	size_t before = errors->count;
	struct parser *parser = parser_open(bytes, len, errors);

	*list = (struct rule_list){ 0 };
	if (!parser)
		return false;
	if (is_within_limits(parser, parser->source))
		parse_rules(parser, list);
	parser_close(parser);
	if (errors->count == before && before < RULE_ERRORS_MAX)
		return true;
	rule_list_free(list);
	return false;
}

void rule_list_free(struct rule_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		rule_release(list->rules[i]);
	free(list->rules);
	*list = (struct rule_list){ 0 };
}

struct rule_set *rule_set_parse(const char *bytes, size_t len, struct rule_errors *errors)
{
	struct rule_list list;
	struct rule_set *set;

	if (!rule_list_parse(&list, bytes, len, errors))
		return NULL;
	set = rule_set_build(list.rules, list.count, errors);
	rule_list_free(&list);
	return set;
}

struct rule_set *rule_set_load(const char *path, struct rule_errors *errors)
{
	size_t len = 0;
	char *bytes = rule_file_read(path, &len, errors);
	struct rule_set *set = bytes ? rule_set_parse(bytes, len, errors) : NULL;

	free(bytes);
	return set;
}

static bool is_one_statement(struct parser *parser, struct source source)
{
	size_t before = parser->errors->count;

	for (size_t count = 0; next_statement(parser, &source); count++)
		if (count)
			return parser_fail(parser, parser->at, "a filter is one line; join these");
	return parser->errors->count == before;
}

struct rule *rule_filter_parse(const char *terms, struct rule_errors *errors)
{
	struct parser *parser = parser_open(terms, strlen(terms), errors);
	struct rule *filter = NULL;

	if (!parser)
		return NULL;
	if (is_one_statement(parser, parser->source)) {
		next_statement(parser, &parser->source);
		filter = parse_statement(parser, read_filter);
	}
	parser_close(parser);
	return filter;
}
