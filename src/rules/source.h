/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_SOURCE_H
#define SRC_RULES_SOURCE_H

/* Splits a rule file into statements, and normalises the characters that editors substitute. */

#include "src/rules/error.h"

#define RULE_LINE_MAX 4096

struct source {
	char *text; /* The text is valid UTF-8. */
	const char *at;
	const char *end;
	uint32_t lines_read;
};

/*
 * A statement is a line with its continuation lines, without comments. It keeps one character for
 * each in the source, and a newline for each line break, so that positions can be counted.
 */
struct statement {
	uint32_t line;
	char text[RULE_LINE_MAX + 1];
};

/* Returns false, with an error, if the bytes are not UTF-8. There is then nothing to close. */
bool source_open(struct source *source, const char *bytes, size_t len, struct rule_errors *errors);
void source_close(struct source *source);
/* Returns false after the last statement, or with an error if the rest cannot be read. */
bool source_next(struct source *source, struct statement *statement, struct rule_errors *errors);
void statement_position(const struct statement *statement, const char *at, uint32_t *line,
			uint32_t *column);

#endif
