/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A transfer that stands still while one side computes. One rank, the holder, has posted its side
 * of a message and left MPI. Its peer waits, and the message moves only once the holder is back.
 */

#include <stdlib.h>
#include <string.h>

#include "util/analysis/shares.h"
#include "util/findings/savings.h"
#include "util/findings/suspects.h"

/* No link is faster or slower than these, in bytes for each nanosecond. */
#define MAX_NETWORK_SPEED 50
#define MAX_MEMORY_SPEED 20
#define MIN_SPEED 0.05
#define MAX_LATENCY_NS (100 * NS_PER_US)
/* A wait for a transfer that is already over takes less than this. */
#define MIN_DRIVEN_NS (3 * NS_PER_US)
#define MIN_SAMPLES 3
#define MAX_CHAIN 64

/* This is what one rank lost by waiting for undriven messages. */
struct loss {
	uint64_t ns;
	uint64_t other_wait_ns; /* It waited this long besides, for the same messages. */
	uint64_t transfer_ns; /* The messages then took this long to move. */
	uint64_t chain_ns; /* This adds what the holder had itself lost before it posted them. */
	uint64_t driving_ns; /* It spent this long in moving the messages that it held. */
	const struct process *holder; /* These three describe the longest case. */
	const struct record_message_sample *held, *awaited;
};

/* Returns how long the message took once the holder was back, or 0 if it had not waited for that. */
static uint64_t transfer_time(const struct record_message_sample *awaited,
			      const struct record_message_sample *held, bool shares_host)
{
	uint64_t shortest = max_u64(
		held->bytes / (shares_host ? MAX_MEMORY_SPEED : MAX_NETWORK_SPEED), MIN_DRIVEN_NS);
	/* Two waits for the same message alone end together, whatever their hosts' clocks say. */
	bool ends_together = !shares_host && awaited->requests == 1 && held->requests == 1;
	uint64_t ns = ends_together ? held->driven_ns : elapsed(held->gap_ended, awaited->ended);

	/* A transfer that is about as long as the gap may have been under way throughout. */
	if (ns < shortest || held->driven_ns < shortest || ns > held->gap_ns / 2)
		return 0;
	/* A wait for several requests may have lasted for another one. */
	if (awaited->requests > 1 &&
	    (held->flags & MESSAGE_HAS_SUCCESSOR ||
	     (double)ns > MAX_LATENCY_NS + (double)held->bytes / MIN_SPEED))
		return 0;
	return ns;
}

/* These are sums over a rank's samples. */
struct totals {
	double all_waits;
	double waits; /* This and the rest are of the undriven messages. */
	double undriven;
	double transfers;
	uint64_t longest;
	size_t count;
};

static void add_message(const struct job *job, const struct process *waiter,
			const struct record_message_sample *awaited, struct totals *totals,
			struct loss *loss)
{
	const struct process *holder = job_process_of(job, awaited->peer);
	const struct record_message_sample *held =
		holder && holder != waiter ? progress_other_side(&holder->progress, awaited) : NULL;
	uint64_t transfer =
		held ? transfer_time(awaited, held, !strcmp(holder->host, waiter->host)) : 0;
	uint64_t ns = transfer ? min_u64(elapsed(transfer, awaited->wait_ns), held->gap_ns) : 0;
	double weight;

	totals->all_waits += (double)awaited->wait_ns;
	if (!ns)
		return;
	/* The holder may have kept a smaller part of the messages. */
	weight = (double)(1ULL << elapsed(waiter->progress.message_level,
					  holder->progress.message_level));
	totals->waits += weight * (double)awaited->wait_ns;
	totals->undriven += weight * (double)ns;
	totals->transfers += weight * (double)transfer;
	totals->count++;
	if (ns <= totals->longest)
		return;
	totals->longest = ns;
	loss->holder = holder;
	loss->held = held;
	loss->awaited = awaited;
}

