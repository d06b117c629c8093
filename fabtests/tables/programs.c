/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table is not in the product. It shows how little a new table needs to appear everywhere. */

#include "util/views/tables.h"

#define PROGRAM_COLUMNS(COLUMN)                                   \
	COLUMN(program, "program", UNIT_TEXT | KEY, row->command) \
	COLUMN(pid, NULL, UNIT_PLAIN | RUN_KEY, row->pid)         \
	COLUMN(sent_bytes, "sent", UNIT_BYTES | TOTAL, row->traffic.transmitted_bytes)
DEFINE_COLUMNS(program_columns, struct process, PROGRAM_COLUMNS);

static void add_programs(struct rows *rows, const void *report)
{
	for (size_t i = 0; i < job_of(report)->process_count; i++)
		rows_add(rows, &job_of(report)->processes[i]);
}

const struct table programs_table = {
	.name = "programs",
	.title = "Programs",
	.columns = &program_columns,
	.rows = add_programs,
};
