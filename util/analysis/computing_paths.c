/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/computing_paths.h"

#include <math.h>
#include <string.h>

#include "util/analysis/shares.h"

/* A stretch is the time between two MPI calls. One longer than this is from a damaged record. */
#define MAX_STRETCH_NS 1e17

static const struct frame unknown_callers = { .function = "[...]" };
static const struct frame states[CPU_STATE_COUNT] = {
	[CPU_COMPUTING] = { .function = "[computing]" },
	[CPU_BLOCKED] = { .function = "[blocked]" },
	[CPU_DENIED] = { .function = "[no CPU]" },
	[CPU_IN_OTHER_THREADS] = { .function = "[other threads compute]" },
};

const struct frame *sampled_function(const struct computing_sample *sample)
{
	for (size_t i = 0; sample->code && i < sample->code->frame_count; i++)
		if (sample->code->frames[i].function)
			return &sample->code->frames[i];
	return NULL;
}

const char *sampled_state(const struct computing_sample *sample)
{
	return states[sample->state].function;
}

static void append(struct computing_path *path, const struct frame *frame)
{
	if (path->depth < MAX_PATH_DEPTH)
		path->frames[path->depth++] = frame;
}

static struct computing_path frames_of(const struct stack *stack)
{
	struct computing_path path = { .depth = 0 };

	for (size_t i = stack ? stack->frame_count : 0; i--;)
		append(&path, &stack->frames[i]);
	return path;
}

static bool is_same_function(const struct frame *a, const struct frame *b)
{
	if (!a->function || !b->function)
		return a->module == b->module && a->offset == b->offset;
	return !strcmp(a->function, b->function);
}

static bool is_same_place(const struct frame *a, const struct frame *b)
{
	return a->line || b->line ? a->line == b->line : a->offset == b->offset;
}

/* Returns the index of the outermost frame with a name, or else the depth. */
static size_t first_named(const struct computing_path *path)
{
	size_t index = 0;

	while (index < path->depth && !path->frames[index]->function)
		index++;
	return index;
}

/* Cuts the path just before the function, and returns whether it has that function. */
static bool cut_at(struct computing_path *path, const struct frame *function)
{
	for (size_t i = 0; i < path->depth; i++) {
		if (is_same_function(path->frames[i], function)) {
			path->depth = i;
			return true;
		}
	}
	return false;
}

/*
 * Returns the frames that the MPI calls before and after the sample have in common, down to the
 * function in which their lines differ. If both have one call path, the loop may be in any of its
 * functions, so only the outermost is certain.
 */
static struct computing_path enclosing(const struct computing_sample *sample)
{
	struct computing_path after = frames_of(sample->after), path = frames_of(sample->before);
	size_t depth = 0;

	while (depth < path.depth && depth < after.depth &&
	       is_same_function(path.frames[depth], after.frames[depth])) {
		depth++;
		if (!is_same_place(path.frames[depth - 1], after.frames[depth - 1]))
			break;
	}
	path.depth = sample->after == sample->before || !depth ?
			     min_u64(path.depth, first_named(&path) + 1) :
			     depth;
	return path;
}

static struct computing_path callers_of(const struct computing_sample *sample,
					const struct frame *outermost)
{
	struct computing_path path = frames_of(sample->before);

	if (cut_at(&path, outermost))
		return path;
	path = frames_of(sample->after);
	if (cut_at(&path, outermost))
		return path;
	path = enclosing(sample);
	append(&path, &unknown_callers);
	return path;
}

static struct computing_path path_of(const struct computing_sample *sample)
{
	struct computing_path code = frames_of(sample->code);
	size_t first = first_named(&code);
	struct computing_path path =
		first < code.depth ? callers_of(sample, code.frames[first]) : enclosing(sample);

	/* A sampled frame without a name is left out, since its offsets would split one function. */
	for (size_t i = first; i < code.depth; i++)
		if (code.frames[i]->function)
			append(&path, code.frames[i]);
	path.state = &states[sample->state];
	path.sample = sample;
	return path;
}

static uint64_t end_of_stretch(const struct computing_sample *sample)
{
	return sample->began + (uint64_t)fmin(fmax(sample->stretch_ns, 0), MAX_STRETCH_NS);
}

bool placed_sample_next(const struct computing *computing, struct placed_sample *placed)
{
	size_t index = placed->sample ? (size_t)(placed->sample - computing->samples) + 1 : 0;
	const struct computing_sample *sample;
	uint64_t length;

	if (index >= computing->sample_count)
		return false;
	placed->sample = sample = &computing->samples[index];
	if (index >= placed->end)
		for (placed->first = placed->end = index;
		     placed->end < computing->sample_count &&
		     computing->samples[placed->end].began == sample->began;)
			placed->end++;
	length = end_of_stretch(sample) - sample->began;
	placed->span.start =
		sample->began + scaled(length, index - placed->first, placed->end - placed->first);
	placed->span.end = sample->began +
			   scaled(length, index + 1 - placed->first, placed->end - placed->first);
	return true;
}

/* These are the samples that have the same stacks and state. */
struct sample_sum {
	const struct computing_sample *sample;
	uint64_t ns;
};

static bool is_profiled(const struct process *process, const struct placed_sample *placed)
{
	return placed->span.end >= process->profile.from &&
	       placed->span.start <= process->profile.to;
}

static void add_process(struct map *sums, const struct process *process)
{
	uint64_t outside = process->times.ns[USE_OUTSIDE], count = 0, seen = 0;

	PLACED_SAMPLE_EACH(placed, &process->computing)
	count += is_profiled(process, &placed);
	PLACED_SAMPLE_EACH(placed, &process->computing)
	{
		const struct computing_sample *sample = placed.sample;
		const struct stack *stacks[] = { sample->code, sample->after, sample->before };
		struct sample_sum *sum;

		if (!is_profiled(process, &placed))
			continue;
		sum = map_intern(sums, hash_bytes(stacks, sizeof(stacks)) + sample->state,
				 sizeof(*sum));
		sum->sample = sample;
		sum->ns += scaled(outside, seen + 1, count) - scaled(outside, seen, count);
		seen++;
	}
}

void computing_paths_each(const struct job *job,
			  void (*visit)(const struct computing_path *path, void *arg), void *arg)
{
	const struct sample_sum *sum;
	struct map sums = { 0 };

	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]) && !process_is_helper(job, i))
			add_process(&sums, &job->processes[i]);
	for (size_t at = 0; (sum = map_next(&sums, &at));) {
		struct computing_path path = path_of(sum->sample);

		path.ns = sum->ns;
		if (path.ns)
			visit(&path, arg);
	}
	map_free_values(&sums);
}
