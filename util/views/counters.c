/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table has the counters that hooks define for themselves. */

#include "util/model/notes.h"
#include "util/views/tables.h"

#define COUNTER_COLUMNS(COLUMN)                                \
	COLUMN(counter, "counter", UNIT_TEXT | KEY, row->name) \
	COLUMN(total, "total", UNIT_COUNT | TOTAL, row->total) \
	COLUMN(meaning, "meaning", UNIT_TEXT, row->text)
DEFINE_COLUMNS(counter_columns, struct note, COUNTER_COLUMNS);

static void add_counters(struct rows *rows, const void *report)
{
	const struct notes *notes = job_of(report)->notes;

	for (size_t i = 0; i < notes->count; i++)
		if (notes->list[i]->type == BLOCK_COUNTER)
			rows_add(rows, notes->list[i]);
}

const struct table counters_table = {
	.name = "counters",
	.title = "Hooks' counters",
	.columns = &counter_columns,
	.rows = add_counters,
	.layout = LAYOUT_MAP,
};
