/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unreceived messages that hang nobody: those left at the end, and those that piled up on the way. */

#include "util/findings/standing.h"
#include "util/findings/suspects.h"
#include "util/model/balance.h"
#include "util/model/depth.h"

#define NOTABLE_DEPTH 2000

/* An MPI's own protocol may leave messages over, and other programs have their reasons. */
static const struct stray *find_left_over(const struct job *job, const struct shortfall *shortfall)
{
	const struct process *receiver = job_process_of(job, shortfall->to);

	if (receiver->state != PROCESS_EXITED || has_died(job, index_of(job, receiver)))
		return NULL;
	for (size_t i = 0; i < shortfall->stray_count; i++)
		if (shortfall->strays[i].mpi.known)
			return &shortfall->strays[i];
	return NULL;
}

static bool took_part(const struct backlog *backlog, const struct mpi_envelope *collective)
{
	for (size_t i = 0; i < backlog->history_count; i++)
		if (backlog->history[i].mpi.internal &&
		    backlog->history[i].mpi.tag == collective->tag &&
		    backlog->history[i].mpi.communicator == collective->communicator)
			return true;
	return false;
}

/* Several ranks ended without the sender's collective, which then is the odd one. */
static bool sender_is_alone(const struct job *job, const struct stray *stray)
{
	size_t takers = 0, abstainers = 0, receivers = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		if (took_part(&job->pending->backlogs[i], &stray->mpi))
			takers++;
		else
			abstainers += job->processes[i].state == PROCESS_EXITED;
	}
	for (size_t i = 0; i < job->balance->shortfall_count; i++) {
		const struct stray *other = find_left_over(job, &job->balance->shortfalls[i]);

		receivers += other && other->mpi.internal && other->from == stray->from;
	}
	return receivers > 1 || abstainers > takers;
}

/* This is certain once the receiver has ended, before anybody has waited long for it. */
static void tell_collective(const struct job *job, struct findings *findings, int receiver,
			    const struct stray *stray, const struct peer *sender)
{
	bool sender_first = stray->from != NO_RANK && sender_is_alone(job, stray);
	struct finding *finding = finding_add(
		findings, "collective-mismatch",
		"The ranks disagree on a collective: rank %d is in MPI_Finalize or past it, and "
		"never joined the %s of %s.",
		receiver, phrase_envelope(&stray->mpi).text, phrase_peer(sender).text);

	if (sender_first)
		finding_advise(finding,
			       "Nor did others: look for a branch that rank %d alone takes.",
			       stray->from);
	else
		finding_advise(
			finding,
			"Either rank %d has left out a collective, or the other side has one "
			"too many; later messages may have been taken for earlier ones.",
			receiver);
	finding_add_rank(finding, sender_first ? stray->from : receiver);
	finding_add_rank(finding, sender_first ? receiver : stray->from);
	finding->sorts_as = "error-completion";
}

static void tell_message(const struct job *job, struct findings *findings,
			 const struct shortfall *shortfall, const struct stray *stray,
			 const struct peer *sender)
{
	struct finding *finding =
		finding_add(findings, "unreceived-messages",
			    "Rank %d ended without receiving %s from %s (%s)%s.", shortfall->to,
			    phrase_count(shortfall->count, "message").text,
			    phrase_peer(sender).text, phrase_envelope(&stray->mpi).text,
			    phrase_others(job->balance->shortfall_count - 1, "pair").text);

	finding_advise(finding, "Either it has left out a receive, or the sender has one send too "
				"many; later messages may have been taken for earlier ones.");
	finding_add_rank(finding, shortfall->to);
	finding_add_rank(finding, stray->from);
	finding->sorts_as = "straggler";
}

static bool tell_left_over(const struct job *job, struct findings *findings)
{
	bool knows_mismatch = findings_get(findings, "collective-mismatch");

	for (size_t i = 0; i < job->balance->shortfall_count; i++) {
		const struct shortfall *shortfall = &job->balance->shortfalls[i];
		const struct stray *stray = find_left_over(job, shortfall);
		struct peer sender = { .address.text = "other ranks" };

		if (!stray || (stray->mpi.internal && knows_mismatch))
			continue;
		sender.rank = stray->from;
		if (stray->mpi.internal)
			tell_collective(job, findings, shortfall->to, stray, &sender);
		else
			tell_message(job, findings, shortfall, stray, &sender);
		return true;
	}
	return false;
}

static void tell_depth(const struct job *job, struct findings *findings)
{
	struct suspects suspects = { 0 };
	const struct peak *worst = NULL;
	struct finding *finding;

	for (size_t i = 0; i < job->depth->peak_count; i++) {
		const struct peak *peak = &job->depth->peaks[i];

		if (peak->count >= NOTABLE_DEPTH &&
		    suspects_add(&suspects, job_process_of(job, peak->rank), peak->count))
			worst = peak;
	}
	if (!worst)
		return;
	finding = finding_add(
		findings, "unreceived-messages",
		"%s had an estimated %s, or more, unreceived at once, %s into the run; "
		"rank %d had sent it most.",
		phrase_suspects(&suspects).text, phrase_count(worst->count, "message").text,
		words_of_ns(elapsed(job->start, worst->time)).text, worst->sender);
	finding_advise(finding, "Unexpected messages cost memory and matching time, and some "
				"providers hang on so many: receive them sooner.");
	finding_take_suspects(finding, &suspects);
	finding_add_rank(finding, worst->sender);
	finding->sorts_as = "straggler";
}

void find_unreceived(const struct job *job, struct findings *findings)
{
	if (!findings_get(findings, "unreceived-messages") && !tell_left_over(job, findings))
		tell_depth(job, findings);
}
