/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/sample_difference.h"

#include <math.h>
#include <stdlib.h>

/* A difference counts if it is this many standard errors, and this share of the whole. */
#define MIN_DEVIATIONS 2.5
#define MIN_SHARE 0.08
/* Functions that explain this much of the computing are charged with the rest, which is noise. */
#define MAJORITY 0.6
/* A function's main caller has this share of the function's difference. */
#define CALLERS_DIFFERENCE 0.7
/*
 * The main caller is named if the other callers have this share of the function's samples in the
 * whole job, and a share of its difference that is at most OTHERS_DIFFERENCE times as large.
 */
#define OTHERS_SAMPLES 0.15
#define OTHERS_DIFFERENCE 0.7
#define MAX_FUNCTIONS 8
#define MIN_REPEATS 2.5

/* This chooses the samples of one state whose innermost depth functions are those of a stack. */
struct selection {
	enum cpu_state state;
	const struct stack *code;
	size_t depth;
};

struct group {
	const struct computing_sample *example;
	uint64_t key;
	double ns;
	double variance;
	/* The slower profile's samples come from about this many gaps between MPI calls. */
	double stretches;
};

/* Returns 0 for a sample that belongs to no group. */
typedef uint64_t group_key(const struct computing_sample *sample, size_t depth);

uint64_t function_key(const struct frame *frame)
{
	return frame ? (hash_text(frame->function) ^ hash_text(frame->module->name)) | 1 : 0;
}

static const struct frame *frame_at(const struct stack *code, size_t depth)
{
	size_t index = code ? code->site_frame + depth : 0;

	return code && index < code->frame_count ? &code->frames[index] : NULL;
}

static uint64_t by_function(const struct computing_sample *sample, size_t depth)
{
	return function_key(frame_at(sample->code, depth));
}

static uint64_t by_line(const struct computing_sample *sample, size_t depth)
{
	return (uint64_t)frame_at(sample->code, depth - 1)->line + 1;
}

static uint64_t by_stretch(const struct computing_sample *sample, size_t depth UNUSED)
{
	return hash_u64(sample->after ? sample->after->site->index + 1 : 0) * 2 + 1 +
	       (sample->before ? sample->before->site->index + 1 : 0) * 2;
}

static bool is_selected(const struct computing_sample *sample, struct selection selection)
{
	for (size_t depth = 0; depth < selection.depth; depth++)
		if (by_function(sample, depth) != function_key(frame_at(selection.code, depth)))
			return false;
	return sample->state == selection.state;
}

static int largest_first(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) : compare_u64(a->key, b->key);
}

/* Returns the groups in an array that a zeroed one ends, for the caller to free. */
static struct group *groups_of(const struct sample_difference *difference,
			       struct selection selection, group_key *key_of)
{
	struct map map = { 0 };
	struct group *groups;
	size_t count;
	void **sorted;

	for (const struct signed_sample *term = difference->samples;
	     term < difference->samples + difference->count; term++) {
		uint64_t key = is_selected(term->sample, selection) ?
				       key_of(term->sample, selection.depth) :
				       0;
		struct group *group = key ? map_intern(&map, key, sizeof(*group)) : NULL;

		if (!group)
			continue;
		group->example = term->sample;
		group->key = key;
		group->ns += term->ns;
		group->variance += term->ns * term->ns;
		group->stretches += fmax(term->ns, 0) / fmax(term->sample->stretch_ns, 1);
	}
	sorted = map_sorted(&map, &count, largest_first);
	groups = must_calloc(count + 1, sizeof(*groups));
	for (size_t i = 0; i < count; i++)
		groups[i] = *(struct group *)sorted[i];
	free(sorted);
	map_free_values(&map);
	return groups;
}

static struct group largest_group(const struct sample_difference *difference,
				  struct selection selection, group_key *key_of)
{
	struct group *groups = groups_of(difference, selection, key_of), largest = groups[0];

	free(groups);
	return largest;
}

static size_t job_sample_count(const struct job *job, struct selection selection)
{
	size_t count = 0;

	for (size_t i = 0; i < job->process_count; i++)
		COMPUTING_EACH (sample, &job->processes[i].computing)
			count += is_selected(sample, selection);
	return count;
}

static bool is_significant(struct group group, double whole)
{
	return group.ns >= MIN_SHARE * whole && group.ns > MIN_DEVIATIONS * sqrt(group.variance);
}

/*
 * If a function has many callers and only its calls from one of them differ, selects that caller,
 * whose name says more.
 */
static struct selection narrow_to_caller(const struct job *job,
					 const struct sample_difference *difference,
					 struct selection function, double ns)
{
	double all = (double)job_sample_count(job, function);

	for (struct selection path = function;;) {
		struct group caller = largest_group(difference, path, by_function);
		double others;

		if (!caller.example || caller.ns < CALLERS_DIFFERENCE * ns)
			return function;
		path = (struct selection){ path.state, caller.example->code, path.depth + 1 };
		others = 1 - (double)job_sample_count(job, path) / all;
		if (others >= OTHERS_SAMPLES && 1 - caller.ns / ns <= OTHERS_DIFFERENCE * others)
			return path;
	}
}

