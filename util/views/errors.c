/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failed calls and error completions. */

#include "util/views/tables.h"

static const struct column columns[] = {
	COLUMN("op", "operation", UNIT_TEXT), COLUMN("code", NULL, UNIT_PLAIN),
	COLUMN("name", "error", UNIT_TEXT),   COLUMN("count", "count", UNIT_COUNT),
	COLUMN("in", "in", UNIT_TEXT),	      COLUMN("message", "provider's message", UNIT_TEXT),
};

static void add_errors(struct rows *rows, const void *report)
{
	const struct failures *failures = job_of(report)->failures;

	for (size_t i = 0; i < failures->total_count; i++) {
		const struct failure *error = &failures->totals[i];

		if (rows->for_people && !fiscope_op_is_transfer(error->code) &&
		    error->origin == FAILED_CALL)
			continue;
		ROW(rows,
		    error->code ? as_text(fiscope_op_name(error->code)) :
				  shown_as("(unknown)", as_null()),
		    as_int(error->error), as_text(words_of_error(error->error).text),
		    as_uint(error->count),
		    as_text(error->origin == FAILED_COMPLETION ? "completion" : "call"),
		    as_text(error->message));
	}
}

const struct table errors_table = {
	.name = "errors",
	.title = "Errors",
	COLUMNS(columns),
	.rows = add_errors,
};
