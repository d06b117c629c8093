/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/call_time.h"

/* A timer inside a poll misses the cost of making the call and of testing its result. */
#define POLL_OVERHEAD_NS 50

void call_time_add(struct call_time *time, uint64_t ns, uint32_t weight)
{
	if (weight == 1)
		time->exact_ns += ns;
	else
		time->estimated_ns += ns * weight;
}

void call_time_add_poll(struct call_time *time, const struct fiscope_op *op)
{
	const struct record_totals *totals = op->totals;
	uint64_t ns = elapsed(op->start, op->end);
	uint32_t weight = op->weight;
	struct poll_time *poll = time->polls;

	while (poll < time->polls + POLL_KINDS && poll->totals && poll->totals != totals)
		poll++;
	if (poll == time->polls + POLL_KINDS) {
		call_time_add(time, ns, weight);
		return;
	}
	if (!poll->totals)
		*poll = (struct poll_time){ .totals = totals,
					    .count = elapsed(weight, LOAD(totals->count)),
					    .mean_ns = ns };
	poll->last = (struct timed_poll){ LOAD(totals->count), op->end };
	if (!poll->first.count)
		poll->first = poll->last;
	if (weight == 1) {
		time->exact_ns += ns;
		poll->count++;
	} else {
		poll->weight += weight;
		poll->weighted_ns += ns * weight;
	}
}

/* Returns the estimated time of the period's polls, except those that exact_ns already covers. */
static uint64_t end_polls(struct poll_time *poll)
{
	uint64_t count = LOAD(poll->totals->count), others = elapsed(poll->count, count);

	if (poll->weight)
		poll->mean_ns = poll->weighted_ns / poll->weight + POLL_OVERHEAD_NS;
	/*
	 * A timed poll is slower than the rest, so the mean is capped by the observed time from one
	 * poll to the next.
	 */
	if (poll->weight && poll->last.count > poll->first.count)
		poll->mean_ns =
			min_u64(poll->mean_ns, elapsed(poll->first.end, poll->last.end) /
						       (poll->last.count - poll->first.count));
	*poll = (struct poll_time){ .totals = poll->totals,
				    .count = count,
				    .mean_ns = poll->mean_ns };
	return others * poll->mean_ns;
}

/*
 * A thread is seldom preempted in one of the few timed calls, so the estimate is of CPU time. The
 * preempted time is therefore added in the same proportion.
 */
uint64_t call_time_end_period(struct call_time *time, struct call_period period)
{
	uint64_t exact = time->exact_ns, estimated = time->estimated_ns;

	for (size_t i = 0; i < POLL_KINDS && time->polls[i].totals; i++)
		estimated += end_polls(&time->polls[i]);
	time->exact_ns = time->estimated_ns = 0;
	estimated = min_u64(estimated, period.running_ns);
	if (estimated)
		estimated += mul_div(period.preempted_ns, estimated, period.running_ns);
	return exact + min_u64(estimated, elapsed(exact, period.ns));
}
