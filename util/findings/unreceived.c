/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Unreceived messages that hang nobody: those left at the end, and those that piled up on the way. */

#include "util/analysis/depth.h"
#include "util/findings/cause.h"
#include "util/findings/suspects.h"

#define NOTABLE_DEPTH 2000

/* libfabric's count only for MPI's programs: others have their reasons, and so has MPI itself. */
static bool is_left_over(const struct job *job, const struct message *message)
{
	const struct envelope *envelope = &message->envelope;
	const struct process *process = job_latest_process_of(job, envelope->to);
	size_t receiver = process ? index_of(job, process) : 0;

	if (!process || !message->unmatched)
		return false;
	if (envelope->comm)
		return job->processes[receiver].liveness.finalize_began;
	return envelope->decoded.known && !envelope->decoded.internal &&
	       !job->processes[receiver].liveness.has_mpi_calls &&
	       process->state == PROCESS_EXITED && !has_died(job, receiver);
}

static bool tell_left_over(const struct job *job, struct findings *findings)
{
	struct cause cause = { .kind = CAUSE_LEFT_OVER };

	for (size_t i = 0; i < job->messages->count; i++) {
		if (!is_left_over(job, &job->messages->list[i]))
			continue;
		cause.count += !!cause.message;
		cause.message = cause.message ? cause.message : &job->messages->list[i];
	}
	if (!cause.message)
		return false;
	cause_add_rank(&cause, cause.message->envelope.to);
	cause_add_rank(&cause, cause.message->envelope.from);
	cause_report(job, findings, &cause);
	return true;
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
