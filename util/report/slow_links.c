/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Links that are slower than their like. A busy host or a late receiver delays some transfers, but
 * a slow link delays all of them, so links are compared by their quickest.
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

struct latency {
	int from;
	int to;
	uint8_t code;
	uint8_t size_class;
	bool on_same_host;
	uint16_t samples;
	uint32_t least;
	float mean;
};

struct latencies {
	struct latency *list;
	size_t count;
};

struct suspects {
	const struct latency *worst;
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
			.least = cell->latency_least,
			.mean = (float)cell->latency_sum / (float)cell->latency_weight,
		};
	}
}

static uint64_t kind_of(const struct latency *latency)
{
	return (uint64_t)latency->code << 9 | latency->size_class << 1 | latency->on_same_host;
}

static int by_kind_then_speed(const void *left, const void *right)
{
	const struct latency *a = left, *b = right;

	return compare_u64(kind_of(a) << 32 | a->least, kind_of(b) << 32 | b->least);
}

static bool is_starved(const struct job *job, int rank)
{
	const struct process *process = job_process_of(job, rank);

	return !process || process->starved > process->duration / STARVED_SHARE;
}

static bool is_slow(const struct job *job, const struct latency *latency, uint64_t usual)
{
	if (latency->least < usual * SLOW_FACTOR ||
	    latency->least < usual + max_u64(SLOW_EXCESS_NS, SLOW_TOTAL_NS / latency->samples))
		return false;
	return size_class_limit(latency->size_class) <= LARGEST_EAGER ||
	       (!is_starved(job, latency->from) && !is_starved(job, latency->to));
}

static void try_kind(const struct job *job, struct suspects *suspects, struct latency *list,
		     size_t count)
{
	uint64_t usual = list[(count - 1) / 2].least;

	for (struct latency *latency = list; latency < list + count; latency++) {
		uint64_t pair = rank_pair(latency->from, latency->to);

		if (!is_slow(job, latency, usual))
			continue;
		suspects->count += !map_get(&suspects->links, pair);
		if (map_put(&suspects->links, pair, latency))
			must_exist(NULL);
		if (!suspects->worst ||
		    latency->least - usual > suspects->worst->least - suspects->usual) {
			suspects->worst = latency;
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
	const struct latency *worst;

	if (count)
		qsort(list, count, sizeof(*list), by_kind_then_speed);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && kind_of(&list[end]) == kind_of(&list[first]))
			end++;
		try_kind(job, &suspects, &list[first], end - first);
	}
	map_free(&suspects.links);
	worst = suspects.worst;
	if (worst)
		job_add_finding(
			job, "slow-link",
			"The link from rank %d to rank %d%s is slow: the quickest of %s timed %s calls "
			"of up to %s took %s to complete (mean %s), against %s on the median link. Check "
			"the path from %s to %s, and any flow rules.",
			worst->from, worst->to, phrase_others(suspects.count - 1, "link").text,
			words_of_count(worst->samples).text, fiscope_op_name(worst->code),
			words_of_bytes(size_class_limit(worst->size_class)).text,
			words_of_ns(worst->least).text,
			words_of_ns(worst->mean < (float)INT64_MAX ? (uint64_t)worst->mean : 0)
				.text,
			words_of_ns(suspects.usual).text, host_of(job, worst->from),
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
