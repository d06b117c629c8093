/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/undriven.h"

#include <stdlib.h>
#include <string.h>

#include "util/analysis/shares.h"

/*
 * undriven.h defines an undriven message and its holder. The gap is the holder's longest time
 * without an MPI call that drives progress, while the message was open.
 */

/* No link is faster or slower than these, in bytes for each nanosecond. */
#define MAX_NETWORK_SPEED 50
#define MAX_MEMORY_SPEED 20
#define MIN_SPEED 0.05
#define MAX_LATENCY_NS (100 * NS_PER_US)
/* A wait for a transfer that is already over takes less than this. */
#define MIN_DRIVEN_NS (3 * NS_PER_US)
#define MIN_SAMPLES 3
#define MAX_CHAIN 64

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
	double waits; /* This and the members below cover only the undriven messages. */
	double undriven;
	double transfers;
	uint64_t longest;
	size_t count;
};

static void add_message(const struct job *job, const struct process *waiter,
			const struct record_message_sample *awaited, struct totals *totals,
			struct undriven_loss *loss)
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
	/* The holder may have sampled fewer messages: each message_level halves their number. */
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
static void measure_loss(const struct job *job, const struct process *waiter,
			 struct undriven_loss *losses)
{
	const struct progress *progress = &waiter->progress;
	struct undriven_loss *loss = &losses[index_of(job, waiter)];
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
static void follow_chains(const struct job *job, struct undriven_loss *losses)
{
	for (size_t round = 0; round < MAX_CHAIN; round++)
		for (struct undriven_loss *loss = losses; loss < losses + job->process_count;
		     loss++)
			if (loss->ns)
				loss->chain_ns =
					loss->ns +
					min_u64(loss->other_wait_ns,
						losses[index_of(job, loss->holder)].chain_ns);
}

static void finish(struct job *job)
{
	struct undriven_loss *losses = must_calloc(job->process_count, sizeof(*losses));

	for (size_t i = 0; i < job->process_count; i++)
		measure_loss(job, &job->processes[i], losses);
	follow_chains(job, losses);
	job->undriven->losses = losses;
}

static void free_undriven(struct job *job)
{
	free(job->undriven->losses);
}

const struct part undriven_part = {
	.size = sizeof(struct undriven),
	.finish = finish,
	.free = free_undriven,
};
