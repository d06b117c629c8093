/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_TOP_H
#define UTIL_REPORT_TOP_H

/* fiscope top: a job's directory, read again and again. */

#include "util/views/report.h"

enum top_order { BY_RANK, BY_BYTES, BY_LATENCY, BY_AGE, TOP_ORDER_COUNT };

extern const char *const top_order_names[TOP_ORDER_COUNT];

struct top {
	char **argv;
	const char *dir;
	struct job_options options;
	bool quiet;
	uint64_t interval;
	uint64_t frames_left;
	enum top_order order;
	struct report report; /* the latest reading; has no processes before the first */
	struct map earlier; /* struct row, by process */
};

/* Returns nonzero, and keeps the last reading, if the directory holds no record. */
int top_refresh(struct top *top);
/* The heading, any findings, and the table. */
void top_print(const struct top *top, FILE *out);

/* Returns false if this is no terminal that it can draw on. */
bool top_show_on_screen(struct top *top);

#endif
