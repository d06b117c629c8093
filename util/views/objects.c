/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These tables have libfabric's objects, and the totals of two layers: the application's calls, and
 * the inner calls that a provider makes to the provider beneath it.
 */

#include "util/model/ops.h"
#include "util/views/tables.h"

struct class_row {
	const struct layer_totals *layer;
	unsigned int fclass;
};

#define OBJECT_COLUMNS(COLUMN)                                                        \
	COLUMN(class, "class", UNIT_TEXT | KEY, fiscope_class_name(row->fclass))      \
	COLUMN(opened, "opened", UNIT_COUNT | TOTAL, row->layer->opened[row->fclass]) \
	COLUMN(closed, "closed", UNIT_COUNT | TOTAL, row->layer->closed[row->fclass])
DEFINE_COLUMNS(object_columns, struct class_row, OBJECT_COLUMNS);

static void add_classes(struct rows *rows, const void *layer)
{
	for (struct class_row row = { layer, 0 }; row.fclass < FISCOPE_CLASS_LIMIT; row.fclass++)
		if (row.layer->opened[row.fclass])
			rows_add(rows, &row);
}

static void add_objects(struct rows *rows, const void *report)
{
	add_classes(rows, &job_of(report)->ops->layers[false]);
}

const struct table objects_table = {
	.name = "objects",
	.title = "libfabric's objects",
	.columns = &object_columns,
	.rows = add_objects,
};

static const struct table inner_objects_table = { .columns = &object_columns, .rows = add_classes };
static const struct table inner_table;

#define LAYER_COLUMNS(COLUMN)                                                                \
	COLUMN(registered_peak_bytes, "most registered", UNIT_BYTES, row->registered_peak)   \
	COLUMN(unmatched_completions, "unmatched", UNIT_COUNT | TOTAL, row->unmatched)       \
	COLUMN(remote_completions, "remote", UNIT_COUNT | TOTAL, row->remote)                \
	COLUMN(pmu, NULL, UNIT_TEXT,                                                         \
	       KNOWN_IF(*job_of(source)->ops->pmu, job_of(source)->ops->pmu))                \
	COLUMN(inner, NULL, UNIT_TABLE,                                                      \
	       PRESENT_IF(job_of(source)->ops->layers[true].opened[FISCOPE_CLASS_FABRIC],    \
			  as_table(source)),                                                 \
	       .nested = &inner_table)                                                       \
	COLUMN(ops, NULL, UNIT_TABLE | EXTRA, as_table(source), .nested = &inner_list_table) \
	COLUMN(objects, NULL, UNIT_TABLE | EXTRA, as_table(row), .nested = &inner_objects_table)
DEFINE_COLUMNS(layer_columns, struct layer_totals, LAYER_COLUMNS);

static void add_layer(struct rows *rows, const void *report)
{
	rows_add(rows, &job_of(report)->ops->layers[rows->table == &inner_table]);
}

const struct table totals_table = {
	.name = "totals",
	.columns = &layer_columns,
	.rows = add_layer,
	.layout = LAYOUT_MEMBERS,
};

static const struct table inner_table = {
	.columns = &layer_columns,
	.rows = add_layer,
	.layout = LAYOUT_OBJECT,
	.pick = PICK("ops", "objects", "registered_peak_bytes", "unmatched_completions",
		     "remote_completions"),
};
