/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table has the failed calls and the error completions. */

#include "util/views/tables.h"

#define ERROR_COLUMNS(COLUMN)                                                                      \
	COLUMN(op, "operation", UNIT_TEXT | KEY,                                                   \
	       row->code ? as_text(fiscope_op_name(row->code)) : as_shown("(unknown)", as_null())) \
	COLUMN(code, NULL, UNIT_PLAIN, row->error)                                                 \
	COLUMN(name, "error", UNIT_TEXT | KEY, format_error(row->error).text)                      \
	COLUMN(count, "count", UNIT_COUNT | TOTAL, row->count)                                     \
	COLUMN(in, "in", UNIT_TEXT | KEY,                                                          \
	       row->origin == FAILED_COMPLETION ? "completion" : "call")                           \
	COLUMN(message, "provider's message", UNIT_TEXT, row->message)
DEFINE_COLUMNS(error_columns, struct failure, ERROR_COLUMNS);

static void add_errors(struct rows *rows, const void *report)
{
	const struct failures *failures = job_of(report)->failures;

	for (size_t i = 0; i < failures->total_count; i++) {
		const struct failure *error = &failures->totals[i];

		if (!rows->for_text || fiscope_op_is_transfer(error->code) ||
		    error->origin != FAILED_CALL)
			rows_add(rows, error);
	}
}

const struct table errors_table = {
	.name = "errors",
	.title = "Errors",
	.columns = &error_columns,
	.rows = add_errors,
};
