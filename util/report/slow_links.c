/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Links that are slower than their like. A busy host or a late receiver delays some transfers, but
 * a slow link delays all of them, so links are compared by their quickest:
 * in the whole run, and in their slowest stretch for those that went bad on the way.
 */

#include <stdlib.h>

#include "util/report/phrases.h"

#define LEAST_SAMPLES 8
#define SLOW_FACTOR 4
#define SLOW_EXCESS_NS (100 * NS_PER_US)
/* A few transfers can all be unlucky, so their excess must also add up to this. */
#define SLOW_TOTAL_NS (15 * NS_PER_MS)
/* Larger transfers need both ranks to run, so they say little if either often lacks a CPU. */
#define LARGEST_EAGER 8192
#define STARVED_SHARE 20

/* The slowest of many stretches is noisier than the quickest transfer. */
#define SLOW_STRETCH_EXCESS_NS NS_PER_MS

enum period { WHOLE_RUN, SLOWEST_STRETCH, PERIOD_COUNT };

struct latency {
	int from;
	int to;
	uint8_t code;
	uint8_t size_class;
	bool on_same_host;
	uint8_t samples;
	uint16_t least[PERIOD_COUNT]; /* histogram buckets */
	uint64_t mean;
};

struct latencies {
	struct latency *list;
	size_t count;
};

struct suspects {
	struct latency worst;
	enum period period;
	uint64_t least;
	uint64_t usual;
	struct map links;
	size_t count;
};

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct latencies *latencies = job->slow_links =
		job->slow_links ? job->slow_links : must_calloc(1, sizeof(*latencies));

	RECORD_EACH (record_cell, cell, record->header, BLOCK_CELL) {
		const struct peer *peer = job_peer(job, cell->subject.peer);

		if (!is_own_transfer(cell->subject) || is_receive(cell->subject.code) ||
		    peer->rank == NO_RANK || cell->latency_samples < LEAST_SAMPLES ||
		    !cell->latency_weight)
			continue;
		*PUSH(latencies->list, latencies->count) = (struct latency){
			.from = job->processes[process].rank,
			.to = peer->rank,
			.code = cell->subject.code,
			.size_class = cell->subject.size_class,
			.on_same_host = peer->on_same_host,
			.samples = cell->latency_samples,
			.least = { cell->latency_least,
				   (uint16_t)max_u64(cell->latency_least, cell->slowest_stretch) },
			.mean = cell->latency_sum / cell->latency_weight,
		};
	}
}

static uint64_t kind_of(const struct latency *latency)
{
	return (uint64_t)latency->code << 9 | latency->size_class << 1 | latency->on_same_host;
}

static uint64_t least_of(const struct latency *latency, enum period period)
{
	return histogram_bucket_floor(
		(unsigned int)min_u64(latency->least[period], HISTOGRAM_BUCKETS));
}

static int by_kind(const void *left, const void *right)
{
	return compare_u64(kind_of(left), kind_of(right));
}

static int by_speed(const void *left, const void *right, void *period)
{
	const struct latency *a = left, *b = right;

	return a->least[*(enum period *)period] - b->least[*(enum period *)period];
}

static bool is_starved(const struct job *job, int rank)
{
	const struct process *process = job_process_of(job, rank);

	return !process || process->starved > process->duration / STARVED_SHARE;
}

static bool is_slow(const struct job *job, const struct latency *latency, enum period period,
		    uint64_t usual)
{
	uint64_t least = least_of(latency, period);
	uint64_t excess = max_u64(period == WHOLE_RUN ? SLOW_EXCESS_NS : SLOW_STRETCH_EXCESS_NS,
				  SLOW_TOTAL_NS / latency->samples);

	if (least < usual * SLOW_FACTOR || least < usual + excess)
		return false;
	if (size_class_limit(latency->size_class) <= LARGEST_EAGER)
		return true;
	/* For a stretch, a late receiver explains large transfers just as well. */
	return period == WHOLE_RUN && !is_starved(job, latency->from) &&
	       !is_starved(job, latency->to);
}

static void try_kind(const struct job *job, struct suspects *suspects, enum period period,
		     struct latency *list, size_t count)
{
	uint64_t usual;

	qsort_r(list, count, sizeof(*list), by_speed, &period);
	usual = least_of(&list[(count - 1) / 2], period);
	for (struct latency *latency = list; latency < list + count; latency++) {
		uint64_t pair = rank_pair(latency->from, latency->to);

		if (map_get(&suspects->links, pair) || !is_slow(job, latency, period, usual))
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

static void finish(struct job *job)
{
	struct latency *list = job->slow_links->list;
	size_t count = job->slow_links->count;
	struct suspects suspects = { 0 };
	const struct latency *worst = &suspects.worst;

	if (count)
		qsort(list, count, sizeof(*list), by_kind);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && kind_of(&list[end]) == kind_of(&list[first]))
			end++;
		for (enum period period = 0; period < PERIOD_COUNT; period++)
			try_kind(job, &suspects, period, &list[first], end - first);
	}
	map_free(&suspects.links);
	if (suspects.count)
		job_add_finding(
			job, "slow-link",
			"The link from rank %d to rank %d%s is slow: %s, its quickest %s of up to %s "
			"took %s to complete, against %s on the median link. Its mean is %s. Check the "
			"path from %s to %s, and any flow rules.",
			worst->from, worst->to, phrase_others(suspects.count - 1, "link").text,
			suspects.period == WHOLE_RUN ? "in the whole run" :
						       "for a stretch of the run",
			fiscope_op_name(worst->code),
			words_of_bytes(size_class_limit(worst->size_class)).text,
			words_of_ns(suspects.least).text, words_of_ns(suspects.usual).text,
			words_of_ns(worst->mean).text, host_of(job, worst->from),
			host_of(job, worst->to));
}

static void free_latencies(struct job *job)
{
	if (job->slow_links)
		free(job->slow_links->list);
	free(job->slow_links);
}

const struct section slow_links_section = {
	.merge = merge,
	.finish = finish,
	.free = free_latencies,
};
