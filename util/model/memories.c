/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/memories.h"

#include <stdlib.h>

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct memories *memories = job->memories;

	RECORD_EACH (record_memory, block, record->header, BLOCK_MEMORY) {
		*PUSH(memories->uses, memories->count) =
			(struct memory_use){ job->processes[process].rank, *block };
		memories->has_device_memory |= block->iface != FI_HMEM_SYSTEM;
	}
}

static int by_memory_and_rank(const void *left, const void *right)
{
	const struct memory_use *a = left, *b = right;
	int order = compare_u64(a->totals.iface, b->totals.iface);

	order = order ? order : compare_u64((uint32_t)a->totals.device, (uint32_t)b->totals.device);
	return order ? order : compare_u64((uint64_t)a->rank, (uint64_t)b->rank);
}

static void finish(struct job *job)
{
	if (job->memories->count)
		qsort(job->memories->uses, job->memories->count, sizeof(*job->memories->uses),
		      by_memory_and_rank);
}

static void free_memories(struct job *job)
{
	free(job->memories->uses);
}

const struct part memories_part = {
	.size = sizeof(struct memories),
	.merge = merge,
	.finish = finish,
	.free = free_memories,
};
