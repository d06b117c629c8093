/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hooks' own totals. */

#include "util/model/notes.h"
#include "util/views/tables.h"

static const struct column columns[] = {
	COLUMN("counter", "counter", UNIT_TEXT),
	COLUMN("total", "total", UNIT_COUNT),
	COLUMN("meaning", "meaning", UNIT_TEXT),
};

static void add_counters(struct rows *rows, const void *report)
{
	const struct notes *notes = job_of(report)->notes;

	for (size_t i = 0; i < notes->count; i++)
		if (notes->list[i]->type == BLOCK_COUNTER)
			ROW(rows, as_text(notes->list[i]->name), as_uint(notes->list[i]->total),
			    as_text(notes->list[i]->text));
}

const struct table counters_table = {
	.name = "counters",
	.title = "Hooks' counters",
	COLUMNS(columns),
	.rows = add_counters,
	.layout = LAYOUT_MAP,
};
