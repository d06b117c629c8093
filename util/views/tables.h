/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_TABLES_H
#define UTIL_VIEWS_TABLES_H

/* For the tables of tables.def, whose source is a struct report. */

#include "util/findings/phrases.h"
#include "util/model/pending.h"
#include "util/views/report.h"

#define TABLE(name, where) extern const struct table name##_table;
#include "util/views/tables.def"
#undef TABLE

static inline const struct job *job_of(const void *report)
{
	return &((const struct report *)report)->job;
}

/* These give null for NO_RANK, for any source, and for nothing timed. A share of 1 is the most. */
struct value as_rank(int rank);
struct value as_address(const struct peer *peer);
struct value as_quantile(const struct histogram *histogram, double share);
/* The bytes that arrived; absent unless it is a receive. */
struct value as_received(unsigned int code, const struct record_totals *tally,
			 bool lengths_unknown);
/* The bytes that were sent, or that arrived. */
struct value as_moved(unsigned int code, const struct record_totals *tally, bool lengths_unknown);

/* For other tables with the columns of findings_table. */
#define FINDING_COLUMN_COUNT 6
extern const struct column finding_columns[FINDING_COLUMN_COUNT];
void add_finding_row(struct rows *rows, const struct finding *finding);

/* For other tables with the columns of pending_table. */
#define TRANSFER_COLUMN_COUNT 12
extern const struct column transfer_columns[TRANSFER_COLUMN_COUNT];
void add_transfer_row(struct rows *rows, int rank, const struct transfer *transfer);

#endif
