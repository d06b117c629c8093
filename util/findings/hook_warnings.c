/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each warning that a hook gave while the job ran becomes a finding with the warning's name. */

#include "src/text/units.h"
#include "util/findings/findings.h"
#include "util/model/notes.h"

void find_hook_warnings(const struct job *job, struct findings *findings)
{
	for (size_t i = 0; i < job->notes->count; i++) {
		const struct note *note = job->notes->list[i];

		if (note->type == BLOCK_NOTE)
			finding_add(findings, note->name, "%s process%s said: %s.",
				    format_count(note->total).text, note->total == 1 ? "" : "es",
				    note->text);
	}
}
