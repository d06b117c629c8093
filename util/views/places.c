/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/places.h"

#include <stdlib.h>

#include "util/findings/rank_status.h"
#include "util/table/formats.h"

#define PLACES_SHOWN 10
#define FRAMES_SHOWN 6

enum evidence { SEEN_NOW, SEEN_EARLIER, SEEN_BY_ATTACHING };

struct place {
	const struct stack *stack;
	enum evidence evidence;
	bool is_sample; /* The stack is a sample, so later calls may have gone unseen. */
	uint64_t age; /* The latest thread was seen there this long ago. */
	size_t threads;
	int *ranks;
	size_t count;
};

struct places {
	struct place **list; /* The largest group comes first. */
	size_t count;
};

static enum evidence evidence_of(const struct job *job, size_t process,
				 const struct thread_state *thread)
{
	struct rank_status status =
		rank_status_at(&job->processes[process], job->processes[process].liveness.seen);

	if (thread->attached)
		return SEEN_BY_ATTACHING;
	return is_in_its_call(thread, &status) ? SEEN_NOW : SEEN_EARLIER;
}

bool place_is_known(const struct job *job, size_t process, const struct thread_state *thread)
{
	enum rank_state state =
		rank_status_at(&job->processes[process], job->processes[process].liveness.seen)
			.state;

	return thread->stack && state != RANK_IN_CALL &&
	       evidence_of(job, process, thread) == SEEN_NOW;
}

/* Frames inside MPI or libfabric differ from sample to sample, and are left out. */
static uint64_t key_of(const struct stack *stack, enum evidence evidence)
{
	uint64_t key = hash_u64((uintptr_t)stack->site) + evidence;

	for (size_t i = 1; i < stack->frame_count; i++) {
		const struct frame *frame = &stack->frames[i];

		key = hash_u64(key) ^ (frame->line ? (uint64_t)frame->line : frame->offset);
		key = hash_u64(key) ^ (uintptr_t)frame->module;
	}
	return key;
}

static int largest_first(const void *left, const void *right)
{
	const struct place *a = *(struct place *const *)left, *b = *(struct place *const *)right;

	return a->count != b->count ? compare_u64(b->count, a->count) : a->ranks[0] - b->ranks[0];
}

static void add_thread(struct map *by_key, const struct job *job, size_t process,
		       const struct thread_state *thread)
{
	enum evidence evidence = evidence_of(job, process, thread);
	struct place *place = map_intern(by_key, key_of(thread->stack, evidence), sizeof(*place));
	int rank = job->processes[process].rank;

	place->stack = thread->stack;
	place->evidence = evidence;
	place->is_sample = !thread->call;
	place->age = min_u64(place->threads++ ? place->age : UINT64_MAX,
			     elapsed(thread->time, job->processes[process].liveness.seen));
	if (!place->count || place->ranks[place->count - 1] != rank)
		*PUSH(place->ranks, place->count) = rank;
}

static struct places find_places(const struct job *job)
{
	struct map by_key = { 0 };
	struct places places;

	for (size_t order = 0; order < job->process_count; order++) {
		size_t i = order;
		const struct liveness *liveness = &job->processes[i].liveness;

		if (!job_shows(job, &job->processes[i]) ||
		    (job->processes[i].state == PROCESS_EXITED && !has_died(&job->processes[i])))
			continue;
		for (size_t j = 0; j < liveness->thread_count; j++)
			if (liveness->threads[j].stack)
				add_thread(&by_key, job, i, &liveness->threads[j]);
	}
	places.list = (struct place **)map_sorted(&by_key, &places.count, largest_first);
	map_free(&by_key);
	return places;
}

static void places_free(struct places *places)
{
	for (size_t i = 0; i < places->count; i++) {
		free(places->list[i]->ranks);
		free(places->list[i]);
	}
	free(places->list);
}

/* Returns NULL for a stack that was taken in the user's own code. */
static const char *call_of(const struct stack *stack)
{
	return stack->code || stack->site->library ? stack->site->call : NULL;
}

