/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/changes.h"

#include <math.h>

#include "util/findings/phrases.h"
#include "util/table/formats.h"

#define TIMES_SHOWN 8
#define OPS_SHOWN 3

double percent_of(const struct change *change)
{
	double before = value_number(&change->values[0]), difference = difference_of(change);

	return before > 0 ? 100 * difference / before : difference > 0 ? INFINITY : 0;
}

static struct value as_key(const struct change *change, const char *name)
{
	const struct value *key = cell_key(&change->cell, name);

	return key ? value_copy(key) : as_shown("", as_null());
}

static struct phrase phrase_keys(const struct change *change, const char *separator)
{
	const struct rows *rows = &change->cell.snapshot->rows;
	struct phrase keys = { "" };

	for (size_t i = 0; i < rows->column_count; i++)
		if (rows->columns[i].flags & KEY && value_is_known(&change->cell.row->values[i]))
			phrase_append(&keys, "%s%s", *keys.text ? separator : "",
				      cell_of_value(&rows->columns[i], &change->cell.row->values[i])
					      .text);
	return keys;
}

static struct value as_time_label(const struct change *change)
{
	static const char *const labels[][2] = { { "run-time", "run" },
						 { "communication-time", "communicating" },
						 { "waiting-time", "waiting" },
						 { "other-time", "not communicating" } };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (!strcmp(labels[i][0], change->metric))
			return as_text(labels[i][1]);
	return as_text(phrase_keys(change, " from ").text);
}

static struct value as_side(const struct change *change, size_t run)
{
	const struct value *value = &change->values[run];
	const struct column *column = change->cell.column;

	if (column->unit == UNIT_TEXT && !value_is_known(value))
		return as_shown("(unset)", as_null());
	return as_shown(cell_of_value(column, value).text, value_copy(value));
}

static struct value as_difference(const struct change *change)
{
	if (!change->is_significant)
		return as_text("within error");
	return as_format("%c%s", difference_of(change) < 0 ? '-' : '+',
			 format_ns((uint64_t)fabs(difference_of(change))).text);
}

static struct value as_percent(const struct change *change)
{
	struct formatted percent = { "new" };

	if (isfinite(percent_of(change)))
		snprintf(percent.text, sizeof(percent.text), "%+.1f%%", percent_of(change));
	return SHOWN_AS(percent.text, percent_of(change));
}

#define CHANGE_COLUMNS(COLUMN)                                            \
	COLUMN(table, "table", UNIT_TEXT, row->cell.snapshot->table.name) \
	COLUMN(row, "row", UNIT_TEXT, phrase_keys(row, " ").text)         \
	COLUMN(label, "", UNIT_TEXT | ELIDED, as_time_label(row))         \
	COLUMN(name, "variable", UNIT_TEXT, as_key(row, "name"))          \
	COLUMN(call, NULL, UNIT_TEXT, as_key(row, "call"))                \
	COLUMN(function, NULL, UNIT_TEXT, as_key(row, "origin"))          \
	COLUMN(op, "operation", UNIT_TEXT, as_key(row, "op"))             \
	COLUMN(max_len, "size <=", UNIT_BYTES, as_key(row, "max_len"))    \
	COLUMN(metric, "metric", UNIT_TEXT, row->metric)                  \
	COLUMN(before, "before", UNIT_PLAIN, as_side(row, 0))             \
	COLUMN(after, "after", UNIT_PLAIN, as_side(row, 1))               \
	COLUMN(old_text, "before", UNIT_TEXT, as_side(row, 0))            \
	COLUMN(new_text, "after", UNIT_TEXT, as_side(row, 1))             \
	COLUMN(share_before, "share", UNIT_SHARE | DASH, row->shares[0])  \
	COLUMN(share_after, "share", UNIT_SHARE | DASH, row->shares[1])   \
	COLUMN(error_ns, "error", UNIT_NS | MINOR, (uint64_t)row->error)  \
	COLUMN(difference, "change", UNIT_PLAIN, as_difference(row))      \
	COLUMN(percent, "change", UNIT_PLAIN, as_percent(row))            \
	COLUMN(weight_ns, NULL, UNIT_NS, row->weight_ns)                  \
	COLUMN(significant, NULL, UNIT_BOOL, row->is_significant)         \
	COLUMN(regression, "", UNIT_BOOL,                                 \
	       SHOWN_AS(row->is_regression ? "REGRESSION" : "", row->is_regression))
DEFINE_COLUMNS(change_columns, struct change, CHANGE_COLUMNS);

static void add_changes(struct rows *rows, const void *source)
{
	const struct changes *changes = source;

	for (size_t i = 0; i < changes->count; i++)
		if (!rows->for_text || changes->list[i].is_listed)
			rows_add(rows, &changes->list[i]);
}

const struct table time_changes_table = {
	.name = "times",
	.title = "Time of a rank",
	.columns = &change_columns,
	.rows = add_changes,
	.pick = PICK("metric", "call", "function", "before", "share_before", "after", "share_after",
		     "error_ns", "significant", "regression"),
	.text_pick = PICK("label", "before", "share_before", "after", "share_after", "error_ns",
			  "difference", "regression"),
	.most_rows = TIMES_SHOWN,
};

const struct table setting_changes_table = {
	.name = "settings",
	.title = "Settings that changed",
	.columns = &change_columns,
	.rows = add_changes,
	.pick = PICK("name", "before", "after"),
	.text_pick = PICK("name", "old_text", "new_text"),
};

const struct table op_changes_table = {
	.name = "changes",
	.title = "Changes in libfabric's operations",
	.columns = &change_columns,
	.rows = add_changes,
	.pick = PICK("op", "max_len", "metric", "before", "after", "percent", "significant",
		     "regression"),
	.most_rows = OPS_SHOWN,
	.order = "weight_ns",
};

const struct table other_changes_table = {
	.name = "tables",
	.title = "Changes in the report's tables",
	.columns = &change_columns,
	.rows = add_changes,
	.pick = PICK("table", "row", "metric", "before", "after", "percent"),
};

#define SCALING_COLUMNS(COLUMN)                             \
	COLUMN(from_ranks, NULL, UNIT_COUNT, row->ranks[0]) \
	COLUMN(to_ranks, NULL, UNIT_COUNT, row->ranks[1])   \
	COLUMN(speedup, NULL, UNIT_PLAIN, row->speedup)     \
	COLUMN(efficiency, NULL, UNIT_SHARE, row->efficiency)
DEFINE_COLUMNS(scaling_columns, struct scaling, SCALING_COLUMNS);

static void add_scaling(struct rows *rows, const void *source)
{
	const struct scaling *scaling = source;

	if (scaling->speedup > 0)
		rows_add(rows, scaling);
}

const struct table scaling_table = {
	.name = "scaling",
	.columns = &scaling_columns,
	.rows = add_scaling,
	.layout = LAYOUT_OBJECT,
};
