/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/failures.h"

#include <stdlib.h>

#include "util/model/job.h"

static uint64_t key_of(struct category category, int error, enum failure_origin origin)
{
	return hash_u64(hash_u64(category_key(category))) ^ ((uint64_t)error << 8 | origin);
}

static struct failure *add(const struct job *job, struct process *process, struct category category,
			   const char *message)
{
	struct failure *failure = PUSH(process->failures, process->failure_count);

	failure->process = index_of(job, process);
	failure->peer = *peer_of(process, category.peer);
	failure->code = category.code;
	failure->message = must_format("%s", message);
	return failure;
}

static void add_details(const struct job *job, const struct record *record, struct failure *failure,
			const struct record_failure *block)
{
	const struct process *process = &job->processes[failure->process];

	failure->origin = block->origin;
	failure->error = block->error;
	failure->first = block->first + record->header->wall_offset;
	failure->last = block->last + record->header->wall_offset;
	failure->stack = stack_of(process, block->stack);
	failure->details = must_calloc(1, sizeof(*block));
	*failure->details = *block;
	if (block->address.len)
		failure->peer = peer_at(job, process, &block->address);
}

/* A record counts a failure in one block, and may have its details in another. */
static void read_failures(const struct job *job, const struct record *record,
			  struct process *process)
{
	/* The map's values are indexes into process->failures, plus 1. */
	struct map numbers = { 0 };

	RECORD_EACH (record_error, block, record->header, BLOCK_ERROR) {
		struct failure *failure;

		if (block->category.flags & CATEGORY_INNER || error_is_success(block))
			continue;
		failure = add(job, process, block->category, block->message);
		failure->origin = block->in_completion ? FAILED_COMPLETION : FAILED_CALL;
		failure->error = block->error;
		failure->provider_error = block->provider_error;
		failure->is_routine = error_is_routine(block);
		failure->count = block->count;
		failure->first = failure->last = block->last + record->header->wall_offset;
		must_put(&numbers, key_of(block->category, block->error, failure->origin),
			 (void *)(uintptr_t)process->failure_count);
	}
	RECORD_EACH (record_failure, block, record->header, BLOCK_FAILURE) {
		size_t number = (uintptr_t)map_get(
			&numbers, key_of(block->category, block->error, block->origin));

		add_details(job, record,
			    number && !process->failures[number - 1].details ?
				    &process->failures[number - 1] :
				    add(job, process, block->category, ""),
			    block);
	}
	map_free(&numbers);
}

static int earliest_first(const void *left, const void *right)
{
	return compare_u64((*(struct failure *const *)left)->first,
			   (*(struct failure *const *)right)->first);
}

static int by_operation(const void *left, const void *right)
{
	const struct failure *a = left, *b = right;
	int order = compare_u64(a->code, b->code);

	order = order ? order : compare_u64((uint64_t)a->error, (uint64_t)b->error);
	return order ? order : compare_u64(a->origin, b->origin);
}

static void fold(void *into, const void *from)
{
	const struct failure *failure = from;
	struct failure *sum = into;

	sum->count += failure->count;
	if (!*sum->message)
		sum->message = failure->message;
}

static void finish(struct job *job)
{
	struct failures *all = job->failures;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		for (size_t j = 0; j < process->failure_count; j++) {
			const struct failure *failure = &process->failures[j];

			*PUSH(all->list, all->count) = failure;
			if (failure->count && filter_admits(&job->options.filter, process->rank,
							    failure->code, failure->peer.rank))
				*PUSH(all->totals, all->total_count) = *failure;
		}
	}
	if (all->count)
		qsort(all->list, all->count, sizeof(*all->list), earliest_first);
	all->total_count =
		coalesce(all->totals, all->total_count, sizeof(*all->totals), by_operation, fold);
}

static void free_failures(struct process *process)
{
	for (size_t i = 0; i < process->failure_count; i++) {
		free(process->failures[i].message);
		free(process->failures[i].details);
	}
	free(process->failures);
}

static void free_lists(struct job *job)
{
	free(job->failures->list);
	free(job->failures->totals);
}

const struct part failures_part = {
	.size = sizeof(struct failures),
	.read = read_failures,
	.finish = finish,
	.free_process = free_failures,
	.free = free_lists,
};
