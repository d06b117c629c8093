/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/stalls.h"

#include <stdlib.h>

/* Every link returns -FI_EAGAIN for a short time while it connects. */
#define MIN_STALL_NS (250 * NS_PER_MS)

static void merge(struct job *job, const struct record *record, size_t process)
{
	RECORD_EACH (record_stall, block, record->header, BLOCK_STALL)
		if (is_own_transfer(block->category) && block->longest_ns >= MIN_STALL_NS)
			*PUSH(job->stalls->list, job->stalls->count) = (struct stall){
				process, *peer_of(&job->processes[process], block->category.peer),
				*block
			};
}

static void free_stalls(struct job *job)
{
	free(job->stalls->list);
}

const struct part stalls_part = {
	.size = sizeof(struct stalls),
	.merge = merge,
	.free = free_stalls,
};
