/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses a rule's actions, which follow "then". */

#include <string.h>

#include <rdma/fi_errno.h>

#include "src/rules/syntax.h"

#define MAX_DESTS 64
#define LONGEST_DELAY_H 24

#define ERROR(name)              \
	{                        \
#name, FI_##name \
	}
static const struct named_value errors[] = {
	ERROR(EPERM),	     ERROR(ENOENT),	  ERROR(EINTR),	       ERROR(EIO),
	ERROR(E2BIG),	     ERROR(EBADF),	  ERROR(EAGAIN),       ERROR(ENOMEM),
	ERROR(EACCES),	     ERROR(EFAULT),	  ERROR(EBUSY),	       ERROR(ENODEV),
	ERROR(EINVAL),	     ERROR(EMFILE),	  ERROR(ENOSPC),       ERROR(ENOSYS),
	ERROR(ENOMSG),	     ERROR(ENODATA),	  ERROR(EOVERFLOW),    ERROR(EMSGSIZE),
	ERROR(ENOPROTOOPT),  ERROR(EOPNOTSUPP),	  ERROR(EADDRINUSE),   ERROR(EADDRNOTAVAIL),
	ERROR(ENETDOWN),     ERROR(ENETUNREACH),  ERROR(ECONNABORTED), ERROR(ECONNRESET),
	ERROR(ENOBUFS),	     ERROR(EISCONN),	  ERROR(ENOTCONN),     ERROR(ESHUTDOWN),
	ERROR(ETIMEDOUT),    ERROR(ECONNREFUSED), ERROR(EHOSTDOWN),    ERROR(EHOSTUNREACH),
	ERROR(EALREADY),     ERROR(EINPROGRESS),  ERROR(EREMOTEIO),    ERROR(ECANCELED),
	ERROR(EKEYREJECTED), ERROR(EOTHER),	  ERROR(ETOOSMALL),    ERROR(EOPBADSTATE),
	ERROR(EBADFLAGS),    ERROR(ENOEQ),	  ERROR(EDOMAIN),      ERROR(ENOCQ),
	ERROR(ECRC),	     ERROR(ETRUNC),	  ERROR(ENOKEY),       ERROR(ENOAV),
	ERROR(EOVERRUN),     ERROR(ENORX),	  { "EPIPE", EPIPE },  { "EPROTO", EPROTO },
};

static bool read_action(struct parser *parser, struct rule_action *action);

static bool read_nothing(struct parser *parser UNUSED, struct rule_action *action UNUSED)
{
	return true;
}

static bool read_label(struct parser *parser, struct rule_action *action)
{
	const char *start = parser_skip(parser);

	if (*start == '=')
		return parser_fail(
			parser, start,
			"'tag N' takes no '='; to change a message's tag, write 'set tag=N'");
	if (!read_number(parser, "a label", UINT32_MAX, &action->number))
		return false;
	return action->number || parser->rule->place ||
	       parser_fail(parser, start, "label 0 means no label; use 1 or more");
}

static bool read_goto(struct parser *parser, struct rule_action *action)
{
	const char *start = parser->at;

	if (take_key(parser, "table") && (parser_at_end(parser) || *parser->at == ','))
		parser->at = start;
	return read_table_name(parser, &action->table);
}

static bool read_set(struct parser *parser, struct rule_action *action)
{
	struct rule_term term = { .value_count = 1 };
	enum rule_field field;

	if (!read_field(parser, true, &field))
		return false;
	term.field = (uint8_t)field;
	if (!take_symbol(parser, "="))
		return parser_expected(parser, "'='", NULL, "write 'set FIELD=VALUE'");
	return read_exact_value(parser, field, &term.value) &&
	       (action->set = parser_keep(parser, &term, sizeof(term)));
}

static bool read_dest(struct parser *parser, struct rule_dest *dest)
{
	*dest = (struct rule_dest){ .kind = DEST_PEER };
	if (parser->rule->place)
		return read_packet_dest(parser, dest);
	take_key(parser, "peer");
	return read_number(parser, "a peer's fi_addr_t", UINT64_MAX - 1, &dest->number);
}

static bool keep_dests(struct parser *parser, struct rule_action *action,
		       const struct rule_dest *dests, size_t count)
{
	action->dest_count = count;
	action->dests = parser_keep(parser, dests, count * sizeof(*dests));
	return action->dests;
}

static bool read_to(struct parser *parser, struct rule_action *action)
{
	struct rule_dest dest;

	return read_dest(parser, &dest) && keep_dests(parser, action, &dest, 1);
}

static bool take_another_dest(struct parser *parser)
{
	const char *before = parser->at;

	take_symbol(parser, ",");
	if (!parser_at_end(parser) && !peek_action(parser) &&
	    (parser->rule->place || peek_keyword(parser, "peer") ||
	     (*parser->at >= '0' && *parser->at <= '9')))
		return true;
	parser->at = before;
	return false;
}

