/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/callers.h"

#include <stdlib.h>

/* A path with less of the site's time, such as one of the start-up, does not decide where they part. */
#define LEAST_PATH_SHARE 0.02

/* The frame so many named ones outside the site's, or NULL. */
static const struct frame *named_caller(const struct stack *stack, size_t steps)
{
	for (size_t i = stack->site_frame + 1; i < stack->frame_count; i++)
		if (stack->frames[i].function && !steps--)
			return &stack->frames[i];
	return NULL;
}

static uint64_t key_of(const struct frame *frame)
{
	return hash_u64(hash_u64(hash_text(frame->function)) ^ hash_text(frame->path)) +
	       (uint64_t)frame->line;
}

/* Returns how many callers, up to two, have a fair share of the time at that distance. */
static size_t count_callers(const struct site_times *site, const struct map *paths, size_t steps)
{
	const struct path_times *path;
	struct map times = { 0 };
	const uint64_t *ns;
	size_t count = 0;

	for (size_t at = 0; (path = map_next(paths, &at));) {
		const struct frame *frame = named_caller(path->stack, steps);

		if (frame)
			*(uint64_t *)map_intern(&times, key_of(frame), sizeof(uint64_t)) +=
				path->times.whole;
	}
	for (size_t at = 0; count < 2 && (ns = map_next(&times, &at));)
		count += share_in(*ns, site->times.whole) >= LEAST_PATH_SHARE;
	map_free_values(&times);
	return count;
}

/* SIZE_MAX if the paths never part. */
static size_t steps_to_parting(const struct site_times *site, const struct map *paths)
{
	size_t steps = 0, count;

	while ((count = count_callers(site, paths, steps)) == 1)
		steps++;
	return count ? steps : SIZE_MAX;
}

/* The call into the site's module. A script has no frame, so there it is the function called. */
static const struct frame *entering_frame(const struct stack *stack)
{
	const struct frame *inner = NULL, *frame;

	for (size_t steps = 0; (frame = named_caller(stack, steps)); steps++, inner = frame)
		if (frame->module != stack->site->frame.module)
			return frame_is_python(frame) ? inner : frame;
	return named_caller(stack, 0);
}

static const struct frame *caller_of(const struct stack *stack, size_t steps)
{
	const struct frame *frame = steps == SIZE_MAX ? NULL : named_caller(stack, steps);

	return frame ? frame : entering_frame(stack);
}

static int longest_first(const void *left, const void *right)
{
	const struct caller *a = left, *b = right;

	return a->ns != b->ns ? compare_u64(b->ns, a->ns) :
				compare_u64(key_of(a->frame), key_of(b->frame));
}

void callers_find(struct site_times *site, const struct map *paths)
{
	size_t steps = steps_to_parting(site, paths);
	const struct path_times *path;
	struct map callers = { 0 };
	struct caller *caller;

	for (size_t at = 0; (path = map_next(paths, &at));) {
		const struct frame *frame = caller_of(path->stack, steps);

		if (!frame)
			continue;
		caller = map_intern(&callers, key_of(frame), sizeof(*caller));
		caller->frame = frame;
		caller->ns += path->times.whole;
		call_totals_add(&caller->calls, &path->calls);
	}
	for (size_t at = 0; (caller = map_next(&callers, &at));)
		*PUSH(site->callers, site->caller_count) = *caller;
	if (site->callers)
		qsort(site->callers, site->caller_count, sizeof(*site->callers), longest_first);
	map_free_values(&callers);
}
