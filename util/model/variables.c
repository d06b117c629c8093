/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/variables.h"

#include <stdlib.h>
#include <string.h>

static bool changed_later(const struct record_setting **blocks, size_t count, size_t index)
{
	for (size_t i = index + 1; i < count; i++)
		if (!strcmp(blocks[i]->name, blocks[index]->name))
			return true;
	return false;
}

static void add(struct variables *variables, const struct record_setting *block, size_t process)
{
	uint64_t key = hash_u64(hash_bytes(block->name, strlen(block->name))) ^
		       hash_bytes(block->value, strlen(block->value));
	struct variable *variable = map_intern(&variables->by_text, key, sizeof(*variable));

	if (!variable->name) {
		variable->name = must_format("%s", block->name);
		variable->value = must_format("%s", block->value);
	}
	if (block->status != SETTING_UNCHECKED && variable->status != SETTING_DEFINED)
		variable->status = block->status;
	*PUSH(variable->processes, variable->process_count) = process;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct record_setting *blocks[MAX_SETTINGS];
	size_t count = 0;

	RECORD_EACH (record_setting, block, record->header, BLOCK_SETTING)
		if (count < MAX_SETTINGS)
			blocks[count++] = block;
	for (size_t i = 0; i < count; i++)
		if (!changed_later(blocks, count, i))
			add(job->variables, blocks[i], process);
	job->processes[process].has_variables = count;
}

static int by_name_and_use(const void *left, const void *right)
{
	const struct variable *a = *(struct variable *const *)left;
	const struct variable *b = *(struct variable *const *)right;
	int order = strcmp(a->name, b->name);

	order = order ? order : compare_u64(b->process_count, a->process_count);
	return order ? order : strverscmp(a->value, b->value);
}

static void finish(struct job *job)
{
	struct variables *variables = job->variables;

	variables->list = (struct variable **)map_sorted(&variables->by_text, &variables->count,
							 by_name_and_use);
}

struct variable **variables_named(const struct job *job, const char *name, size_t *count)
{
	struct variable **list = job->variables->list;
	size_t low = 0, high = job->variables->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(list[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (*count = 0; low + *count < job->variables->count; ++*count)
		if (strcmp(list[low + *count]->name, name) != 0)
			break;
	return *count ? list + low : NULL;
}

static int by_index(const void *left, const void *right)
{
	return compare_u64(*(const size_t *)left, *(const size_t *)right);
}

bool variable_is_set_in(const struct variable *variable, size_t process)
{
	return bsearch(&process, variable->processes, variable->process_count, sizeof(process),
		       by_index);
}

const char *variable_value(const struct job *job, size_t process, const char *name)
{
	size_t count;
	struct variable **values = variables_named(job, name, &count);

	for (size_t i = 0; i < count; i++)
		if (variable_is_set_in(values[i], process))
			return values[i]->value;
	return NULL;
}

static void free_variables(struct job *job)
{
	for (size_t i = 0; i < job->variables->count; i++) {
		free(job->variables->list[i]->name);
		free(job->variables->list[i]->value);
		free(job->variables->list[i]->processes);
	}
	free(job->variables->list);

	map_free_values(&job->variables->by_text);
}

const struct part variables_part = {
	.size = sizeof(struct variables),
	.merge = merge,
	.finish = finish,
	.free = free_variables,
};
