/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports messages and one-sided transfers that make no progress while one side
 * computes outside MPI. The code calls them undriven.
 */

#include "util/analysis/shares.h"
#include "util/analysis/undriven.h"
#include "util/findings/savings.h"
#include "util/findings/suspects.h"

/* The run cannot shrink by more than the least that any rank waits. */
static uint64_t least_wait(const struct job *job, const struct undriven_loss *losses)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < job->process_count; i++)
		if (has_run_time(job, &job->processes[i]))
			least = min_u64(least, elapsed(losses[i].driving_ns,
						       communication_time_of(&job->processes[i])));
	return least;
}

static void report_message(const struct job *job, const struct undriven_loss *losses, size_t worst,
			   uint64_t saving, struct findings *findings)
{
	const struct undriven_loss *loss = &losses[worst];
	const struct process *waiter = &job->processes[worst];
	bool is_sent = loss->held->flags & MESSAGE_IS_SENT;
	struct finding *finding = finding_add(
		findings, "no-progress",
		"Rank %d's messages of %s %s rank %d stand still while it computes: it posts them "
		"with %s, and they move only in %s. Rank %d waits %s for that in %s.",
		loss->holder->rank, format_bytes(loss->held->bytes).text, is_sent ? "to" : "from",
		waiter->rank, phrase_mpi_site(loss->holder, loss->held->post_site).text,
		phrase_mpi_site(loss->holder, loss->held->wait_site).text, waiter->rank,
		format_ns(loss->ns).text, phrase_mpi_site(waiter, loss->awaited->wait_site).text);

	finding_advise(finding,
		       "Call MPI_Test on the %s every so often while computing, or turn on MPI's "
		       "progress thread. That would save %s.",
		       is_sent ? "send" : "receive", phrase_saving(waiter, saving).text);
	finding_add_rank(finding, loss->holder->rank);
	for (size_t i = 0; i < job->process_count; i++)
		if (losses[i].ns >= loss->ns / 2)
			finding_add_rank(finding, losses[i].holder->rank);
	for (size_t i = 0; i < job->process_count; i++)
		if (losses[i].ns >= loss->ns / 2)
			finding_add_rank(finding, job->processes[i].rank);
}

static void find_undriven_messages(const struct job *job, const struct undriven_loss *losses,
				   struct findings *findings)
{
	uint64_t saving = 0;
	size_t worst = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		saving = max_u64(saving, losses[i].chain_ns);
		worst = losses[i].ns > losses[worst].ns ? i : worst;
	}
	saving = min_u64(saving, least_wait(job, losses));
	if (saving_is_notable(&job->processes[worst], saving))
		report_message(job, losses, worst, saving, findings);
}

static bool is_passive_target(enum mpi_call call)
{
	return call == CALL_Win_lock || call == CALL_Win_lock_all || call == CALL_Win_unlock ||
	       call == CALL_Win_flush || call == CALL_Win_flush_local ||
	       call == CALL_Win_unlock_all || call == CALL_Win_flush_all ||
	       call == CALL_Win_flush_local_all;
}

/* This is the time that a rank waits in passive-target calls while the target is outside MPI. */
struct rma_wait {
	const struct process *origin;
	const struct stack *stack;
	int target;
	uint64_t ns;
};

static struct rma_wait rma_wait_of(const struct job *job, const struct process *origin)
{
	struct rma_wait wait = { .origin = origin };
	uint64_t profiled = 0, late = 0, passive = 0;
	size_t lead = 0;

	if (!origin->profile.counted || !origin->times.late)
		return wait;
	MOMENT_EACH (moment, job, origin->profile.counted) {
		profiled += moment.ns;
		if (moment.waited_for == NO_RANK)
			continue;
		late += moment.ns;
		if (!moment.stack || !is_passive_target(moment.stack->mpi_call))
			continue;
		passive += moment.ns;
		/* This is the Boyer-Moore vote for the most frequent target. */
		if (!lead) {
			wait.stack = moment.stack;
			wait.target = moment.waited_for;
		}
		lead = wait.target == moment.waited_for ? lead + 1 : lead - 1;
	}
	wait.ns = scaled(scaled(origin->times.late, passive, late), run_time_of(origin), profiled);
	return wait;
}

static void find_undriven_rma(const struct job *job, const struct undriven_loss *losses,
			      struct findings *findings)
{
	struct rma_wait worst = { 0 };
	struct finding *finding;
	uint64_t saving;

	for (size_t i = 0; i < job->process_count; i++) {
		struct rma_wait wait = rma_wait_of(job, &job->processes[i]);

		worst = wait.ns > worst.ns ? wait : worst;
	}
	saving = min_u64(worst.ns, least_wait(job, losses));
	if (!saving || !saving_is_notable(worst.origin, saving))
		return;
	finding =
		finding_add(findings, "no-progress",
			    "One-sided transfers to rank %d stand still while it computes. Rank %d "
			    "waits %s for them in %s.",
			    worst.target, worst.origin->rank, format_ns(worst.ns).text,
			    phrase_call_path(worst.stack).text);
	finding_advise(
		finding,
		"Have the target call MPI_Iprobe or MPI_Test every so often while computing, or "
		"turn on MPI's progress thread. That would save %s.",
		phrase_saving(worst.origin, saving).text);
	finding_add_rank(finding, worst.target);
	finding_add_rank(finding, worst.origin->rank);
}

void find_no_progress(const struct job *job, struct findings *findings)
{
	if (!job_has_mpi_layer(job))
		return;
	find_undriven_messages(job, job->undriven->losses, findings);
	find_undriven_rma(job, job->undriven->losses, findings);
}
