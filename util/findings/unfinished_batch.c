/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports a batch of transmits that was begun with FI_MORE and never ended, so that it
 * was never sent.
 */

#include "util/analysis/batches.h"
#include "util/findings/rank_status.h"
#include "util/findings/suspects.h"

/* A provider that ignores FI_MORE also keeps a transmit pending for a peer that is not there. */
static bool peer_explains_it(const struct job *job, const struct batch *batch)
{
	const struct process *peer = job_process_of(job, batch->peer.rank);

	return peer && index_of(job, peer) != batch->process &&
	       (peer->stopped_for || (peer->state != PROCESS_RUNNING &&
				      job->processes[batch->process].state == PROCESS_RUNNING));
}

void find_unfinished_batches(const struct job *job, struct findings *findings)
{
	const struct batch *worst = NULL;
	struct suspects suspects = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < job->batches->count; i++) {
		const struct batch *batch = &job->batches->list[i];
		const struct process *process = &job->processes[batch->process];
		bool is_counted =
			suspects.count && suspects.list[suspects.count - 1].process == process;

		/* A process that is stopped may be in the middle of a batch. */
		if (batch->age >= STUCK_NS && !process->stopped_for && !is_counted &&
		    !peer_explains_it(job, batch) && suspects_add(&suspects, process, batch->age))
			worst = batch;
	}
	if (!worst)
		return;
	finding = finding_add(
		findings, "unfinished-batch",
		"%s left a batch of %s unfinished: the last, an %s, was posted with "
		"FI_MORE, and nothing followed it on that queue for %s.",
		phrase_suspects(&suspects).text, phrase_count(worst->count, "transmit").text,
		phrase_transfer(worst->code, &worst->peer).text, format_ns(worst->age).text);
	finding_advise(finding,
		       "The provider may hold them all back. Post the last of each batch on "
		       "each endpoint without FI_MORE.");
	finding_take_suspects(finding, &suspects);
}
