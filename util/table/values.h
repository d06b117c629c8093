/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_VALUES_H
#define UTIL_TABLE_VALUES_H

/* What the formats share. */

#include "util/table/table.h"

#define STATISTIC_COUNT 7

/* The figures that stand for a histogram: samples, and then times. */
extern const char *const statistic_names[STATISTIC_COUNT];
void statistics_of(const struct histogram *histogram, uint64_t statistics[STATISTIC_COUNT]);

/* "0-3,8", for the caller to free. */
char *ranks_text(const struct value *value);

/* Frees the title and the notes. */
void rows_free(struct rows *rows);

#endif
