/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_SYNTAX_H
#define SRC_RULES_SYNTAX_H

/*
 * This header declares the parts of the parser. Each function skips spaces first. A take_ function
 * advances only if what it wants is next, and a read_ function adds an error if it is not.
 */

#include "src/rules/source.h"
#include "src/text/quantity.h"
#include "src/text/text.h"

#define RULE_TERMS_MAX 32
#define RULE_ACTIONS_MAX 16
#define RULE_VALUES_MAX 256

struct parser {
	struct statement statement;
	struct source source;
	const char *at;
	struct rule *rule;
	struct rule_errors *errors;
	struct rule_term terms[RULE_TERMS_MAX];
	struct rule_action actions[RULE_ACTIONS_MAX];
	char text[RULE_LINE_MAX + 1]; /* This is the statement with single spaces. */
};

struct word {
	const char *start;
	const char *end;
	char text[RULE_NAME_MAX + 2]; /* The extra byte shows that a name is too long. */
};

/* scan.c */
/* parser_fail() and parser_expected() add an error and return false. */
bool parser_fail(struct parser *parser, const char *at, const char *format, ...) PRINTF(3, 4);
/*
 * Reports "expected WHAT, not 'word'", and then the suggestion if there is one, or else the hint.
 */
bool parser_expected(struct parser *parser, const char *what, const char *suggestion,
		     const char *hint);
/* Calls rule_keep(), and adds an error if there is no memory. */
void *parser_keep(struct parser *parser, const void *bytes, size_t size);
const char *parser_skip(struct parser *parser);
bool parser_at_end(struct parser *parser);
/* Returns the text up to the next space, comma or comparison, which may be empty. */
struct word peek_word(struct parser *parser);
/* Returns the next run of letters, digits and '_'. */
struct word peek_identifier(struct parser *parser);
/* Returns whether a word and then a comparison come next. */
bool peek_comparison(struct parser *parser);
/* Keywords are separated by '|', and match in any letter case. */
bool word_is(const char *word, const char *keywords);
const char *without_fi_prefix(const char *word);
bool peek_keyword(struct parser *parser, const char *keywords);
bool take_keyword(struct parser *parser, const char *keywords);
/* Returns ACTION_KINDS if no action has that name. */
enum action_kind action_named(const char *name);
bool peek_action(struct parser *parser);
bool take_symbol(struct parser *parser, const char *symbol);
/* Takes one of the keywords, and then an optional '='. */
bool take_key(struct parser *parser, const char *keywords);
/* Returns the keyword of which the next word may be a misspelling, or else an empty word. */
struct word closest_keyword(struct parser *parser, const char *keywords);
/* Reads a word, or any text in quotes. */
bool read_text(struct parser *parser, const char *what, const char **text);
bool read_table_name(struct parser *parser, const char **name);

/* quantity.c defines the next four functions. *unit is NULL if the number has no unit. */
bool read_quantity(struct parser *parser, const char *what, const struct unit *units,
		   uint64_t *value, const struct unit **unit);
bool read_number(struct parser *parser, const char *what, uint64_t max, uint64_t *value);
bool read_duration(struct parser *parser, uint64_t *ns);
bool read_share(struct parser *parser, struct rule_share *share);

/* terms.c */
bool read_terms(struct parser *parser);
/* Reads a field that the rule's back ends can match, or can set if to_set is true. */
bool read_field(struct parser *parser, bool to_set, enum rule_field *field);
/* Reads one value with an optional mask, but no range. */
bool read_exact_value(struct parser *parser, enum rule_field field, union rule_value *value);

/* actions.c */
bool read_actions(struct parser *parser);

/* meter_syntax.c */
bool read_meter(struct parser *parser, struct rule_action *action);
bool read_link(struct parser *parser, struct rule_action *action);

/* packet_syntax.c */
/* Reads what follows "on". */
bool read_place(struct parser *parser);
bool read_address(struct parser *parser, enum field_type type, union rule_value *value);
bool read_packet_dest(struct parser *parser, struct rule_dest *dest);
bool read_push_vlan(struct parser *parser, struct rule_action *action);
bool read_encap(struct parser *parser, struct rule_action *action);
bool read_decap(struct parser *parser, struct rule_action *action);

/* Returns a mask of the back ends that might take the rule. */
static inline unsigned int parser_backends(const struct parser *parser)
{
	enum rule_backend backend = rule_backend_of(parser->rule);

	return backend == BACKEND_AUTO ? ON_PACKETS : 1U << backend;
}

/* Reports a field or action that only the back ends in the mask 'able' support. Returns false. */
bool parser_unsupported(struct parser *parser, const char *at, const char *verb, const char *name,
			unsigned int able);

#endif
