/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports processes that are alive, but do not run. */

#include "util/findings/findings.h"
#include "util/findings/phrases.h"

void find_stopped_ranks(const struct job *job, struct findings *findings)
{
	const struct process *first = NULL;
	struct rank_list stopped = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < job->process_count; i++) {
		if (!job->processes[i].stopped_for)
			continue;
		first = first ? first : &job->processes[i];
		rank_list_add(&stopped, job->processes[i].rank);
	}
	if (!first)
		return;
	finding = finding_add(findings, "stopped-rank",
			      "Stopped: %s. Process %d on %s is alive, but none of it has run for "
			      "%s, as after SIGSTOP or under a debugger.",
			      rank_list_text(&stopped).text, first->pid, first->host,
			      format_ns(first->stopped_for).text);
	finding_advise(finding, "Resume it there with 'kill -CONT %d'.", first->pid);
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].stopped_for)
			finding_add_rank(finding, job->processes[i].rank);
}
