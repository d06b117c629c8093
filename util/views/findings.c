/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The findings as data. Documents for people set them as prose. */

#include "util/views/tables.h"

const struct column finding_columns[] = {
	COLUMN("id", NULL, UNIT_TEXT),	      COLUMN("text", NULL, UNIT_TEXT),
	COLUMN("ranks", NULL, UNIT_TEXT),     COLUMN("evidence", NULL, UNIT_TEXT),
	COLUMN("next_step", NULL, UNIT_TEXT), COLUMN("explained_by", NULL, UNIT_TEXT),
};

void add_finding_row(struct rows *rows, const struct finding *finding)
{
	ROW(rows, as_text(finding->id), as_text(finding->text),
	    as_ranks(finding->ranks, finding->rank_count), as_text(finding->evidence),
	    as_text(finding->advice), as_text(finding->cause ? finding->cause->id : NULL));
}

static void add_findings(struct rows *rows, const void *report)
{
	const struct findings *findings = &((const struct report *)report)->findings;

	for (size_t i = 0; i < findings->count; i++)
		add_finding_row(rows, findings->list[i]);
}

static const struct family families[] = {
	{ "findings", NULL, "id", "Findings of the report, by id." },
};

const struct table findings_table = {
	.name = "findings",
	COLUMNS(finding_columns),
	.rows = add_findings,
	FAMILIES(families),
};
