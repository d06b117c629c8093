/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file subtracts two snapshots of a table: two runs for 'fiscope diff', and two readings for
 * 'fiscope top'.
 */

#include <math.h>
#include <stdlib.h>

#include "util/command/memory.h"
#include "util/table/snapshot.h"

static const struct stored_row *find(const struct snapshot *snapshot, uint64_t key)
{
	return snapshot ? map_get(&snapshot->by_key, key) : NULL;
}

static const struct value *cell_of(const struct stored_row *row, const struct rows *rows, size_t i)
{
	static const struct value zero = { .kind = VALUE_UINT }, unknown = { .kind = VALUE_NULL };
	const struct column *column = &rows->columns[i];

	if (row)
		return &row->values[i];
	return column->flags & TOTAL && !column->statistic ? &zero : &unknown;
}

const struct value *cell_key(const struct cell_pair *pair, const char *name)
{
	const struct rows *rows = &pair->snapshot->rows;

	for (size_t i = 0; i < rows->column_count; i++)
		if (!strcmp(rows->columns[i].name, name) && value_is_known(&pair->row->values[i]))
			return &pair->row->values[i];
	return NULL;
}

void snapshots_compare(const struct snapshot *before, const struct snapshot *after,
		       void (*visit)(const struct cell_pair *pair, void *arg), void *arg)
{
	const struct rows *rows = &after->rows;

	for (size_t place = 0; place < after->count + before->count; place++) {
		bool is_after = place < after->count;
		struct cell_pair pair = {
			.snapshot = is_after ? after : before,
			.row = is_after ? after->list[place] : before->list[place - after->count],
		};

		if (!is_after && find(after, pair.row->key))
			continue;
		for (size_t i = 0; i < rows->column_count; i++) {
			pair.column = &rows->columns[i];
			pair.values[0] = cell_of(find(before, pair.row->key), rows, i);
			pair.values[1] = cell_of(is_after ? pair.row : NULL, rows, i);
			if (!(pair.column->flags & (KEY | RUN_KEY)))
				visit(&pair, arg);
		}
	}
}

/*
 * The result has no valid maximum or mean, and its number of samples says only whether it is empty.
 */
static struct value subtract_histograms(const struct value *before, const struct value *after)
{
	struct histogram earlier, change;

	value_histogram(before, &earlier);
	value_histogram(after, &change);
	change.samples = 0;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		change.weights[i] = elapsed(earlier.weights[i], change.weights[i]);
		change.samples += change.weights[i];
	}
	return as_histogram(&change);
}

static struct value rate_of(const struct value *before, const struct value *after, uint64_t ns)
{
	double change = fmax(value_number(after) - value_number(before), 0);

	if (after->kind == VALUE_HISTOGRAM)
		return subtract_histograms(before, after);
	if (!value_is_number(after))
		return value_copy(after);
	return as_real(ns ? round(change * NS_PER_S / (double)ns) : 0);
}

/*
 * A record that is copied from another host changes less often than it is read. Its row keeps the
 * previous rates until its clock advances.
 */
static void convert_row(const struct rates *earlier, const struct rows *rows,
			struct stored_row *row, uint64_t ns)
{
	const struct stored_row *totals = find(earlier->totals, row->key);
	const struct stored_row *rates = find(earlier->snapshot, row->key);

	for (size_t i = 0; i < rows->column_count; i++)
		if (rows->columns[i].flags & CLOCK)
			ns = elapsed(totals ? totals->values[i].number : 0, row->values[i].number);
	for (size_t i = 0; i < rows->column_count; i++) {
		struct value total = row->values[i];

		if (!(rows->columns[i].flags & TOTAL))
			continue;
		row->values[i] = !ns && rates ? value_copy(&rates->values[i]) :
						rate_of(cell_of(totals, rows, i), &total, ns);
		value_free(&total);
	}
}

void rates_update(struct rates *rates, const struct table *table, const void *source,
		  uint64_t clock)
{
	struct snapshot *snapshot = must_calloc(1, sizeof(*snapshot));
	struct rates earlier;

	if (rates->totals && rates->totals->rows.table != table)
		rates_free(rates);
	earlier = *rates;
	*rates = (struct rates){ must_calloc(1, sizeof(*rates->totals)), snapshot, clock };
	snapshot_take(snapshot, table, source, true, KEY | RUN_KEY);
	snapshot_copy_rows(rates->totals, snapshot);
	for (size_t i = 0; i < snapshot->count; i++)
		convert_row(&earlier, &snapshot->rows, snapshot->list[i],
			    elapsed(earlier.clock, clock));
	EACH_COLUMN (column, &snapshot->rows)
		column->flags |= column->flags & TOTAL && !column->statistic ? PER_SECOND : 0;
	rates_free(&earlier);
}

void rates_free(struct rates *rates)
{
	if (rates->totals) {
		snapshot_free(rates->totals);
		snapshot_free(rates->snapshot);
	}
	free(rates->totals);
	free(rates->snapshot);
	*rates = (struct rates){ 0 };
}
