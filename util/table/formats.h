/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_FORMATS_H
#define UTIL_TABLE_FORMATS_H

/*
 * These functions print any struct table (table.h). source goes to table->rows() and the getters.
 */

#include "util/table/json_writer.h"
#include "util/table/table.h"

/*
 * These return the number of rows, and print nothing for a table with no rows and no notes. option
 * is the command-line option that shows all rows. Unless it is NULL, they stop at table->most_rows
 * and mention it, and text also drops MINOR columns to fit a terminal.
 */
size_t table_print_text(const struct table *table, const void *source, const char *option,
			FILE *out);
size_t table_print_html(const struct table *table, const void *source, const char *option,
			FILE *out);

struct screen {
	size_t width; /* Columns beyond this are left out; 0 is no limit. */
	size_t skipped; /* This many columns are scrolled off the left. KEY columns always stay. */
};

/* Prints a table's title, headings and rows. Returns how many columns did not fit on the right. */
size_t table_print_screen(const struct table *table, const void *source, struct screen screen,
			  FILE *out);
/* Returns 0 if the stream is no terminal. */
size_t terminal_width(FILE *out);
/* Prints lines, wrapped between words unless the width is 0, and indented to follow the bullet. */
void print_wrapped(const char *bullet, const char *text, size_t width, FILE *out);

struct cell {
	char text[512];
};

/* Formats a value as text shows it. */
struct cell cell_of_value(const struct column *column, const struct value *value);

/* Adds the table to an open object. */
void table_print_json(const struct table *table, const void *source, struct json *json);
void table_print_csv(const struct table *table, const void *source, FILE *out);
/* Every series gets the label job_id. */
void table_print_prometheus(const struct table *table, const void *source, const char *job_id,
			    FILE *out);

/* Escapes text for an element or an attribute. */
void html_text(const char *text, FILE *out);

#endif