static void print_frames(const struct stack *stack, size_t limit, FILE *out)
{
	for (size_t i = 0; i < stack->frame_count && i < limit; i++) {
		const struct frame *frame = &stack->frames[i];
		char *name = frame_name(frame);

		fprintf(out, "      %s", name);
		if (frame->file && frame->line)
			fprintf(out, " at %s:%d", frame->file, frame->line);
		putc('\n', out);
		free(name);
	}
}

static void print_place(const struct place *place, bool whole, FILE *out)
{
	struct rank_list ranks = rank_list_of(place->ranks, place->count);
	const struct site *site = place->stack->site;

	fprintf(out, "  %s ", rank_list_text(&ranks).text);
	if (place->threads > place->count)
		fprintf(out, "(%zu threads) ", place->threads);
	if (!call_of(place->stack))
		fprintf(out, "outside MPI and libfabric at %s",
			site->place ? site->place : "no known place");
	else if (place->evidence == SEEN_EARLIER)
		fprintf(out, "last %sin %s", place->is_sample ? "sampled " : "", site->text);
	else
		fprintf(out, "in %s", site->text);
	if (place->evidence == SEEN_EARLIER)
		fprintf(out, ", %s earlier", format_ns(place->age).text);
	fputs(place->evidence == SEEN_BY_ATTACHING ? " (attached)\n" : "\n", out);
	print_frames(place->stack, whole ? SIZE_MAX : FRAMES_SHOWN, out);
}

void places_print_text(const struct job *job, FILE *out)
{
	struct places places = find_places(job);
	size_t limit = job->options.detail ? SIZE_MAX : PLACES_SHOWN;

	if (places.count)
		fputs("\nWhere the ranks are\n", out);
	for (size_t i = 0; i < places.count && i < limit; i++)
		print_place(places.list[i], job->options.detail, out);
	if (places.count > limit)
		fprintf(out, "  and %zu more; --all lists them\n", places.count - limit);
	places_free(&places);
}

#define FRAME_COLUMNS(COLUMN)                                          \
	COLUMN(function, NULL, UNIT_TEXT, row->function)               \
	COLUMN(file, NULL, UNIT_TEXT, row->file)                       \
	COLUMN(line, NULL, UNIT_PLAIN, KNOWN_IF(row->line, row->line)) \
	COLUMN(module, NULL, UNIT_TEXT, row->module->name)
DEFINE_COLUMNS(frame_columns, struct frame, FRAME_COLUMNS);

static void add_frames(struct rows *rows, const void *source)
{
	const struct stack *stack = source;

	for (size_t i = 0; i < stack->frame_count; i++)
		rows_add(rows, &stack->frames[i]);
}

static const struct table frames_table = { .columns = &frame_columns, .rows = add_frames };

#define PLACE_COLUMNS(COLUMN)                                                           \
	COLUMN(ranks, NULL, UNIT_TEXT, as_ranks(row->ranks, row->count))                \
	COLUMN(call, NULL, UNIT_TEXT, call_of(row->stack))                              \
	COLUMN(frames, NULL, UNIT_TABLE, as_table(row->stack), .nested = &frames_table) \
	COLUMN(current, NULL, UNIT_BOOL, row->evidence != SEEN_EARLIER)                 \
	COLUMN(attached, NULL, UNIT_BOOL, row->evidence == SEEN_BY_ATTACHING)           \
	COLUMN(age_ns, NULL, UNIT_NS, row->age)                                         \
	COLUMN(threads, NULL, UNIT_COUNT, row->threads)
DEFINE_COLUMNS(place_columns, struct place, PLACE_COLUMNS);

static void add_places(struct rows *rows, const void *job)
{
	struct places places = find_places(job);

	for (size_t i = 0; i < places.count; i++)
		rows_add(rows, places.list[i]);
	places_free(&places);
}

const struct table stacks_table = { .name = "stacks",
				    .columns = &place_columns,
				    .rows = add_places };
