/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/callers.h"

#include <stdlib.h>

/* callers.h defines a site and its callers. */

/*
 * A path that is neither long nor frequent, such as one of the start-up, does not decide where the
 * paths diverge.
 */
#define MIN_TIME_SHARE 0.02
#define MIN_CALL_SHARE 0.1
#define MIN_CALLS 10

/* Returns the named frame that is steps + 1 named frames outside the site's, or NULL. */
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

static bool has_fair_share(const struct caller *caller, const struct site_times *site)
{
	return share_in(caller->ns, site->times.whole) >= MIN_TIME_SHARE ||
	       (caller->calls.count >= MIN_CALLS &&
		share_in(caller->calls.count, site->calls.count) >= MIN_CALL_SHARE);
}

static void add_to_caller(struct map *callers, const struct frame *frame,
			  const struct path_times *path)
{
	struct caller *caller = frame ? map_intern(callers, key_of(frame), sizeof(*caller)) : NULL;

	if (!caller)
		return;
	caller->frame = frame;
	caller->ns += path->times.whole;
	call_totals_add(&caller->calls, &path->calls);
}

/* Returns how many callers, up to two, pass has_fair_share() among the frames of named_caller(). */
static size_t count_callers(const struct site_times *site, const struct map *paths, size_t steps)
{
	const struct path_times *path;
	const struct caller *caller;
	struct map callers = { 0 };
	size_t count = 0;

	for (size_t at = 0; (path = map_next(paths, &at));)
		add_to_caller(&callers, named_caller(path->stack, steps), path);
	for (size_t at = 0; count < 2 && (caller = map_next(&callers, &at));)
		count += has_fair_share(caller, site);
	map_free_values(&callers);
	return count;
}

/* Returns SIZE_MAX if the paths never diverge. */
static size_t steps_to_parting(const struct site_times *site, const struct map *paths)
{
	size_t steps = 0, count;

	while ((count = count_callers(site, paths, steps)) == 1)
		steps++;
	return count ? steps : SIZE_MAX;
}

/*
 * Returns the frame that calls into the site's module. A Python script has no frame of its own, so
 * for one this returns the function that the script called.
 */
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

	for (size_t at = 0; (path = map_next(paths, &at));)
		add_to_caller(&callers, caller_of(path->stack, steps), path);
	for (size_t at = 0; (caller = map_next(&callers, &at));)
		*PUSH(site->callers, site->caller_count) = *caller;
	if (site->callers)
		qsort(site->callers, site->caller_count, sizeof(*site->callers), longest_first);
	map_free_values(&callers);
}
