/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Loads a job. Its records are read twice and never held: once to learn who has each rank and each
 * address, and once to fill the parts.
 */

#include <stdlib.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/model/inherited_ranks.h"
#include "util/model/job.h"

static const struct part *const parts[] = {
#define PROCESS_PART(name) &name##_part,
#define JOB_PART PROCESS_PART
#include "util/model/parts.def"
#undef PROCESS_PART
#undef JOB_PART
};

struct loading {
	struct job *job;
	struct address_book book;
	char **paths; /* one for each member of the book */
	size_t path_count;
	struct rank_claim *claims; /* one for each member of the book */
	size_t claim_count;
	size_t reads;
	size_t reads_wanted;
};

static bool read_record(struct loading *loading, struct record *record, const char *path)
{
	const char *problem = record_load(record, path);
	struct job *job = loading->job;

	if (job->options.progress)
		job->options.progress(++loading->reads, loading->reads_wanted);
	if (problem)
		*PUSH(job->damaged, job->damaged_count) =
			(struct damaged_record){ must_format("%s", path),
						 must_format("%s", problem) };
	return !problem;
}

static void add_member(const char *path, void *arg)
{
	struct loading *loading = arg;
	struct job *job = loading->job;
	struct record record;

	if (!read_record(loading, &record, path))
		return;
	if (address_book_add(&loading->book, record.header))
		must_exist(NULL);
	*PUSH(loading->paths, loading->path_count) = must_format("%s", path);
	*PUSH(loading->claims, loading->claim_count) = rank_claim_of(&record);
	job->start = min_u64(job->start, record.header->started + record.header->wall_offset);
	job->end = max_u64(job->end, record.now + record.header->wall_offset);
	record_free(&record);
}

static void add_process(struct loading *loading, size_t index)
{
	const struct member *member = &loading->book.members[index];
	struct job *job = loading->job;
	struct process *process;
	struct record record;

	if (!read_record(loading, &record, loading->paths[index]))
		return;
	process = &job->processes[job->process_count++];
	process->rank = member->rank;
	process->rank_assigned = member->rank_assigned;
	TEXT_COPY(record.header->job, loading->claims[index].job);
	stacks_read(job->stacks, &record, process);
	process_read(process, &record, job->book);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i]->read)
			parts[i]->read(job, &record, process);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i]->merge)
			parts[i]->merge(job, &record, index_of(job, process));
	map_free_values(&process->peers);
	record_free(&record);
}

static int by_rank_and_start(const void *left, const void *right, void *members)
{
	const struct member *a = (struct member *)members + *(const size_t *)left;
	const struct member *b = (struct member *)members + *(const size_t *)right;

	return a->rank != b->rank ? a->rank - b->rank : compare_u64(a->started, b->started);
}

static void add_processes(struct loading *loading)
{
	size_t count = loading->path_count, *order = must_calloc(count, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), by_rank_and_start, loading->book.members);
	loading->job->processes = must_calloc(count, sizeof(struct process));
	for (size_t i = 0; i < count; i++)
		add_process(loading, order[i]);
	free(order);
}

static int read_directory(struct job *job)
{
	int count = job->options.progress ? record_dir_each(job->dir, NULL, NULL) : 0;
	struct loading loading = { .job = job, .reads_wanted = count > 0 ? 2 * (size_t)count : 0 };

	count = record_dir_each(job->dir, add_member, &loading);
	drop_inherited_ranks(&loading.book, loading.claims);
	if (address_book_assign_ranks(&loading.book))
		must_exist(NULL);
	job->size = loading.book.size;
	job->book = &loading.book;
	add_processes(&loading);
	job->book = NULL;
	for (size_t i = 0; i < loading.path_count; i++)
		free(loading.paths[i]);
	free(loading.paths);
	free(loading.claims);
	address_book_free(&loading.book);
	return count;
}

int job_load(struct job *job, const char *dir, const struct job_options *options)
{
	char status[16];
	int count;

	*job = (struct job){ .dir = must_format("%s", dir),
			     .options = *options,
			     .start = UINT64_MAX };
#define PROCESS_PART(name)
#define JOB_PART(name) job->name = must_calloc(1, name##_part.size);
#include "util/model/parts.def"
#undef JOB_PART
	count = read_directory(job);
	if (read_small_file(status, sizeof(status), "%s/" LAUNCHER_STATUS_FILE, dir) > 0)
		job->launcher_status = (int)strtol(status, NULL, 10);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i]->finish && job->process_count)
			parts[i]->finish(job);
	return count;
}

static void free_part(struct job *job, const struct part *part, void *totals)
{
	if (totals && part->free)
		part->free(job);
	free(totals);
}

void job_free(struct job *job)
{
#define JOB_PART(name) free_part(job, &name##_part, job->name);
#include "util/model/parts.def"
	for (size_t process = 0; process < job->process_count; process++) {
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			if (parts[i]->free_process)
				parts[i]->free_process(&job->processes[process]);
		process_free(&job->processes[process]);
	}
	for (size_t i = 0; i < job->damaged_count; i++) {
		free(job->damaged[i].path);
		free(job->damaged[i].problem);
	}
	free(job->processes);
	free(job->damaged);
	free(job->dir);
}
