/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_TOP_H
#define UTIL_REPORT_TOP_H

/* fiscope top reads a job's directory repeatedly, and shows the rates of one table. */

#include "util/table/snapshot.h"
#include "util/views/report.h"

enum top_order { BY_RANK, BY_BYTES, BY_LATENCY, BY_AGE, BY_COMPUTING, TOP_ORDER_COUNT };

extern const char *const top_order_names[TOP_ORDER_COUNT];

struct top {
	char **argv;
	const char *dir;
	struct job_options options;
	bool quiet;
	uint64_t interval;
	uint64_t frames_left;
	enum top_order order;
	const struct table *table; /* It is NULL for top's own view of the ranks. */
	/* This is the latest reading, and has no processes before the first. */
	struct report report;
	struct rates rates;
};

/* Returns nonzero, and keeps the last reading, if the directory holds no record. */
int top_refresh(struct top *top);
/* These apply a new order or the next table to the latest reading. */
void top_sort(struct top *top);
void top_next_table(struct top *top);
/* Prints the job's summary and its first findings. A width of 0 is no limit. */
void top_print_summary(const struct top *top, size_t width, FILE *out);

/* Returns false if this is no terminal that it can draw on. */
bool top_show_on_screen(struct top *top);

#endif
