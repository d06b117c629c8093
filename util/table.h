/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_H
#define UTIL_TABLE_H

/* Text in aligned columns. */

#include <stdio.h>

#include "src/base.h"

struct table {
	const char *const *headings; /* up to NULL; one that starts with '<' is set to the left */
	char **cells;
	size_t count;
};

#define TABLE(...)                                \
	{                                         \
		.headings = (const char *const[]) \
		{                                 \
			__VA_ARGS__, NULL         \
		}                                 \
	}

/* Cells fill the rows from left to right. */
void table_cell(struct table *table, const char *format, ...) PRINTF(2, 3);
void table_text(struct table *table, const char *text);

/* Prints a blank line, the title and the table, if it has rows; then empties it. */
void table_print(struct table *table, const char *title, FILE *out);

#endif
