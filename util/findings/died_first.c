/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rank that went first in a crash, where nobody had time to wait a second for it. */

#include <signal.h>

#include "util/findings/findings.h"
#include "util/findings/standing.h"
#include "util/model/troubles.h"

static bool ended_itself(const struct job *job, size_t index)
{
	int signal = job->processes[index].signal;

	return has_died(job, index) &&
	       (job->processes[index].state == PROCESS_EXITED || signal == SIGSEGV ||
		signal == SIGABRT || signal == SIGBUS || signal == SIGFPE || signal == SIGILL);
}

/* If only one rank ended by its own doing, the launcher killed the rest. */
static const struct process *only_one_to_exit(const struct job *job, const struct deaths *deaths)
{
	const struct process *found = NULL;

	for (size_t i = 0; i < job->process_count; i++) {
		if (!ended_itself(job, i))
			continue;
		if (found || job->pending->backlogs[i].has_failures ||
		    ended_before(job, index_of(job, deaths->first), job->vitals->signs[i].seen))
			return NULL;
		found = &job->processes[i];
	}
	return found;
}

/* The killed rank with which another's transfers were the first to fail. */
static const struct process *first_to_be_missed(const struct job *job, const struct deaths *deaths)
{
	for (size_t i = 0; i < job->troubles->incident_count; i++) {
		const struct incident *incident = &job->troubles->incidents[i];
		const struct process *peer = job_process_of(job, incident->peer.rank);

		if (incident->failure.first >= deaths->time && peer &&
		    incident->failure.error != FI_ETRUNC)
			return has_died(job, index_of(job, peer)) &&
					       job->vitals->signs[index_of(job, peer)].seen <=
						       incident->failure.first ?
				       peer :
				       NULL;
	}
	return NULL;
}

/* How many transfers it had outstanding with the rank, or with any if that is NO_RANK. */
static size_t count_waits(const struct backlog *backlog, int rank)
{
	size_t count = 0;

	for (size_t i = 0; i < backlog->outstanding_count; i++)
		count += !is_pool(&backlog->outstanding[i]) &&
			 (rank == NO_RANK || backlog->outstanding[i].peer.rank == rank);
	return count;
}

/* Some launchers kill the rest within a tick or two, which leaves them just time to wait for it. */
static bool left_the_others_waiting(const struct job *job, const struct deaths *deaths)
{
	size_t first = index_of(job, deaths->first), waits_for_it = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct backlog *backlog = &job->pending->backlogs[i];
		bool outlived = job->vitals->signs[i].seen >= deaths->time + FISCOPE_TICK_NS;
		bool waits = count_waits(backlog, NO_RANK);

		if (i == first ? waits : !waits || !outlived)
			return false;
		waits_for_it += count_waits(backlog, deaths->first->rank);
	}
	return waits_for_it;
}

static void tell_doubt(const struct job *job, struct findings *findings,
		       const struct deaths *deaths)
{
	struct finding *finding = finding_add(
		findings, "died-first",
		"Rank %s fell silent just before the others, which then all waited.%s",
		phrase_process(deaths->first).text,
		phrase_last_sample(job, index_of(job, deaths->first), deaths->time).text);

	finding_advise(finding,
		       "Either it crashed and the launcher killed the rest, or the job was "
		       "killed from outside: the launcher's output tells which.");
	finding_add_rank(finding, deaths->first->rank);
}

/* Among deaths that came too close together for their times to tell. */
static const struct process *find_by_manner(const struct job *job, const struct deaths *deaths)
{
	const struct process *found = only_one_to_exit(job, deaths);

	return found ? found : first_to_be_missed(job, deaths);
}

static bool was_outlived(const struct job *job, size_t first)
{
	for (size_t i = 0; i < job->process_count; i++)
		if ((has_died(job, i) || job->processes[i].state == PROCESS_RUNNING) &&
		    ended_before(job, first, job->vitals->signs[i].seen))
			return true;
	return false;
}

static bool is_explained(const struct findings *findings)
{
	for (size_t i = 0; i < findings->verdict_count; i++)
		if (findings->verdicts[i].id)
			return true;
	return false;
}

/* A host that is lost takes all its ranks at once. */
static void name_ranks(const struct job *job, struct finding *finding, const struct deaths *deaths)
{
	for (size_t place = 0; place < job->process_count; place++) {
		size_t i = job->by_rank[place];

		if (has_died(job, i) && job->vitals->signs[i].seen < deaths->next_time)
			finding_add_rank(finding, job->processes[i].rank);
	}
}

void find_first_death(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	const struct process *first = deaths.first;
	struct phrase when = { "" };
	struct finding *finding;
	size_t index;

	if (!first || first->state == PROCESS_UNKNOWN || job->size < 2 || is_explained(findings))
		return;
	if (2 * deaths.first_count <= job->process_count && was_outlived(job, index_of(job, first)))
		phrase_append(&when, "%s, %s before the others",
			      phrase_others(deaths.first_count - 1, "rank").text,
			      words_of_ns(deaths.next_time - deaths.time).text);
	else if (deaths.first_count < 2)
		return;
	else
		first = find_by_manner(job, &deaths);
	if (!first && left_the_others_waiting(job, &deaths))
		tell_doubt(job, findings, &deaths);
	if (!first)
		return;
	index = index_of(job, first);
	finding = finding_add(findings, "died-first", "Rank %s %s first%s.%s",
			      phrase_process(first).text, phrase_death(job, index).text, when.text,
			      phrase_last_sample(job, index, job->vitals->signs[index].seen).text);
	finding_advise(finding, "Look at its output%s.",
		       first->state == PROCESS_KILLED ?
			       ", and at its host's log for an out-of-memory kill" :
			       "");
	finding_add_rank(finding, first->rank);
	if (*when.text)
		name_ranks(job, finding, &deaths);
}
