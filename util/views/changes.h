/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_CHANGES_H
#define UTIL_VIEWS_CHANGES_H

/* A change is one cell of a table in two runs, with what fiscope diff has judged of it. */

#include "util/table/snapshot.h"

struct change {
	struct cell_pair cell;
	const char *metric;
	/* These are the cell's own values, or a mean per rank, or a quantile, by run. */
	struct value values[2];
	double shares[2]; /* A time is this share of each run. */
	double error; /* A time must differ by more than this to be significant. */
	double weight_ns; /* A latency's change adds up to this over all its calls. */
	bool is_significant;
	bool is_regression;
	bool is_listed; /* The text output lists this change. */
};

struct changes {
	struct change *list;
	size_t count;
};

static inline double difference_of(const struct change *change)
{
	return value_number(&change->values[1]) - value_number(&change->values[0]);
}

/* Returns infinity for a rise from nothing. */
double percent_of(const struct change *change);

/* These tables take their rows from a struct changes. */
extern const struct table time_changes_table, setting_changes_table, op_changes_table,
	other_changes_table;

/* This compares runs with different numbers of ranks. The smaller run is at index 0. */
struct scaling {
	size_t ranks[2];
	double speedup;
	double efficiency;
};

/* This table takes its row from a struct scaling, and has none if the speed-up is 0. */
extern const struct table scaling_table;

#endif
