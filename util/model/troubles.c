/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/troubles.h"

#include <stdlib.h>

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct troubles *troubles = job->troubles;
	uint64_t offset = record->header->wall_offset;

	RECORD_EACH (record_failure, block, record->header, BLOCK_FAILURE) {
		struct incident *incident = PUSH(troubles->incidents, troubles->incident_count);

		*incident = (struct incident){ process, *job_peer(job, block->category.peer),
					       stacks_get(job, process, block->stack), *block };
		if (block->address.len)
			incident->peer = job_peer_at(job, record, &block->address);
		incident->failure.first += offset;
		incident->failure.last += offset;
	}
	RECORD_EACH (record_growth, block, record->header, BLOCK_GROWTH) {
		struct growth *growth = PUSH(troubles->growths, troubles->growth_count);

		*growth =
			(struct growth){ process, stacks_get(job, process, block->stack), *block };
		growth->rise.start += offset;
		growth->rise.peak_time += offset;
	}
}

static int earliest_first(const void *left, const void *right)
{
	return compare_u64(((const struct incident *)left)->failure.first,
			   ((const struct incident *)right)->failure.first);
}

static void finish(struct job *job)
{
	if (job->troubles->incident_count)
		qsort(job->troubles->incidents, job->troubles->incident_count,
		      sizeof(struct incident), earliest_first);
}

static void free_troubles(struct job *job)
{
	free(job->troubles->incidents);
	free(job->troubles->growths);
}

const struct part troubles_part = {
	.size = sizeof(struct troubles),
	.merge = merge,
	.finish = finish,
	.free = free_troubles,
};
