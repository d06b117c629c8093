/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/latencies.h"

#include <stdlib.h>

/* Fewer say nothing about a link. */
#define LEAST_SAMPLES 8

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct latencies *latencies = job->latencies;

	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		const struct peer *peer = peer_of(&job->processes[process], counts->category.peer);

		if (!is_own_transfer(counts->category) || is_receive(counts->category.code) ||
		    peer->rank == NO_RANK || counts->latency_samples < LEAST_SAMPLES ||
		    !counts->latency_weight)
			continue;
		*PUSH(latencies->list, latencies->count) = (struct latency){
			.from = job->processes[process].rank,
			.to = peer->rank,
			.rail = rail_of_counts(job->rails, counts),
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
}

static void free_latencies(struct job *job)
{
	free(job->latencies->list);
}

const struct part latencies_part = {
	.size = sizeof(struct latencies),
	.merge = merge,
	.free = free_latencies,
};
