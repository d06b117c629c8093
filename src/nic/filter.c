/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/nic/filter.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/text/text.h"

#define BLANKS " \t"

struct kind {
	const char *name;
	bool (*parse)(struct nic_term *term, const char *value, char *error);
};

PRINTF(3, 4) static bool refuse(const struct nic_term *term, char *error, const char *format, ...)
{
	int len = snprintf(error, NIC_ERROR_SIZE, "'%.100s': ", term->text);
	va_list args;

	va_start(args, format);
	vsnprintf(error + len, NIC_ERROR_SIZE - (size_t)len, format, args);
	va_end(args);
	text_make_printable(error);
	return false;
}

static bool parse_pattern(struct nic_term *term, const char *value, char *error)
{
	const char *problem = nic_pattern_problem(value);
	char message[128];
	int code;

	if (problem)
		return refuse(term, error, "%s", problem);
	code = regcomp(&term->pattern, value, REG_EXTENDED);
	term->has_pattern = !code;
	if (!code)
		return true;
	regerror(code, &term->pattern, message, sizeof(message));
	return refuse(term, error, "not a regular expression: %s", message);
}

static bool parse_number(struct nic_term *term, const char *value, char *error)
{
	char *end;
	unsigned long long number = strtoull(value, &end, 10);

	term->number = (uint32_t)number;
	if (isdigit((unsigned char)*value) && !*end && number <= INT32_MAX)
		return true;
	return refuse(term, error, "it takes a whole number%s",
		      term->kind == NIC_NUMA ? ", or local" : "");
}

static bool parse_numa(struct nic_term *term, const char *value, char *error)
{
	term->local = !strcasecmp(value, "local");
	return term->local || parse_number(term, value, error);
}

static bool parse_speed(struct nic_term *term, const char *value, char *error)
{
	const char *unit = nic_parse_gbps(value, &term->number);

	return (unit && text_list_find("|g|gbps|gb/s", '|', unit) >= 0) ||
	       refuse(term, error, "it takes a number of Gb/s, such as 100 or 2.5");
}

static bool parse_link(struct nic_term *term, const char *value, char *error)
{
	if (text_list_find("ib|infiniband", '|', value) >= 0)
		term->word = "ib";
	else if (text_list_find("eth|ethernet|roce", '|', value) >= 0)
		term->word = "eth";
	else if (text_list_find("cxi|slingshot", '|', value) >= 0)
		term->word = "cxi";
	return term->word || refuse(term, error, "it takes ib, eth or cxi");
}

static bool parse_state(struct nic_term *term, const char *value, char *error)
{
	static const char states[] = "active|down|init|armed|active_defer";

	term->word = value;
	return text_list_find(states, '|', value) >= 0 ||
	       refuse(term, error, "it takes %s", states);
}

static const struct kind kinds[NIC_KIND_COUNT] = {
	[NIC_NAME] = { "name", parse_pattern }, [NIC_NETDEV] = { "netdev", parse_pattern },
	[NIC_PORT] = { "port", parse_number },	[NIC_STATE] = { "state", parse_state },
	[NIC_SPEED] = { "speed", parse_speed }, [NIC_LINK] = { "link", parse_link },
	[NIC_NUMA] = { "numa", parse_numa },	[NIC_NTH_DEVICE] = { "nth_device", parse_number },
	[NIC_NTH] = { "nth", parse_number },
};

static bool parse_kind(struct nic_term *term, size_t len, char *error)
{
	char name[32];
	struct suggestion suggestion = { .typed = name };

	text_copy(name, min_u64(sizeof(name), len + 1), term->text);
	for (term->kind = 0; term->kind < NIC_KIND_COUNT; term->kind++) {
		if (!strcmp(name, kinds[term->kind].name))
			return true;
		suggestion_offer(&suggestion, kinds[term->kind].name);
	}
	if (suggestion.best)
		return refuse(term, error, "unknown term; did you mean %s?", suggestion.best);
	return refuse(term, error,
		      "a term starts with name=, netdev=, port=, state=, speed=, speed>=, link=, "
		      "numa=, nth= or nth_device=");
}

static bool parse_term(struct nic_term *term, char *error)
{
	size_t len = strcspn(term->text, "=<>!" BLANKS);
	const char *value = term->text + len + strspn(term->text + len, BLANKS);

	if (!parse_kind(term, len, error))
		return false;
	term->at_least = term->kind == NIC_SPEED && *value == '>';
	value += term->at_least;
	if (*value++ != '=')
		return refuse(term, error, "%s must be followed by =%s", kinds[term->kind].name,
			      term->kind == NIC_SPEED ? " or >= (quote it from the shell)" : "");
	value += strspn(value, BLANKS);
	if (!*value)
		return refuse(term, error, "the value is missing");
	return kinds[term->kind].parse(term, value, error);
}

/* Cuts the next term from the text, without the blanks around it. */
static const char *next_term(char **rest)
{
	char *text = *rest + strspn(*rest, BLANKS);
	size_t len = nic_term_length(text);

	*rest = text[len] ? text + len + 1 : NULL;
	while (len && strchr(BLANKS, text[len - 1]))
		len--;
	text[len] = '\0';
	return text;
}

static bool add_reason(struct nic_filter *filter, const struct nic_term *term)
{
	char *before = filter->reasons[term->kind], *reason;

	if (asprintf(&reason, "%s%s%s", before ? before : "", before ? "," : "", term->text) < 0)
		return false;
	free(before);
	filter->reasons[term->kind] = reason;
	return true;
}

static int parse_terms(struct nic_filter *filter, char *error)
{
	for (char *rest = *filter->text ? filter->text : NULL; rest;) {
		struct nic_term *term;

		if (filter->count == NIC_MAX_TERMS) {
			snprintf(error, NIC_ERROR_SIZE, "more than %d terms", NIC_MAX_TERMS);
			return -EINVAL;
		}
		term = &filter->terms[filter->count++];
		term->text = next_term(&rest);
		if (!parse_term(term, error))
			return -EINVAL;
		if (!add_reason(filter, term))
			return -ENOMEM;
		filter->local |= term->local;
	}
	return 0;
}

int nic_filter_parse(const char *text, struct nic_filter **parsed, char *error)
{
	size_t len = strnlen(text, NIC_FILTER_LIMIT + 1);
	struct nic_filter *filter;
	int failure;

	if (len > NIC_FILTER_LIMIT) {
		snprintf(error, NIC_ERROR_SIZE, "longer than %d bytes", NIC_FILTER_LIMIT);
		return -EINVAL;
	}
	filter = calloc(1, sizeof(*filter) + len + 1);
	if (!filter)
		return -ENOMEM;
	memcpy(filter->text, text, len + 1);
	failure = parse_terms(filter, error);
	if (failure)
		nic_filter_free(filter);
	else
		*parsed = filter;
	return failure;
}

void nic_filter_free(struct nic_filter *filter)
{
	for (size_t i = 0; i < filter->count; i++)
		if (filter->terms[i].has_pattern)
			regfree(&filter->terms[i].pattern);
	for (size_t i = 0; i < NIC_KIND_COUNT; i++)
		free(filter->reasons[i]);
	free(filter);
}
