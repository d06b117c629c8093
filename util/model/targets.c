/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/targets.h"

#include <stdlib.h>

static struct target *target_of(struct targets *targets, int rank)
{
	struct target *target = map_get(&targets->by_rank, (uint32_t)rank);

	if (!target) {
		target = map_intern(&targets->by_rank, (uint32_t)rank, sizeof(*target));
		target->rank = rank;
		*PUSH(targets->list, targets->count) = target;
	}
	return target;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	RECORD_EACH (record_rail, rail, record->header, BLOCK_RAIL) {
		struct target *own = target_of(job->targets, job->processes[process].rank);

		own->announced += rail->remote_writes;
		own->counts_announced = true;
	}
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		struct target *target;
		int rank;

		if (!is_own_transfer(counts->category) ||
		    !(fiscope_op_traits(counts->category.code) & FISCOPE_WRITE) ||
		    (rank = peer_of(&job->processes[process], counts->category.peer)->rank) ==
			    NO_RANK)
			continue;
		target = target_of(job->targets, rank);
		target->writes += counts->totals.count;
		target->bytes += counts->totals.bytes;
	}
}

static int by_rank(const void *left, const void *right)
{
	return compare_u64((uint64_t)(*(struct target *const *)left)->rank,
			   (uint64_t)(*(struct target *const *)right)->rank);
}

static void finish(struct job *job)
{
	struct targets *targets = job->targets;
	size_t kept = 0;

	for (size_t i = 0; i < targets->count; i++)
		if (targets->list[i]->writes || targets->list[i]->announced)
			targets->list[kept++] = targets->list[i];
	targets->count = kept;
	if (kept)
		qsort(targets->list, kept, sizeof(*targets->list), by_rank);
}

static void free_targets(struct job *job)
{
	free(job->targets->list);
	map_free_values(&job->targets->by_rank);
}

const struct part targets_part = {
	.size = sizeof(struct targets),
	.merge = merge,
	.finish = finish,
	.free = free_targets,
};
