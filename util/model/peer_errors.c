/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/peer_errors.h"

#include <stdlib.h>

/* tcp cancels the transmits of a connection that it has lost. */
static bool tells_of_peer(const struct record_error *block)
{
	return block->in_completion && block->count && !(block->category.flags & CATEGORY_INNER) &&
	       (!error_is_routine(block) || is_own_transmit(block->category));
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	RECORD_EACH (record_error, block, record->header, BLOCK_ERROR)
		if (tells_of_peer(block))
			*PUSH(job->peer_errors->list, job->peer_errors->count) =
				(struct peer_error){ process, *job_peer(job, block->category.peer),
						     block->provider_error, block->count,
						     block->last + record->header->wall_offset };
}

static void free_peer_errors(struct job *job)
{
	free(job->peer_errors->list);
}

const struct part peer_errors_part = {
	.size = sizeof(struct peer_errors),
	.merge = merge,
	.free = free_peer_errors,
};
