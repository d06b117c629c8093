/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This loads a job. Its records are read twice and never held: once to learn who has each rank and
 * each address, and once to fill the parts that parts.def lists.
 */

#include <stdlib.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/pipeline.h"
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
	char **paths; /* The paths of readable records move to the front, in job->book's order. */
	size_t path_count;
	struct rank_claim *claims; /* Each member of job->book has a claim. */
	size_t claim_count;
	size_t reads;
};

/* This is the state of one record on its way through a pipeline. */
struct reading {
	struct record record;
	const char *problem;
	struct rank_claim claim;
	struct process *process;
};

static void add_path(const char *path, void *arg)
{
	struct loading *loading = arg;

	*PUSH(loading->paths, loading->path_count) = must_format("%s", path);
}

/* Returns whether the record could be read. */
static bool note_reading(struct loading *loading, const struct reading *reading, const char *path)
{
	struct job *job = loading->job;

	if (job->options.progress)
		job->options.progress(++loading->reads, 2 * loading->path_count);
	if (reading->problem)
		*PUSH(job->damaged, job->damaged_count) =
			(struct damaged_record){ must_format("%s", path),
						 must_format("%s", reading->problem) };
	return !reading->problem;
}

/*
 * The start of a record is enough to show that its process runs MPI. Any other process may be a
 * child that only inherited a rank (inherited_ranks.h), so its record is read whole.
 */
static void read_claim(size_t index, void *state, void *arg)
{
	const char *path = ((struct loading *)arg)->paths[index];
	struct reading *reading = state;

	if (!record_load_extent(&reading->record, path, RECORD_NAMES)) {
		reading->claim = rank_claim_of(&reading->record);
		if (reading->claim.runs_mpi || !reading->record.header->names_end)
			return;
		record_free(&reading->record);
	}
	reading->problem = record_load(&reading->record, path);
	if (!reading->problem)
		reading->claim = rank_claim_of(&reading->record);
}

static void add_member(size_t index, void *state, void *arg)
{
	struct loading *loading = arg;
	struct reading *reading = state;
	const struct record_header *header = reading->record.header;
	char *path = loading->paths[index];
	struct job *job = loading->job;

	if (!note_reading(loading, reading, path)) {
		free(path);
		return;
	}
	loading->paths[job->book.count] = path;
	if (address_book_add(&job->book, header))
		must_exist(NULL);
	*PUSH(loading->claims, loading->claim_count) = reading->claim;
	job->start = min_u64(job->start, header->started + header->wall_offset);
	job->end = max_u64(job->end, reading->record.now + header->wall_offset);
	record_free(&reading->record);
}

static int by_rank_and_start(const void *left, const void *right)
{
	const struct member *a = ((const struct source *)left)->member;
	const struct member *b = ((const struct source *)right)->member;

	return a->rank != b->rank ? a->rank - b->rank : compare_u64(a->started, b->started);
}

static void find_ranks(struct loading *loading)
{
	static const struct pipeline_step steps[] = { { .run = read_claim },
						      { .run = add_member, .takes_turns = true } };
	struct job *job = loading->job;

	pipeline_run(&(struct pipeline){ steps, ARRAY_SIZE(steps), sizeof(struct reading) },
		     loading->path_count, loading);
	drop_inherited_ranks(&job->book, loading->claims);
	if (address_book_assign_ranks(&job->book))
		must_exist(NULL);
	job->size = job->book.size;
	job->sources = must_calloc(job->book.count, sizeof(*job->sources));
	for (size_t i = 0; i < job->book.count; i++)
		job->sources[i] = (struct source){ loading->paths[i], &job->book.members[i] };
	qsort(job->sources, job->book.count, sizeof(*job->sources), by_rank_and_start);
}

static void load_source(size_t index, void *state, void *arg)
{
	struct loading *loading = arg;
	struct reading *reading = state;

	reading->problem = record_load(&reading->record, loading->job->sources[index].path);
}

static void add_process(size_t index, void *state, void *arg)
{
	struct loading *loading = arg;
	struct reading *reading = state;
	struct job *job = loading->job;
	const struct source *source = &job->sources[index];

	if (!note_reading(loading, reading, source->path))
		return;
	reading->process = &job->processes[job->process_count++];
	reading->process->path = source->path;
	reading->process->rank = source->member->rank;
	reading->process->rank_assigned = source->member->rank_assigned;
	TEXT_COPY(reading->record.header->job,
		  loading->claims[source->member - job->book.members].job);
	stacks_read(job->stacks, &reading->record, reading->process);
	computing_read(job, &reading->record, reading->process);
}

static void read_parts(size_t index UNUSED, void *state, void *arg)
{
	const struct job *job = ((struct loading *)arg)->job;
	struct reading *reading = state;

	if (!reading->process)
		return;
	process_read(reading->process, &reading->record, &job->book);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i]->read)
			parts[i]->read(job, &reading->record, reading->process);
}

static void merge_parts(size_t index UNUSED, void *state, void *arg)
{
	struct job *job = ((struct loading *)arg)->job;
	struct reading *reading = state;

	if (!reading->process)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i]->merge)
			parts[i]->merge(job, &reading->record, index_of(job, reading->process));
	process_close(reading->process, &reading->record);
}

static int read_directory(struct job *job)
{
	static const struct pipeline_step steps[] = {
		{ .run = load_source },
		{ .run = add_process, .takes_turns = true },
		{ .run = read_parts },
		{ .run = merge_parts, .takes_turns = true },
	};
	struct loading loading = { .job = job };
	int count = record_dir_each(job->dir, add_path, &loading);

	find_ranks(&loading);
	job->processes = must_calloc(job->book.count, sizeof(*job->processes));
	pipeline_run(&(struct pipeline){ steps, ARRAY_SIZE(steps), sizeof(struct reading) },
		     job->book.count, &loading);
	free(loading.paths);
	free(loading.claims);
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
	for (size_t i = 0; i < job->book.count; i++)
		free(job->sources[i].path);
	free(job->sources);
	address_book_free(&job->book);
	free(job->processes);
	free(job->damaged);
	free(job->dir);
}
