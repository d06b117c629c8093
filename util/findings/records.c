/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These findings report records that are damaged, missing, or from another job. */

#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"

/* While ranks are still appearing, none counts as missing. */
#define START_UP_NS (2 * NS_PER_S)

void find_damaged_records(const struct job *job, struct findings *findings)
{
	for (size_t i = 0; i < job->damaged_count; i++)
		finding_add(findings, "damaged-record", "The record %s was left out: %s.",
			    job->damaged[i].path, job->damaged[i].problem);
}

void find_mixed_jobs(const struct job *job, struct findings *findings)
{
	for (size_t i = 1; i < job->process_count; i++) {
		if (!strcmp(job->processes[i].job, job->processes[0].job))
			continue;
		finding_advise(
			finding_add(findings, "mixed-jobs",
				    "The records come from different jobs ('%s' and '%s'), and "
				    "are added together.",
				    job->processes[0].job, job->processes[i].job),
			"Give each job its own directory.");
		return;
	}
}

static bool is_starting(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING &&
		    job->processes[i].duration < START_UP_NS)
			return true;
	return false;
}

void find_missing_ranks(const struct job *job, struct findings *findings)
{
	struct rank_list missing = { 0 };
	struct finding *finding;
	int next = 0;

	for (size_t i = 0; i < job->process_count && job->processes[i].rank < job->size; i++) {
		rank_list_add_range(&missing, next, job->processes[i].rank - 1);
		next = job->processes[i].rank + 1;
	}
	rank_list_add_range(&missing, next, job->size - 1);
	if (!missing.count || is_starting(job))
		return;
	finding =
		finding_add(findings, "missing-ranks", "There is no record of %s, in a job of %d.",
			    rank_list_text(&missing).text, job->size);
	finding_advise(finding,
		       "Check that FI_HOOK, FI_PROVIDER_PATH and FI_SCOPE_DIR reach every host, "
		       "that all hosts share the directory, and that no rank died before it "
		       "opened libfabric.");
	for (int rank = 0; rank < job->size; rank++)
		if (!job_process_of(job, rank) && !finding_add_rank(finding, rank))
			break;
}
