/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_REPORT_H
#define UTIL_VIEWS_REPORT_H

/* A job with its findings, and the documents that are made of them. */

#include "util/findings/findings.h"
#include "util/table/table.h"

struct report {
	struct job job;
	struct findings findings;
	bool log_scale; /* for heat maps */
};

/* Returns nonzero if the directory has nothing to show, and says why unless quiet. */
int report_load(struct report *report, const char *dir, const struct job_options *options,
		bool quiet);
void report_free(struct report *report);

void report_print_text(const struct report *report, FILE *out);
void report_print_json(const struct report *report, FILE *out);
void report_print_html(const struct report *report, FILE *out);
void report_print_prometheus(const struct report *report, FILE *out);

/* Draws the tables that are for people, with table_print_text() or table_print_html(). */
void report_print_tables(const struct report *report,
			 size_t (*print)(const struct table *table, const void *source,
					 const char *option, FILE *out),
			 FILE *out);
/* The rows of tables.def in turn, and then NULL. */
const struct table *report_table(size_t index);
/* Whether the table has rows only if the job was loaded with the detail option. */
bool report_table_needs_detail(size_t index);

#endif