static bool read_mirror(struct parser *parser, struct rule_action *action)
{
	struct rule_dest dests[MAX_DESTS];
	size_t count = 0;

	do {
		if (count == MAX_DESTS)
			return parser_fail(parser, parser->at,
					   "a mirror has at most %d destinations; add another",
					   MAX_DESTS);
		if (!read_dest(parser, &dests[count++]))
			return false;
	} while (take_another_dest(parser));
	return keep_dests(parser, action, dests, count);
}

static bool read_sample(struct parser *parser, struct rule_action *action)
{
	struct rule_action sampled;

	if (!read_share(parser, &action->share))
		return false;
	if (peek_keyword(parser, "sample|meter"))
		return parser_fail(parser, parser->at,
				   "this action cannot be sampled; match on 'chance' instead");
	parser->rule->numbered = true;
	return read_action(parser, &sampled) &&
	       (action->sampled = parser_keep(parser, &sampled, sizeof(sampled)));
}

static bool read_delay(struct parser *parser, struct rule_action *action)
{
	const char *start = parser_skip(parser);

	if (!read_duration(parser, &action->number))
		return false;
	return action->number <= LONGEST_DELAY_H * 3600 * NS_PER_S ||
	       parser_fail(parser, start, "the delay is too long; the maximum is %dh",
			   LONGEST_DELAY_H);
}

static bool read_errno(struct parser *parser, struct rule_action *action)
{
	struct suggestion suggestion = { 0 };
	struct word word;

	take_symbol(parser, "-");
	word = peek_word(parser);
	if (*word.text >= '1' && *word.text <= '9')
		return read_number(parser, "an error number", INT16_MAX, &action->number);
	suggestion.typed = without_fi_prefix(word.text);
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		if (word_is(suggestion.typed, errors[i].name)) {
			parser->at = word.end;
			action->number = errors[i].value;
			return true;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		suggestion_offer(&suggestion, errors[i].name);
	return parser_expected(parser, "an error", suggestion.best,
			       "try EIO, ETIMEDOUT or another from fi_errno(3)");
}

static bool read_action(struct parser *parser, struct rule_action *action)
{
	static bool (*const readers[ACTION_KINDS])(struct parser *, struct rule_action *) = {
#define ACTION(id, name, reader, ...) reader,
#include "src/rules/actions.def"
#undef ACTION
	};
	struct word word = peek_word(parser);
	struct suggestion suggestion = { .typed = word.text };
	const struct action_info *info;

	memset(action, 0, sizeof(*action));
	action->kind = action_named(word.text);
	if (action->kind == ACTION_KINDS) {
		for (size_t i = 0; i < ACTION_KINDS; i++)
			suggestion_offer(&suggestion, rule_actions[i].name);
		return parser_expected(parser, "an action", suggestion.best,
				       "try count, drop, delay or meter");
	}
	info = &rule_actions[action->kind];
	if (!(info->backends & parser_backends(parser)))
		return parser_unsupported(parser, word.start, "do", info->name, info->backends);
	parser->at = word.end;
	if (strchr(info->usage, ' ') && (parser_at_end(parser) || *parser->at == ','))
		return parser_fail(parser, parser->at, "'%s' needs more; write it like '%s'",
				   info->name, info->usage);
	parser->rule->alters |= info->alters;
	return readers[action->kind](parser, action);
}

static bool check_order(struct parser *parser, const char *at, const struct rule_action *action)
{
	const struct action_info *info = &rule_actions[action->kind];

	for (const struct rule_action *earlier = parser->actions; earlier < action; earlier++) {
		const char *name = rule_actions[earlier->kind].name;

		if (earlier->kind == action->kind &&
		    (info->terminates || info->never_after & 1U << earlier->kind))
			return parser_fail(parser, at, "'%s' is given twice; keep one", name);
		if (rule_actions[earlier->kind].terminates && info->terminates)
			return parser_fail(parser, at, "'%s' and '%s' both end the rule; keep one",
					   name, info->name);
		if (rule_actions[earlier->kind].terminates ||
		    info->never_after & 1U << earlier->kind)
			return parser_fail(parser, at, "'%s' cannot follow '%s'; put it first",
					   info->name, name);
	}
	return true;
}

bool read_actions(struct parser *parser)
{
	struct rule *rule = parser->rule;
	size_t count = 0;

	do {
		const char *start = parser_skip(parser);

		if (count == RULE_ACTIONS_MAX)
			return parser_fail(parser, start,
					   "a rule has at most %d actions; use 'goto' for more",
					   RULE_ACTIONS_MAX);
		if (!read_action(parser, &parser->actions[count]) ||
		    !check_order(parser, start, &parser->actions[count]))
			return false;
		count++;
		take_symbol(parser, ",");
	} while (!parser_at_end(parser));
	rule->action_count = (uint16_t)count;
	rule->actions = parser_keep(parser, parser->actions, count * sizeof(*rule->actions));
	return rule->actions;
}