/* Adds a function's difference to its main caller's, if the caller's own code differs by more. */
static void merge_into_callers(const struct sample_difference *difference, struct group *groups)
{
	struct group *last = groups;

	while (last->example && last->ns > 0 && last < groups + MAX_FUNCTIONS)
		last++;
	while (last-- > groups) {
		struct selection function = { CPU_COMPUTING, last->example->code, 1 };
		struct group caller = largest_group(difference, function, by_function);

		for (struct group *larger = groups; larger < last; larger++) {
			if (larger->key == caller.key &&
			    caller.ns >= CALLERS_DIFFERENCE * last->ns) {
				larger->ns += last->ns;
				larger->variance += last->variance;
				last->ns = 0;
			}
		}
	}
}

static struct explanation describe(const struct sample_difference *difference,
				   struct selection selection, double share)
{
	struct group stretch = largest_group(difference, selection, by_stretch);
	struct explanation explanation = { selection.state, .share = share };

	if (selection.depth)
		explanation.frame =
			frame_at(largest_group(difference, selection, by_line).example->code,
				 selection.depth - 1);
	explanation.is_repeated = !stretch.example || stretch.stretches >= MIN_REPEATS;
	if (stretch.example) {
		explanation.after = stretch.example->after;
		explanation.before = stretch.example->before;
	}
	return explanation;
}

struct explanations {
	struct explanation *list;
	size_t count;
};

/* Returns the difference in computing that has no stack, or 0 unless that means the kernel. */
static double kernel_difference(const struct job *job, const struct sample_difference *difference)
{
	double ns = 0;

	EACH_PROCESS (process, job)
		if (process->computing.function_sampling != FUNCTIONS_SAMPLED)
			return 0;
	for (const struct signed_sample *term = difference->samples;
	     term < difference->samples + difference->count; term++)
		ns += term->sample->state == CPU_COMPUTING && !term->sample->code ? term->ns : 0;
	return ns;
}

static void explain_computing(const struct job *job, const struct sample_difference *difference,
			      double ns, double share, struct explanations *found)
{
	struct selection all = { .state = CPU_COMPUTING };
	struct group *groups = groups_of(difference, all, by_function);
	double named = 0, whole;

	merge_into_callers(difference, groups);
	for (const struct group *group = groups; group->example; group++)
		named += is_significant(*group, ns) ? group->ns : 0;
	whole = named >= MAJORITY * ns ? named : ns;
	for (const struct group *group = groups; group->example; group++) {
		struct selection function = { CPU_COMPUTING, group->example->code, 1 };

		if (is_significant(*group, ns))
			*PUSH(found->list, found->count) = describe(
				difference, narrow_to_caller(job, difference, function, group->ns),
				share * group->ns / whole);
	}
	if (!named || named < whole) {
		struct explanation *rest = PUSH(found->list, found->count);

		*rest = describe(difference, all, named ? share * (1 - named / whole) : share);
		rest->is_in_kernel =
			kernel_difference(job, difference) > MAJORITY * fmax(ns - named, 0);
	}
	free(groups);
}

/*
 * Sums the difference by CPU state. Returns that of CPU_COMPUTING, without the waiting for a CPU
 * that is then moved to it.
 */
static double sum_states(const struct sample_difference *difference,
			 struct group states[CPU_STATE_COUNT])
{
	double reference[CPU_STATE_COUNT] = { 0 }, computing, crowding;

	for (const struct signed_sample *term = difference->samples;
	     term < difference->samples + difference->count; term++) {
		states[term->sample->state].ns += term->ns;
		states[term->sample->state].variance += term->ns * term->ns;
		reference[term->sample->state] += fmax(-term->ns, 0);
	}
	/* Where all ranks compete for CPUs, extra work brings its own share of waiting for one. */
	computing = states[CPU_COMPUTING].ns;
	crowding = reference[CPU_COMPUTING] > 0 ?
			   fmax(computing, 0) * reference[CPU_DENIED] / reference[CPU_COMPUTING] :
			   0;
	crowding = fmin(crowding, fmax(states[CPU_DENIED].ns, 0));
	states[CPU_COMPUTING].ns += crowding;
	states[CPU_DENIED].ns -= crowding;
	return computing;
}

struct explanation *sample_difference_explain(const struct job *job,
					      const struct sample_difference *difference,
					      size_t *count)
{
	struct group states[CPU_STATE_COUNT] = { 0 };
	double computing = sum_states(difference, states), whole = 0, counted = 0;
	enum cpu_state largest = CPU_COMPUTING;
	struct explanations found = { 0 };

	for (enum cpu_state state = 0; state < CPU_STATE_COUNT; state++) {
		whole += fmax(states[state].ns, 0);
		largest = states[state].ns > states[largest].ns ? state : largest;
	}
	for (enum cpu_state state = 0; state < CPU_STATE_COUNT; state++) {
		if (state != largest && !is_significant(states[state], whole))
			states[state].ns = 0;
		counted += states[state].ns;
	}
	for (enum cpu_state state = 0; state < CPU_STATE_COUNT; state++) {
		double share = counted > 0 ? states[state].ns / counted : state == largest;

		if (share > 0 && state == CPU_COMPUTING)
			explain_computing(job, difference, computing, share, &found);
		else if (share > 0)
			*PUSH(found.list, found.count) =
				describe(difference, (struct selection){ .state = state }, share);
	}
	*count = found.count;
	return found.list;
}

bool explanation_covers(const struct explanation *explanation,
			const struct computing_sample *sample)
{
	bool has_function = !explanation->frame;

	for (size_t depth = 0; !has_function && frame_at(sample->code, depth); depth++)
		has_function = by_function(sample, depth) == function_key(explanation->frame);
	return has_function && sample->state == explanation->state;
}