/* The samples give the shares, and the exact totals of the waits give the scale. */
static void measure_loss(const struct job *job, const struct process *waiter, struct loss *losses)
{
	const struct progress *progress = &waiter->progress;
	struct loss *loss = &losses[index_of(job, waiter)];
	struct totals totals = { 0 };
	uint64_t waited;

	for (size_t i = 0; i < progress->message_count; i++)
		add_message(job, waiter, &progress->messages[i], &totals, loss);
	/* A few samples cannot stand for many messages. */
	if (!totals.count || (totals.count < MIN_SAMPLES &&
			      (progress->message_level || loss->holder->progress.message_level)))
		return;
	waited = min_u64(progress->distinct_message_wait_ns, run_time_of(waiter));
	if (totals.waits < totals.all_waits)
		waited = min_u64(waited, (uint64_t)((double)progress->message_wait_ns *
						    totals.waits / totals.all_waits));
	loss->chain_ns = loss->ns = (uint64_t)((double)waited * totals.undriven / totals.waits);
	loss->transfer_ns = (uint64_t)((double)waited * totals.transfers / totals.waits);
	loss->other_wait_ns = elapsed(loss->ns + loss->transfer_ns, waited);
	losses[index_of(job, loss->holder)].driving_ns =
		max_u64(losses[index_of(job, loss->holder)].driving_ns, loss->transfer_ns);
}

/* In a pipeline, a holder posts late because it has itself waited for an undriven message. */
static void follow_chains(const struct job *job, struct loss *losses)
{
	for (size_t round = 0; round < MAX_CHAIN; round++)
		for (struct loss *loss = losses; loss < losses + job->process_count; loss++)
			if (loss->ns)
				loss->chain_ns =
					loss->ns +
					min_u64(loss->other_wait_ns,
						losses[index_of(job, loss->holder)].chain_ns);
}

/* The run cannot shrink by more than the least that any rank waits. */
static uint64_t least_wait(const struct job *job, const struct loss *losses)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < job->process_count; i++)
		if (has_run_time(job, &job->processes[i]))
			least = min_u64(least, elapsed(losses[i].driving_ns,
						       communication_time_of(&job->processes[i])));
	return least;
}

static void report_message(const struct job *job, const struct loss *losses, size_t worst,
			   uint64_t saving, struct findings *findings)
{
	const struct loss *loss = &losses[worst];
	const struct process *waiter = &job->processes[worst];
	bool is_sent = loss->held->flags & MESSAGE_IS_SENT;
	struct finding *finding = finding_add(
		findings, "no-progress",
		"Rank %d's messages of %s %s rank %d stand still while it computes: it posts them "
		"with %s, and they move only in %s. Rank %d waits %s for that in %s.",
		loss->holder->rank, words_of_bytes(loss->held->bytes).text, is_sent ? "to" : "from",
		waiter->rank, phrase_mpi_site(loss->holder, loss->held->post_site).text,
		phrase_mpi_site(loss->holder, loss->held->wait_site).text, waiter->rank,
		words_of_ns(loss->ns).text, phrase_mpi_site(waiter, loss->awaited->wait_site).text);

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

static void find_undriven_messages(const struct job *job, struct loss *losses,
				   struct findings *findings)
{
	uint64_t saving = 0;
	size_t worst = 0;

	for (size_t i = 0; i < job->process_count; i++)
		measure_loss(job, &job->processes[i], losses);
	follow_chains(job, losses);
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

static void find_undriven_rma(const struct job *job, const struct loss *losses,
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
			    worst.target, worst.origin->rank, words_of_ns(worst.ns).text,
			    phrase_call_site(worst.stack->site).text);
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
	struct loss *losses;

	if (!job_has_mpi_layer(job))
		return;
	losses = must_calloc(job->process_count, sizeof(*losses));
	find_undriven_messages(job, losses, findings);
	find_undriven_rma(job, losses, findings);
	free(losses);
}
