/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_FORMATS_H
#define UTIL_TABLE_FORMATS_H

/* The formats in which a table can be drawn. The source goes to the table's function. */

#include "util/table/json_writer.h"
#include "util/table/table.h"

/*
 * For people. These draw nothing of a table with no rows and no notes, and return its number of
 * rows. They stop at most_rows and name the option that shows the rest, unless that is NULL.
 */
size_t table_print_text(const struct table *table, const void *source, const char *option,
			FILE *out);
size_t table_print_html(const struct table *table, const void *source, const char *option,
			FILE *out);

/* Adds the table to an object that is open. */
void table_print_json(const struct table *table, const void *source, struct json *json);
void table_print_csv(const struct table *table, const void *source, FILE *out);
/* Every series gets the label job_id. */
void table_print_prometheus(const struct table *table, const void *source, const char *job_id,
			    FILE *out);

/* Writes text so that it stays text, in an element or an attribute. */
void html_text(const char *text, FILE *out);

#endif
