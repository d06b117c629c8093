/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports nodes that stopped copying their records to the job directory while their
 * processes were alive.
 */

#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"

void find_silent_nodes(const struct job *job, struct findings *findings)
{
	const struct process *first = NULL;
	struct rank_list silent = { 0 };
	struct finding *finding;
	bool elsewhere = false;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		if (process->state != PROCESS_UNKNOWN)
			continue;
		first = first ? first : process;
		elsewhere |= strcmp(process->host, first->host) != 0;
		rank_list_add(&silent, process->rank);
	}
	if (!first)
		return;
	finding = finding_add(
		findings, "silent-node",
		"What became of %s is unknown: %s%s stopped publishing, and may be "
		"down, or hold only stopped or killed processes. Their figures are those "
		"of the last update.",
		rank_list_text(&silent).text, first->host, elsewhere ? " and other nodes" : "");
	finding_advise(finding, "Run 'fiscope collect' there for the rest.");
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_UNKNOWN)
			finding_add_rank(finding, job->processes[i].rank);
}
