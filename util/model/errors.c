/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/errors.h"

#include <stdlib.h>

#include "src/text/text.h"

static void add_failure(struct job *job, const struct record_error *block, int rank, uint64_t time)
{
	struct errors *errors = job->errors;
	struct failure *failure =
		map_intern(&errors->by_code, (uint64_t)block->error, sizeof(*failure));

	if (!failure->count || time < failure->time)
		*failure = (struct failure){ failure->count, time, rank,
					     *job_peer(job, block->category.peer), *block };
	failure->count += block->count;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct errors *errors = job->errors;

	RECORD_EACH (record_error, block, record->header, BLOCK_ERROR) {
		uint64_t key = (uint64_t)block->error << 9 | block->category.code << 1 |
			       !!block->in_completion;
		struct error *error;

		if (block->category.flags & CATEGORY_INNER || error_is_success(block))
			continue;
		if (block->in_completion && block->count && !error_is_routine(block))
			add_failure(job, block, job->processes[process].rank,
				    block->last + record->header->wall_offset);
		if (!job_admits(job, process, block->category))
			continue;
		error = map_intern(&errors->by_key, key, sizeof(*error));
		error->code = block->category.code;
		error->error = block->error;
		error->in_completion = block->in_completion;
		error->count += block->count;
		if (!*error->message)
			TEXT_COPY(error->message, block->message);
	}
}

static int by_operation(const void *left, const void *right)
{
	const struct error *a = *(struct error *const *)left, *b = *(struct error *const *)right;

	return a->code != b->code ? compare_u64(a->code, b->code) : a->error - b->error;
}

static int earliest_first(const void *left, const void *right)
{
	return compare_u64((*(struct failure *const *)left)->time,
			   (*(struct failure *const *)right)->time);
}

static void finish(struct job *job)
{
	struct errors *errors = job->errors;

	errors->failures = (struct failure **)map_sorted(&errors->by_code, &errors->failure_count,
							 earliest_first);
	errors->list = (struct error **)map_sorted(&errors->by_key, &errors->count, by_operation);
}

static void free_errors(struct job *job)
{
	free(job->errors->failures);
	free(job->errors->list);
	map_free_values(&job->errors->by_code);
	map_free_values(&job->errors->by_key);
}

const struct part errors_part = {
	.size = sizeof(struct errors),
	.merge = merge,
	.finish = finish,
	.free = free_errors,
};
