/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/latencies.h"

#include <stdlib.h>

#include "util/model/job.h"

/* Fewer samples say nothing about a link. */
#define MIN_SAMPLES 8
/* At most one in this many kept peers is an outlier, so that they do not move the median far. */
#define OUTLIER_SHARE 4

void latencies_add(struct process *process, const struct record_counts *counts,
		   const struct rail *rail)
{
	const struct peer *peer = peer_of(process, counts->category.peer);

	if (is_own_transmit(counts->category) && peer->rank != NO_RANK &&
	    counts->latency_samples >= MIN_SAMPLES && counts->latency_weight)
		*PUSH(process->latencies, process->latency_count) = (struct latency){
			.from = process->rank,
			.to = peer->rank,
			.rail = rail,
			.code = counts->category.code,
			.size_class = counts->category.size_class,
			.on_same_host = peer->on_same_host,
			.samples = counts->latency_samples,
			.rounds = counts->slowest_stretch ? STRETCH_ROUNDS :
							    counts->stretch % STRETCH_ROUNDS,
			.least = { counts->latency_least,
				   (uint16_t)max_u64(counts->latency_least,
						     counts->slowest_stretch) },
			.mean = counts->latency_sum / counts->latency_weight,
			.count = counts->latency_weight,
		};
}

/*
 * These sum bucket indexes over one latency_kind(). Buckets are logarithmic, so the mean index
 * gives the geometric mean.
 */
struct bucket_sums {
	uint64_t count;
	uint64_t least[PERIOD_COUNT];
};

struct outlier {
	int rank;
	uint64_t excess; /* The excess is in histogram buckets. */
};

static int greatest_first(const void *left, const void *right)
{
	const struct outlier *a = left, *b = right;

	return a->excess != b->excess ? compare_u64(b->excess, a->excess) : a->rank - b->rank;
}

/* Adds to chosen up to limit peers with the slowest links, of those at twice the mean or more. */
static void choose_outliers(const struct process *process, struct map *chosen, size_t limit)
{
	const struct latency *end = process->latencies + process->latency_count;
	struct outlier *outliers = NULL;
	struct map by_kind = { 0 };
	size_t count = 0;

	for (const struct latency *latency = process->latencies; latency < end; latency++) {
		struct bucket_sums *sums =
			map_intern(&by_kind, latency_kind(latency), sizeof(*sums));

		sums->count++;
		for (enum period period = 0; period < PERIOD_COUNT; period++)
			sums->least[period] += latency->least[period];
	}
	for (const struct latency *latency = process->latencies; latency < end; latency++) {
		const struct bucket_sums *sums = map_get(&by_kind, latency_kind(latency));
		uint64_t excess = 0;

		for (enum period period = 0; period < PERIOD_COUNT; period++)
			excess = max_u64(excess, elapsed(sums->least[period] / sums->count,
							 latency->least[period]));
		if (excess >= OCTAVE_BUCKETS)
			*PUSH(outliers, count) = (struct outlier){ latency->to, excess };
	}
	if (count)
		qsort(outliers, count, sizeof(*outliers), greatest_first);
	for (size_t i = 0; i < count && limit; i++) {
		limit -= !map_get(chosen, (uint64_t)outliers[i].rank);
		must_put(chosen, (uint64_t)outliers[i].rank, process);
	}
	free(outliers);
	map_free_values(&by_kind);
}

static size_t count_peers(const struct process *process)
{
	struct map peers = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < process->latency_count; i++) {
		count += !map_get(&peers, (uint64_t)process->latencies[i].to);
		must_put(&peers, (uint64_t)process->latencies[i].to, process);
	}
	map_free(&peers);
	return count;
}

void latencies_thin(struct process *process, size_t max_peers)
{
	size_t peers = process->latency_count > max_peers ? count_peers(process) : 0, count = 0;
	struct latency *kept;
	struct map outliers = { 0 };

	if (peers <= max_peers)
		return;
	choose_outliers(process, &outliers, max_peers / OUTLIER_SHARE);
	for (size_t i = 0; i < process->latency_count; i++) {
		const struct latency *latency = &process->latencies[i];

		if (hash_u64(hash_u64(rank_pair(latency->from, latency->to))) % peers < max_peers ||
		    map_get(&outliers, (uint64_t)latency->to))
			process->latencies[count++] = *latency;
	}
	map_free(&outliers);
	kept = memcpy(must_calloc(count, sizeof(*kept)), process->latencies, count * sizeof(*kept));
	free(process->latencies);
	process->latencies = kept;
	process->latency_count = count;
}
