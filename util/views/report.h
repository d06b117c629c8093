/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_REPORT_H
#define UTIL_VIEWS_REPORT_H

/* A report is a job with its findings. It can be printed in each format. */

#include <stdio.h>

#include "util/findings/findings.h"
#include "util/table/table.h"

struct report {
	struct job job;
	struct findings findings;
	bool log_scale; /* The heat maps use a logarithmic scale. */
};

/* Returns nonzero if the directory has nothing to show, and says why unless quiet. */
int report_load(struct report *report, const char *dir, const struct job_options *options,
		bool quiet);
void report_free(struct report *report);
/* Returns whether any finding is of this kind, or of a more severe one. */
bool report_has(const struct report *report, enum finding_kind kind);

void report_print_text(const struct report *report, FILE *out);
void report_print_json(const struct report *report, FILE *out);
void report_print_html(const struct report *report, FILE *out);
void report_print_prometheus(const struct report *report, FILE *out);

/* Prints the tables of the text, with table_print_text() or table_print_html(). */
void report_print_tables(const struct report *report,
			 size_t (*print)(const struct table *table, const void *source,
					 const char *option, FILE *out),
			 FILE *out);

/* These flags say where a row of tables.def appears without being asked for by name. */
enum where {
	IN_TEXT = 1 << 0, /* The HTML page has the same tables as the text. */
	IN_DETAIL = 1 << 1, /* The text has it with --detail. */
	IN_JSON = 1 << 2,
	IN_METRICS = 1 << 3,
	IN_TOP = 1 << 4, /* The key t of fiscope top cycles through it. */
	IN_DIFF = 1 << 5, /* diff --detail compares it. */
	NEEDS_DETAIL = 1 << 6, /* It has rows only if the job was loaded with the detail option. */
	EVERYWHERE = IN_TEXT | IN_JSON | IN_METRICS | IN_TOP | IN_DIFF,
};

/* The list has the rows of tables.def, and ends with a NULL table. */
extern const struct listed_table {
	const struct table *table;
	unsigned int where;
} report_tables[];

#define EACH_TABLE(listed) \
	for (const struct listed_table *listed = report_tables; listed->table; listed++)

/* Serves --table, and sets the options that the table needs. An unknown name is a usage error. */
const struct table *report_table_named(const char *name, struct job_options *options);

#endif
