/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_SOURCE_H
#define SRC_RULES_SOURCE_H

/* Text as editors save it, turned into plain statements. */

#include "src/rules/error.h"

#define RULE_LINE_MAX 4096

struct source {
	char *text; /* in UTF-8 */
	const char *at;
	const char *end;
	uint32_t lines_read;
};

/*
 * A line and those that continue it, in UTF-8 and without comments. Each character stands for one
 * of the source, and a '\n' for each line break, so that positions can be counted.
 */
struct statement {
	uint32_t line;
	char text[RULE_LINE_MAX + 1];
};

/* False, with an error, if the bytes are not UTF-8; there is then nothing to close. */
bool source_open(struct source *source, const char *bytes, size_t len, struct rule_errors *errors);
void source_close(struct source *source);
/* False after the last, or with an error if the rest cannot be read. */
bool source_next(struct source *source, struct statement *statement, struct rule_errors *errors);
void statement_position(const struct statement *statement, const char *at, uint32_t *line,
			uint32_t *column);

#endif
