/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/diff_settings.h"

#include <stdlib.h>
#include <string.h>

#include "util/model/variables.h"
#include "util/views/tables.h"

static const struct column columns[] = {
	COLUMN("name", "variable", UNIT_TEXT),
	COLUMN("before", "before", UNIT_TEXT),
	COLUMN("after", "after", UNIT_TEXT),
};

static int by_value(const void *left, const void *right)
{
	return strverscmp((*(struct variable *const *)left)->value,
			  (*(struct variable *const *)right)->value);
}

/* The values that any rank had, for the caller to free; NULL if none had it set. */
static char *values_of(const struct job *job, const char *name)
{
	size_t count, len;
	struct variable **values = variables_named(job, name, &count), **sorted;
	char *text = NULL;
	FILE *out;

	if (!count)
		return NULL;
	sorted = memcpy(must_calloc(count, sizeof(*sorted)), values, count * sizeof(*sorted));
	qsort(sorted, count, sizeof(*sorted), by_value);
	out = must_exist(open_memstream(&text, &len));
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%s", i ? " | " : "", sorted[i]->value);
	fclose(out);
	free(sorted);
	return must_exist(text);
}

static void add_change(struct rows *rows, const struct report *runs, const char *name)
{
	char *before = values_of(&runs[0].job, name), *after = values_of(&runs[1].job, name);

	if (!before || !after || strcmp(before, after) != 0)
		ROW(rows, as_text(name), shown_as(before ? NULL : "(unset)", as_text(before)),
		    shown_as(after ? NULL : "(unset)", as_text(after)));
	free(before);
	free(after);
}

static void add_changes(struct rows *rows, const void *source)
{
	const struct report *runs = source;
	const struct variables *before = runs[0].job.variables, *after = runs[1].job.variables;
	const char *previous = "";

	/* Every hooked process has FI_HOOK set, so a run with no variable is of an older format. */
	if (!before->count || !after->count)
		return;
	for (size_t i = 0, j = 0; i < before->count || j < after->count;) {
		bool is_before = j == after->count ||
				 (i < before->count &&
				  strcmp(before->list[i]->name, after->list[j]->name) < 0);
		const char *name = is_before ? before->list[i++]->name : after->list[j++]->name;

		if (strcmp(name, previous) != 0 && strcmp(name, "FI_SCOPE_DIR") != 0)
			add_change(rows, runs, name);
		previous = name;
	}
}

const struct table setting_changes_table = {
	.name = "settings",
	.title = "Settings that changed",
	COLUMNS(columns),
	.rows = add_changes,
};
