/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/source.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

/* Word processors and other systems put these variants in place of plain characters. */
static const struct {
	const char *plain;
	const char *variants;
} equivalents[] = {
	{ "\n", "\r\u2028\u2029" },
	{ " ", "\t\v\f\x1a\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
	       "\u200b\u200c\u200d\u200e\u200f\u202f\u205f\u2060\u3000\ufeff" },
	{ "\"", "\u2018\u2019\u201a\u201b\u201c\u201d\u201e" },
	{ "-", "\u2010\u2011\u2012\u2013" },
	{ "\u00b5", "\u03bc\u039c" },
};

static void text_position(const char *text, const char *at, uint32_t first_line, uint32_t *line,
			  uint32_t *column)
{
	*line = first_line;
	*column = 1;
	for (const char *from = text; from < at; from++) {
		if (*from == '\n') {
			++*line;
			*column = 1;
		} else if ((*from & 0xc0) != 0x80) {
			++*column;
		}
	}
}

static void refuse_encoding(const char *bytes, const char *wrong, struct rule_errors *errors)
{
	struct rule_error *error = rule_errors_add(
		errors, NULL, "byte 0x%02x is not UTF-8; save the text as UTF-8", (uint8_t)*wrong);

	if (error)
		text_position(bytes, wrong, 1, &error->line, &error->column);
}

/* Validates UTF-8 by converting it to itself. Returns an errno, and advances both pointers. */
static int copy_utf8(const char **from, size_t len, char **to)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-8");
	size_t room = len;
	int error = 0;

	if (converter == (iconv_t)-1)
		return ENOMEM;
	if (iconv(converter, (char **)from, &len, to, &room) == (size_t)-1)
		error = EILSEQ;
	iconv_close(converter);
	return error;
}

bool source_open(struct source *source, const char *bytes, size_t len, struct rule_errors *errors)
{
	char *text = malloc(len + 1), *end = text;
	const char *rest = bytes;
	int error = text ? copy_utf8(&rest, len, &end) : ENOMEM;

	if (error == EILSEQ)
		refuse_encoding(bytes, rest, errors);
	else if (error)
		rule_errors_no_memory(errors);
	if (error) {
		free(text);
		return false;
	}
	*end = '\0';
	*source = (struct source){ .text = text, .at = text, .end = end };
	if (!strncmp(text, "\ufeff", strlen("\ufeff")))
		source->at += strlen("\ufeff");
	return true;
}

void source_close(struct source *source)
{
	free(source->text);
}

struct character {
	char bytes[8];
};

static struct character next_character(struct source *source)
{
	struct character next = { { *source->at++ } };

	if (likely(*next.bytes >= ' ' && *next.bytes <= '~'))
		return next;
	for (size_t i = 1; i < sizeof(next.bytes) - 1 && (*source->at & 0xc0) == 0x80; i++)
		next.bytes[i] = *source->at++;
	source->at += *next.bytes == '\r' && *source->at == '\n';
	for (size_t i = 0; *next.bytes && i < ARRAY_SIZE(equivalents); i++)
		if (strstr(equivalents[i].variants, next.bytes))
			memcpy(next.bytes, equivalents[i].plain, strlen(equivalents[i].plain) + 1);
	return next;
}

/* Returns the character's code if it is a control character, or else -1. */
static int control_code(struct character character)
{
	uint8_t first = (uint8_t)character.bytes[0], second = (uint8_t)character.bytes[1];

	if (first < ' ' || first == 0x7f)
		return first;
	return first == 0xc2 && second < 0xa0 ? second : -1;
}

/* Blanks out a backslash that ends the line, and says whether there was one. */
static bool take_continuation(char *text, size_t len)
{
	while (len && text[len - 1] == ' ')
		len--;
	if (!len || text[len - 1] != '\\')
		return false;
	text[len - 1] = ' ';
	return true;
}

static bool give_up(struct statement *statement, size_t len, struct rule_error *error)
{
	statement->text[len] = '\0';
	if (error)
		statement_position(statement, statement->text + len, &error->line, &error->column);
	return false;
}

bool source_next(struct source *source, struct statement *statement, struct rule_errors *errors)
{
	bool in_comment = false;
	size_t len = 0;

	if (source->at == source->end)
		return false;
	statement->line = source->lines_read + 1;
	while (source->at < source->end) {
		struct character next = next_character(source);

		if (*next.bytes == '\n') {
			source->lines_read++;
			in_comment = false;
			if (!take_continuation(statement->text, len))
				break;
		} else if (in_comment || *next.bytes == '#') {
			in_comment = true;
			continue;
		} else if (control_code(next) >= 0) {
			return give_up(
				statement, len,
				rule_errors_add(
					errors, NULL,
					"control character 0x%02x; is this a text file in UTF-8?",
					control_code(next)));
		}
		if (len + (next.bytes[1] ? strlen(next.bytes) : 1) > RULE_LINE_MAX)
			return give_up(
				statement, len,
				rule_errors_add(
					errors, NULL,
					"the line is over the limit of %d bytes; split the rule in two",
					RULE_LINE_MAX));
		for (const char *byte = next.bytes; *byte; byte++)
			statement->text[len++] = *byte;
	}
	statement->text[len] = '\0';
	return true;
}

void statement_position(const struct statement *statement, const char *at, uint32_t *line,
			uint32_t *column)
{
	text_position(statement->text, at, statement->line, line, column);
}
