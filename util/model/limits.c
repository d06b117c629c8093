/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/limits.h"

#include <stdlib.h>
#include <string.h>

static bool carried_traffic(const struct record_header *header, const struct record_limits *limits)
{
	RECORD_EACH (record_domain, domain, header, BLOCK_DOMAIN)
		if (domain->carried && !domain->inner &&
		    !strcmp(domain->provider, limits->provider) &&
		    !strcmp(domain->name, limits->domain))
			return true;
	return false;
}

static struct limit_set *set_of(struct limits *limits, const struct record_limits *given)
{
	const uint64_t sizes[] = { hash_bytes(given->provider, strlen(given->provider)),
				   given->queue_size[QUEUE_TRANSMIT],
				   given->queue_size[QUEUE_RECEIVE], given->inject_size,
				   given->max_message_size };
	struct limit_set *set =
		map_intern(&limits->by_sizes, hash_bytes(sizes, sizeof(sizes)), sizeof(*set));

	if (!set->counts[0]) {
		set->given = *given;
		*PUSH(limits->list, limits->count) = set;
	}
	return set;
}

static struct queue_peak peak_of(const struct job *job, const struct record_header *header,
				 size_t process, enum queue queue)
{
	const struct record_peaks *peaks = record_next(header, NULL, BLOCK_PEAKS);
	struct queue_peak peak = { .process = process };

	if (peaks) {
		peak.pending = peaks->peak[queue];
		peak.stack = stack_of(&job->processes[process], peaks->stack[queue]);
	}
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		peak.was_refused |= counts->eagain && is_own_transfer(counts->category) &&
				    queue_of(counts->category.code) == queue;
	return peak;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct record_limits *main = NULL;
	uint64_t room[QUEUE_COUNT] = { 0 };
	struct limit_set *set;

	RECORD_EACH (record_limits, limits, record->header, BLOCK_LIMITS) {
		if (!strcmp(limits->provider, job->processes[process].provider))
			main = limits;
		if (!carried_traffic(record->header, limits))
			continue;
		for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
			room[queue] += limits->queue_size[queue] * limits->most_queues[queue];
	}
	if (!main)
		return;
	set = set_of(job->limits, main);
	for (enum queue queue = 0; queue < QUEUE_COUNT; queue++) {
		struct queue_peak *peak = PUSH(set->peaks[queue], set->counts[queue]);

		*peak = peak_of(job, record->header, process, queue);
		peak->room = room[queue];
	}
}

static void free_limits(struct job *job)
{
	for (size_t i = 0; i < job->limits->count; i++)
		for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
			free(job->limits->list[i]->peaks[queue]);
	free(job->limits->list);
	map_free_values(&job->limits->by_sizes);
}

const struct part limits_part = {
	.size = sizeof(struct limits),
	.merge = merge,
	.free = free_limits,
};
