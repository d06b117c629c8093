/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A short regular expression can cost regcomp() gigabytes, so each one is checked first. */

#include <ctype.h>
#include <stdlib.h>

#include "src/nic/filter.h"

#define LONGEST_PATTERN 256
#define LARGEST_BOUND 64
/* This limits the pattern's length with its repeats written out. */
#define LARGEST_EXPANSION 512
#define MAX_GROUPS 8

/* Returns the end of the escape, bracket expression or character at the start of the text. */
static const char *skip_atom(const char *text)
{
	if (*text == '\\' && text[1])
		return text + 2;
	if (*text++ != '[')
		return text;
	text += *text == '^';
	text += *text == ']';
	while (*text && *text != ']') {
		const char closer[] = { text[1], ']', '\0' };
		bool named = *text == '[' && text[1] && strchr(":.=", text[1]);
		const char *end = named ? strstr(text + 2, closer) : NULL;

		text = end ? end + 2 : text + 1;
	}
	return text + !!*text;
}

size_t nic_term_length(const char *text)
{
	const char *at = text;
	size_t depth = 0;

	for (; *at && (*at != ',' || depth); at = skip_atom(at)) {
		if (*at == '(' || *at == '{')
			depth++;
		else if (depth && (*at == ')' || *at == '}'))
			depth--;
	}
	return (size_t)(at - text);
}

/* Steps over "{2}", "{2,}" or "{2,5}", and returns the larger number. */
static uint64_t skip_bound(const char **at)
{
	uint64_t largest = 0;
	char *end = (char *)*at;

	do {
		end++;
		if (isdigit((unsigned char)*end))
			largest = max_u64(largest, strtoull(end, &end, 10));
	} while (*end == ',');
	*at = end + (*end == '}');
	return largest;
}

static bool is_repeat(char letter)
{
	return letter && strchr("*+?{", letter);
}

static const char *problem_at(const char *pattern, const char *at)
{
	if (*at == '\\' && (isalnum((unsigned char)at[1]) || (at[1] && strchr("<>`',", at[1]))))
		return "a backslash may only quote a special character; for a digit write [0-9]";
	if ((*at == '^' && at != pattern) || (*at == '$' && at[1]))
		return "^ and $ are not needed, since a pattern must match the whole name";
	if (*at == ')' && is_repeat(at[1]) && at[1] != '?')
		return "only ? may follow a group";
	if (is_repeat(*at))
		return "a repeat must follow one character or class; for any text write .*";
	return NULL;
}

const char *nic_pattern_problem(const char *pattern)
{
	uint64_t expansion = 0, groups = 0;

	if (strlen(pattern) > LONGEST_PATTERN)
		return "the pattern is longer than 256 bytes";
	for (const char *at = pattern; *at; expansion++) {
		const char *problem = problem_at(pattern, at);
		uint64_t bound = 0;

		if (problem)
			return problem;
		groups += *at == '(';
		at = skip_atom(at);
		if (*at == '{')
			bound = skip_bound(&at);
		else if (is_repeat(*at))
			at++;
		expansion += bound;
		if (bound > LARGEST_BOUND || expansion > LARGEST_EXPANSION || groups > MAX_GROUPS)
			return "the pattern is too complex: it may have 8 groups, and bounds up to 64";
	}
	return NULL;
}

/* regexec() finds the longest match at the earliest start, so it cannot miss a full match. */
bool nic_pattern_matches(const regex_t *pattern, const char *text)
{
	regmatch_t match;

	return *text && !regexec(pattern, text, 1, &match, 0) && !match.rm_so && !text[match.rm_eo];
}
