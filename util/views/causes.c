/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/causes.h"

#include <stdlib.h>
#include <string.h>

#include "util/views/prose.h"

#define VERDICTS_SHOWN 5

static bool is_verdict(const struct findings *findings, const struct finding *finding)
{
	for (size_t i = 0; i < findings->verdict_count; i++)
		if (!strcmp(findings->verdicts[i].evidence, finding->evidence))
			return true;
	return false;
}

/* Prints the failures and other findings that bear on a hang, causes before symptoms. */
static void print_other_causes(const struct findings *findings, FILE *out)
{
	const char *heading = "\nWhat else went wrong\n";

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->list[i];

		if ((finding->kind != KIND_HANG && finding->kind != KIND_FAILURE &&
		     strcmp(finding->id, "missing-ranks") != 0) ||
		    is_verdict(findings, finding))
			continue;
		fputs(heading, out);
		heading = "";
		print_bullet(finding->text, out);
	}
}

void print_causes(const struct report *report, FILE *out)
{
	const struct findings *findings = &report->findings;
	size_t limit = report->job.options.detail ? SIZE_MAX : VERDICTS_SHOWN;

	fputs("\nWho waits for whom\n", out);
	for (size_t i = 0; i < findings->verdict_count && i < limit; i++) {
		char *text = must_format("%s %s", findings->verdicts[i].evidence,
					 findings->verdicts[i].advice);

		print_bullet(text, out);
		free(text);
	}
	if (findings->verdict_count > limit)
		fprintf(out, "  and %zu more; --all lists them\n", findings->verdict_count - limit);
	if (!findings->verdict_count)
		fputs("  No rank is known to have waited a second for another.\n", out);
	print_other_causes(findings, out);
}
