/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_SNAPSHOT_H
#define UTIL_TABLE_SNAPSHOT_H

/* A snapshot holds the values of a table, so that rows can be sorted and two tables subtracted. */

#include "src/base/map.h"
#include "util/table/table.h"

struct stored_row {
	uint64_t key;
	size_t place; /* This is the row's index in the original order. */
	double weight; /* The row is sorted by this. */
	struct value values[];
};

/* A snapshot must not be moved. A zeroed one has no rows. */
struct snapshot {
	struct table table; /* Any format prints this table, with the snapshot as its source. */
	struct columns columns;
	struct rows rows; /* It keeps the original's chosen columns, title and notes. */
	struct stored_row **list;
	size_t count;
	size_t omitted;
	unsigned int key_flags;
	struct map by_key;
};

/*
 * Stores all rows, with the columns of text or else those of JSON. Columns with any of key_flags
 * are stored too, and rows that are equal in all of those are merged.
 */
void snapshot_take(struct snapshot *snapshot, const struct table *table, const void *source,
		   bool text_columns, unsigned int key_flags);
/* Stores, with the columns of text, the table->most_rows rows that are highest in table->order. */
void snapshot_take_highest(struct snapshot *snapshot, const struct table *table,
			   const void *source);
/* The copy serves only to look rows up, and cannot be printed. */
void snapshot_copy_rows(struct snapshot *copy, const struct snapshot *original);
/* Sorts highest first by one item of a PICK(), or in the original order if that is NULL. */
void snapshot_sort(struct snapshot *snapshot, const char *pick);
void snapshot_free(struct snapshot *snapshot);

/*
 * This is one cell in two snapshots. Where a snapshot lacks the row, a TOTAL column is 0 and any
 * other is null.
 */
struct cell_pair {
	const struct snapshot *snapshot; /* This is the snapshot that holds row. */
	const struct stored_row *row;
	const struct column *column;
	const struct value *values[2];
};

/* Returns the row's value in the named column, or NULL if it has none. */
const struct value *cell_key(const struct cell_pair *pair, const char *name);

/* Matches the rows by their keys, and visits each cell that is no key. */
void snapshots_compare(const struct snapshot *before, const struct snapshot *after,
		       void (*visit)(const struct cell_pair *pair, void *arg), void *arg);

/* These are the rates of a table that is read repeatedly. The structure starts zeroed. */
struct rates {
	struct snapshot *totals;
	struct snapshot *snapshot; /* Its totals are per second, between the last two readings. */
	uint64_t clock;
};

/* The clock is the time over which totals have accumulated, unless the row has a CLOCK column. */
void rates_update(struct rates *rates, const struct table *table, const void *source,
		  uint64_t clock);
void rates_free(struct rates *rates);

#endif
