/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds links that are slower than comparable ones. A link is the traffic from one rank to
 * another. A busy host or a late receiver delays some transfers, but a slow link delays all, so
 * links are compared by their fastest transfer: over the whole run, and in their slowest stretch. A
 * link is not blamed for what its two ranks may have caused.
 *
 * A round ends whenever the link has no transfer outstanding, and a stretch is STRETCH_ROUNDS
 * consecutive rounds.
 */

#include <stdlib.h>
#include <string.h>

#include "util/analysis/shares.h"
#include "util/findings/findings.h"
#include "util/findings/phrases.h"
#include "util/model/latencies.h"

#define SLOW_FACTOR 4
#define SLOW_EXCESS_NS (100 * NS_PER_US)
/* A few transfers can all be slow by chance, so their excess must also add up to this. */
#define SLOW_TOTAL_NS (15 * NS_PER_MS)
/* Setting up a connection, or one late poll, delays every transfer of a round. */
#define MIN_ROUNDS 8
/* Ranks that share a CPU take turns on it, so that every transfer may wait a few time slices. */
#define MAX_CPU_WAIT_NS (40 * NS_PER_MS)
#define STARVED_SHARE 20
/* A transfer above this size needs each rank to run several times, as in a rendezvous. */
#define MAX_EAGER_SIZE 8192

/* The slowest of many stretches is noisier than the whole run, so it needs a larger excess. */
#define SLOW_STRETCH_EXCESS_NS NS_PER_MS

struct suspects {
	struct latency worst;
	enum period period;
	uint64_t least;
	uint64_t usual;
	struct map links;
	/* This holds, by rank_pair(), how long the first rank waited for the second. */
	struct map lateness;
	bool *is_surveyed; /* This says for each process whether its waits are in lateness. */
	size_t count;
};

static uint64_t least_of(const struct latency *latency, enum period period)
{
	return histogram_bucket_floor(
		(unsigned int)min_u64(latency->least[period], HISTOGRAM_BUCKETS));
}

static int by_kind(const void *left, const void *right)
{
	return compare_u64(latency_kind(left), latency_kind(right));
}

static int by_speed(const void *left, const void *right, void *period)
{
	const struct latency *a = left, *b = right;

	return a->least[*(enum period *)period] - b->least[*(enum period *)period];
}

static uint64_t cpu_wait_of(const struct job *job, const struct process *process)
{
	return max_u64(process->starved, job->processes[process - job->processes].times.cpu_wait);
}

static bool lacked_cpu(const struct job *job, const struct process *process, uint64_t lost)
{
	return cpu_wait_of(job, process) > min_u64(process->duration / STARVED_SHARE, lost / 4);
}

static void survey_waits(const struct job *job, struct suspects *suspects,
			 const struct process *process)
{
	size_t index = (size_t)(process - job->processes);
	const struct thread *thread = job->processes[index].profile.counted;

	if (!thread || suspects->is_surveyed[index])
		return;
	suspects->is_surveyed[index] = true;
	MOMENT_EACH (moment, job, thread) {
		if (moment.waited_for != NO_RANK)
			*(uint64_t *)map_intern(&suspects->lateness,
						rank_pair(process->rank, moment.waited_for),
						sizeof(uint64_t)) += moment.ns;
	}
}

/* A completion is seen only when both ranks have polled. */
static bool polled_late(const struct job *job, struct suspects *suspects,
			const struct process *sender, const struct process *receiver, uint64_t lost)
{
	const struct times *times = &job->processes[sender - job->processes].times;
	const uint64_t *waited;

	survey_waits(job, suspects, sender);
	waited = map_get(&suspects->lateness, rank_pair(sender->rank, receiver->rank));
	/* Transfers overlap, so the sender may have waited far less than they took in all. */
	lost = min_u64(lost, times_waiting(times));
	if (waited && *waited >= lost / 2)
		return true;
	return times->whole && times_communicating(times) < SLOW_TOTAL_NS;
}

