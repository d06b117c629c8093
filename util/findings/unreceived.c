/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports unreceived messages that hang nobody: those left at the end of the job, and
 * those that piled up during it.
 */

#include "util/analysis/depth.h"
#include "util/findings/cause.h"
#include "util/findings/suspects.h"

#define NOTABLE_DEPTH 2000

/* libfabric's messages count only if they are an MPI program's own: others may be left on purpose. */
static bool is_left_over(const struct job *job, const struct message *message)
{
	const struct envelope *envelope = &message->envelope;
	const struct process *receiver = job_latest_process_of(job, envelope->to);

	if (!receiver || !message->unmatched)
		return false;
	if (envelope->comm)
		return receiver->liveness.finalize_began;
	return envelope->decoded.known && !envelope->decoded.internal &&
	       !receiver->liveness.has_mpi_calls && receiver->state == PROCESS_EXITED &&
	       !has_died(receiver);
}

static bool tell_left_over(const struct job *job, struct findings *findings)
{
	struct cause cause = { .job = job };

	for (size_t i = job->messages->count; i--;) {
		if (!is_left_over(job, &job->messages->list[i]))
			continue;
		cause.count += !!cause.message;
		cause.message = &job->messages->list[i];
	}
	if (!cause.message)
		return false;
	blame(&cause, CAUSE_LEFT_OVER, cause.message->envelope.to, cause.message->envelope.from);
	cause_report(findings, &cause, true);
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
		format_ns(elapsed(job->start, worst->time)).text, worst->sender);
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
