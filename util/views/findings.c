/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have the findings and the causes of a hang as data. Text has them as prose. */

#include "util/views/tables.h"

#define FINDING_COLUMNS(COLUMN)                                                  \
	COLUMN(id, "finding", UNIT_TEXT | KEY, row->id)                          \
	COLUMN(text, NULL, UNIT_TEXT, row->text)                                 \
	COLUMN(ranks, "ranks", UNIT_TEXT, as_ranks(row->ranks, row->rank_count)) \
	COLUMN(evidence, NULL, UNIT_TEXT, row->evidence)                         \
	COLUMN(next_step, NULL, UNIT_TEXT, row->advice)                          \
	COLUMN(explained_by, NULL, UNIT_TEXT, KNOWN_IF(row->cause, row->cause->id))
DEFINE_COLUMNS(finding_columns, struct finding, FINDING_COLUMNS);

static void add_findings(struct rows *rows, const void *source)
{
	const struct report *report = source;

	for (size_t i = 0; i < report->findings.count; i++)
		rows_add(rows, report->findings.list[i]);
}

const struct table findings_table = {
	.name = "findings",
	.columns = &finding_columns,
	.rows = add_findings,
	.metrics = METRICS(METRIC("findings", NULL, "Findings of the report, by id.")),
};

static void add_unshared(struct rows *rows, const void *source)
{
	const struct report *const *reports = source;

	for (size_t i = 0; i < reports[0]->findings.count; i++)
		if (!findings_get(&reports[1]->findings, reports[0]->findings.list[i]->id))
			rows_add(rows, reports[0]->findings.list[i]);
}

const struct table unshared_findings_table = { .columns = &finding_columns, .rows = add_unshared };

#define WAIT_COLUMNS(COLUMN)                                                          \
	COLUMN(kind, NULL, UNIT_TEXT, row->id)                                        \
	COLUMN(ranks, NULL, UNIT_TEXT, as_ranks(row->ranks, row->rank_count))         \
	COLUMN(waiting, NULL, UNIT_COUNT, row->waiting)                               \
	COLUMN(text, NULL, UNIT_TEXT, as_format("%s %s", row->evidence, row->advice)) \
	COLUMN(certain, NULL, UNIT_BOOL, row->is_certain)                             \
	COLUMN(proven, NULL, UNIT_BOOL, row->is_proven)
DEFINE_COLUMNS(wait_columns, struct verdict, WAIT_COLUMNS);

static void add_waits(struct rows *rows, const void *source)
{
	const struct report *report = source;

	for (size_t i = 0; i < report->findings.verdict_count; i++)
		rows_add(rows, &report->findings.verdicts[i]);
}

const struct table waits_table = { .name = "waits", .columns = &wait_columns, .rows = add_waits };