static bool is_slow(const struct job *job, struct suspects *suspects, const struct latency *latency,
		    enum period period, uint64_t usual)
{
	const struct process *sender = job_process_of(job, latency->from);
	const struct process *receiver = job_process_of(job, latency->to);
	uint64_t least = least_of(latency, period);
	uint64_t excess = max_u64(period == WHOLE_RUN ? SLOW_EXCESS_NS : SLOW_STRETCH_EXCESS_NS,
				  SLOW_TOTAL_NS / latency->samples);
	uint64_t lost = elapsed(usual, latency->mean) * latency->count;
	bool is_large = size_class_limit(latency->size_class) > MAX_EAGER_SIZE;

	if (least < usual * SLOW_FACTOR || least < usual + excess || latency->rounds < MIN_ROUNDS ||
	    !sender || !receiver)
		return false;
	/*
	 * In one part of the run, a late receiver would explain slow large transfers equally well.
	 */
	if (is_large && period != WHOLE_RUN)
		return false;
	if ((is_large || least < usual + MAX_CPU_WAIT_NS) &&
	    (lacked_cpu(job, sender, lost) || lacked_cpu(job, receiver, lost)))
		return false;
	return !polled_late(job, suspects, sender, receiver, lost);
}

static void try_kind(const struct job *job, struct suspects *suspects, enum period period,
		     struct latency *list, size_t count)
{
	uint64_t usual;

	qsort_r(list, count, sizeof(*list), by_speed, &period);
	usual = least_of(&list[(count - 1) / 2], period);
	for (struct latency *latency = list; latency < list + count; latency++) {
		uint64_t pair = rank_pair(latency->from, latency->to);

		if (map_get(&suspects->links, pair) ||
		    !is_slow(job, suspects, latency, period, usual))
			continue;
		if (map_put(&suspects->links, pair, latency))
			must_exist(NULL);
		suspects->count++;
		if (least_of(latency, period) - usual > suspects->least - suspects->usual) {
			suspects->worst = *latency;
			suspects->period = period;
			suspects->least = least_of(latency, period);
			suspects->usual = usual;
		}
	}
}

static const char *host_of(const struct job *job, int rank)
{
	const struct process *process = job_process_of(job, rank);

	return process ? process->host : "its host";
}

static void report(const struct job *job, const struct suspects *suspects,
		   struct findings *findings)
{
	const struct latency *worst = &suspects->worst;
	struct finding *finding = finding_add(
		findings, "slow-link",
		"The link from rank %d to rank %d%s is slow: %s, its quickest %s of up to %s took "
		"%s to complete, against %s on the median link. Its mean is %s.",
		worst->from, worst->to, phrase_others(suspects->count - 1, "link").text,
		suspects->period == WHOLE_RUN ? "in the whole run" : "for a stretch of the run",
		fiscope_op_name(worst->code),
		format_bytes(size_class_limit(worst->size_class)).text,
		format_ns(suspects->least).text, format_ns(suspects->usual).text,
		format_ns(worst->mean).text);

	finding_advise(finding, "Check the path from %s to %s, and any flow rules.",
		       host_of(job, worst->from), host_of(job, worst->to));
	finding->sized_op = worst->code;
	finding_add_rank(finding, worst->from);
	finding_add_rank(finding, worst->to);
}

void find_slow_links(const struct job *job, struct findings *findings)
{
	size_t count = 0;
	struct suspects suspects = { 0 };
	struct latency *list = NULL;

	for (size_t i = 0; i < job->process_count; i++)
		for (size_t j = 0; j < job->processes[i].latency_count; j++)
			*PUSH(list, count) = job->processes[i].latencies[j];
	if (!count)
		return;
	suspects.is_surveyed = must_calloc(job->process_count, sizeof(*suspects.is_surveyed));
	qsort(list, count, sizeof(*list), by_kind);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && latency_kind(&list[end]) == latency_kind(&list[first]))
			end++;
		for (enum period period = 0; period < PERIOD_COUNT; period++)
			try_kind(job, &suspects, period, &list[first], end - first);
	}
	map_free(&suspects.links);
	map_free_values(&suspects.lateness);
	free(suspects.is_surveyed);
	free(list);
	if (suspects.count)
		report(job, &suspects, findings);
}
