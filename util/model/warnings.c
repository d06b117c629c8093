/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/warnings.h"

#include <stdlib.h>
#include <string.h>

static void add(struct job *job, const struct record_warning *entry, size_t process)
{
	const uint64_t source[] = { hash_bytes(entry->provider, strlen(entry->provider)),
				    hash_bytes(entry->function, strlen(entry->function)),
				    entry->line };
	struct warning *warning = map_intern(&job->warnings->by_line,
					     hash_bytes(source, sizeof(source)), sizeof(*warning));

	if (!warning->text) {
		warning->provider = must_format("%s", entry->provider);
		warning->function = must_format("%s", entry->function);
		warning->line = entry->line;
		warning->text = must_format("%s", entry->text);
	}
	warning->count += entry->count;
	*PUSH(warning->shares, warning->share_count) = (struct warned){
		.process = process,
		.count = entry->count,
		.first = entry->first,
		.last = entry->last,
		.stack = site_stack_of(&job->processes[process], entry->site),
		.text = strcmp(entry->text, warning->text) ? must_format("%s", entry->text) : NULL,
	};
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct record_warnings *block = record_next(record->header, NULL, BLOCK_WARNINGS);

	if (!block)
		return;
	job->warnings->lost += block->lost;
	job->warnings->listening += !block->unreachable;
	job->warnings->unreachable += !!block->unreachable;
	for (size_t i = 0; i < WARNINGS_KEPT; i++)
		if (block->entries[i].count)
			add(job, &block->entries[i], process);
}

static int earliest_share_first(const void *left, const void *right)
{
	return compare_u64(((const struct warned *)left)->first,
			   ((const struct warned *)right)->first);
}

static int earliest_first(const void *left, const void *right)
{
	return earliest_share_first((*(struct warning *const *)left)->shares,
				    (*(struct warning *const *)right)->shares);
}

static void finish(struct job *job)
{
	struct warnings *warnings = job->warnings;

	warnings->list =
		(struct warning **)map_sorted(&warnings->by_line, &warnings->count, earliest_first);
	for (size_t i = 0; i < warnings->count; i++)
		qsort(warnings->list[i]->shares, warnings->list[i]->share_count,
		      sizeof(struct warned), earliest_share_first);
	if (warnings->count)
		qsort(warnings->list, warnings->count, sizeof(*warnings->list), earliest_first);
}

static void free_warnings(struct job *job)
{
	for (size_t i = 0; i < job->warnings->count; i++) {
		struct warning *warning = job->warnings->list[i];

		for (size_t j = 0; j < warning->share_count; j++)
			free(warning->shares[j].text);
		free(warning->shares);
		free(warning->provider);
		free(warning->function);
		free(warning->text);
	}
	free(job->warnings->list);
	map_free_values(&job->warnings->by_line);
}

const struct part warnings_part = {
	.size = sizeof(struct warnings),
	.merge = merge,
	.finish = finish,
	.free = free_warnings,
};
