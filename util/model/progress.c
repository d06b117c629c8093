/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/progress.h"

#include <stdlib.h>

#include "util/model/job.h"

/* A mark is a snapshot of a thread's running totals; see struct record_mark. */

/* The processes of a job share these limits, but each may keep a few. */
#define MAX_MARKS_OF_JOB (1 << 19)
#define MIN_MARKS_OF_PROCESS 8
#define MAX_MESSAGES_OF_JOB (1 << 19)
#define MIN_MESSAGES_OF_PROCESS 6
#define PROCESSES_WITH_ALL_MARKS 8

/*
 * In a tight loop, a call site recurs among the latest calls, and little time passes between them.
 */
#define MIN_REPEATS 4
#define MAX_GAP_US 10

static size_t share_of(const struct job *job, size_t limit, size_t at_least)
{
	return max_u64(limit / (job->size > 0 ? (size_t)job->size : 1), at_least);
}

static uint32_t busiest_thread(const struct record_header *header)
{
	uint64_t most = 0;
	uint32_t thread = 0;

	RECORD_EACH (record_marks, level, header, BLOCK_MARKS) {
		for (size_t i = 0; i < MARKS_PER_LEVEL; i++) {
			if (level->marks[i].calls <= most)
				continue;
			most = level->marks[i].calls;
			thread = level->thread;
		}
	}
	return thread;
}

static int by_time(const void *left, const void *right)
{
	const struct record_mark *a = left, *b = right;

	return compare_u64(a->time, b->time);
}

static bool follows(const struct record_mark *mark, const struct record_mark *before)
{
	return mark->time > before->time && mark->calls >= before->calls &&
	       mark->bytes >= before->bytes && mark->inside_ns >= before->inside_ns;
}

/* Keeps one mark in each stride, and the last. */
static void thin_marks(struct progress *progress, size_t stride)
{
	struct record_mark *marks = progress->marks;
	size_t kept = 1;

	for (size_t i = 1; i < progress->mark_count; i++)
		if ((i % stride == 0 || i + 1 == progress->mark_count) &&
		    follows(&marks[i], &marks[kept - 1]))
			marks[kept++] = marks[i];
	progress->mark_count = kept;
	progress->marks = must_exist(reallocarray(marks, kept, sizeof(*marks)));
}

static void read_marks(const struct job *job, const struct record *record, struct process *process)
{
	const struct record_mpi_layer *layer = record_next(record->header, NULL, BLOCK_MPI_LAYER);
	size_t limit = share_of(job, MAX_MARKS_OF_JOB, MIN_MARKS_OF_PROCESS);
	struct progress *progress = &process->progress;
	uint32_t thread = busiest_thread(record->header);

	if (!layer || !thread)
		return;
	PUSH(progress->marks, progress->mark_count);
	RECORD_EACH (record_marks, level, record->header, BLOCK_MARKS) {
		for (size_t i = 0; level->thread == thread && i < MARKS_PER_LEVEL; i++) {
			struct record_mark mark = level->marks[i];

			if (mark.time <= layer->init_ended || mark.time > record->now + NS_PER_S)
				continue;
			mark.time -= layer->init_ended;
			*PUSH(progress->marks, progress->mark_count) = mark;
		}
	}
	qsort(progress->marks, progress->mark_count, sizeof(*progress->marks), by_time);
	progress->has_all_marks =
		process->rank %
			(job->size > 0 ? (job->size - 1) / PROCESSES_WITH_ALL_MARKS + 1 : 1) ==
		0;
	thin_marks(progress, progress->has_all_marks ? 1 : (progress->mark_count - 1) / limit + 1);
}

static int by_key(const void *left, const void *right)
{
	const struct record_message_sample *a = left, *b = right;

	return a->key != b->key ? compare_u64(a->key, b->key) :
				  (a->flags & MESSAGE_IS_SENT) - (b->flags & MESSAGE_IS_SENT);
}

static void read_messages(const struct job *job, const struct record_header *header,
			  struct progress *progress)
{
	const struct record_message_samples *block =
		record_next(header, NULL, BLOCK_MESSAGE_SAMPLES);
	size_t limit = share_of(job, MAX_MESSAGES_OF_JOB, MIN_MESSAGES_OF_PROCESS);

	if (!block)
		return;
	progress->message_level = block->level;
	for (size_t count = block->count;
	     count > limit && progress->message_level < MESSAGE_LEVEL_MAX; count /= 2)
		progress->message_level++;
	progress->message_wait_ns = block->wait_ns;
	progress->distinct_message_wait_ns = block->distinct_wait_ns;
	for (size_t i = 0; i < block->count; i++)
		if (message_is_kept(block->samples[i].key, progress->message_level))
			*PUSH(progress->messages, progress->message_count) = block->samples[i];
	if (progress->messages)
		qsort(progress->messages, progress->message_count, sizeof(*progress->messages),
		      by_key);
}

const struct record_message_sample *progress_other_side(const struct progress *peer,
							const struct record_message_sample *message)
{
	struct record_message_sample wanted = { .key = message->key,
						.flags = message->flags ^ MESSAGE_IS_SENT };

	return peer->messages ? bsearch(&wanted, peer->messages, peer->message_count,
					sizeof(wanted), by_key) :
				NULL;
}

/* These count the instants that found a thread in a call from one site. */
struct site_instants {
	uint64_t all;
	uint64_t in_loop;
	uint64_t after_loop;
};

static void count_instants(struct map *sites, const struct record_mpi_series *series)
{
	for (size_t i = 0; i < MPI_POINTS_PER_BLOCK; i++) {
		const struct record_mpi_point *point = &series->points[i];
		struct site_instants *instants;

		if (!(point->site & POINT_IS_INSIDE))
			continue;
		instants = map_intern(sites, point->site & ~POINT_IS_INSIDE, sizeof(*instants));
		instants->all++;
		if (point->gap_us <= MAX_GAP_US)
			++*(point->repeats >= MIN_REPEATS ? &instants->in_loop :
							    &instants->after_loop);
	}
}

static void read_loops(const struct record_header *header, struct progress *progress)
{
	struct map sites = { 0 };

	RECORD_EACH (record_mpi_series, series, header, BLOCK_MPI_SERIES)
		count_instants(&sites, series);
	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE) {
		const struct site_instants *instants = map_get(&sites, site->id);

		if (instants && (instants->in_loop || instants->after_loop))
			*PUSH(progress->loops, progress->loop_count) = (struct tight_loop){
				.site = site->id,
				.calls = elapsed(site->empty, site->count),
				.bytes = max_u64(site->sent_bytes, site->received_bytes),
				.ns = scaled(site->ns, instants->in_loop, instants->all),
				.after_loop_ns =
					scaled(site->ns, instants->after_loop, instants->all),
				.completed_bytes = site->completed_bytes,
			};
	}
	map_free_values(&sites);
}

static void read_process(const struct job *job, const struct record *record,
			 struct process *process)
{
	struct progress *progress = &process->progress;

	read_marks(job, record, process);
	read_messages(job, record->header, progress);
	read_loops(record->header, progress);
	RECORD_EACH (record_pauses, pauses, record->header, BLOCK_PAUSES)
		*PUSH(progress->pauses, progress->pause_count) = *pauses;
}

static void free_process(struct process *process)
{
	free(process->progress.marks);
	free(process->progress.messages);
	free(process->progress.loops);
	free(process->progress.pauses);
}

const struct part progress_part = { .read = read_process, .free_process = free_process };
