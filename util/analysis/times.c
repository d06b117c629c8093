/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This divides one thread's or one process's time by call path and by enum time_use. */

#include "util/analysis/shares.h"

void call_totals_add(struct call_totals *sum, const struct call_totals *calls)
{
	sum->count += calls->count;
	sum->empty += calls->empty;
	sum->bytes += calls->bytes;
	sum->sent_bytes += calls->sent_bytes;
	sum->received_bytes += calls->received_bytes;
	sum->fabric.transfers += calls->fabric.transfers;
	sum->fabric.bytes += calls->fabric.bytes;
	sum->fabric.refusals += calls->fabric.refusals;
	sum->fabric.registrations += calls->fabric.registrations;
}

void times_add(struct times *sum, const struct times *times)
{
	for (enum time_use use = 0; use < USE_COUNT; use++)
		sum->ns[use] += times->ns[use];
	sum->whole += times->whole;
	sum->cpu_wait += times->cpu_wait;
	sum->samples += times->samples;
	sum->late += times->late;
}

uint64_t times_waiting(const struct times *times)
{
	return times_communicating(times) - times->ns[USE_WORKING];
}

static void add_moment(struct times *times, const struct moment *moment)
{
	times->ns[moment->use] += moment->ns;
	times->whole += moment->ns;
	times->cpu_wait += moment->cpu_wait_ns;
	times->samples++;
	times->late += moment->waited_for != NO_RANK ? moment->ns : 0;
}

/* Scales the time in communication to ns. If there was none, all of it goes to the given use. */
static void rescale(struct times *times, uint64_t ns, enum time_use otherwise)
{
	uint64_t before = times_communicating(times), sum = 0, given = 0;

	for (enum time_use use = USE_WORKING; use < USE_COUNT; use++) {
		sum += times->ns[use];
		times->ns[use] = scaled(ns, sum, before) - given;
		given += times->ns[use];
	}
	times->ns[otherwise] += ns - given;
	times->late = scaled(times->late, ns, before);
	times->whole = times->ns[USE_OUTSIDE] + ns;
}

static struct path_times *path_of(struct map *paths, const struct stack *stack)
{
	struct path_times *path = map_intern(paths, (uintptr_t)stack, sizeof(*path));

	path->stack = stack;
	return path;
}

/*
 * Over the whole run, the MPI layer has each path's exact time, and the samples only divide it
 * among the uses.
 */
static struct path_times exact_times(const struct timed_path *timed, const struct map *sampled)
{
	struct path_times path = { .stack = timed->stack,
				   .calls = timed->calls,
				   .lacks_callers = timed->lacks_callers };
	struct path_times *samples = map_get(sampled, (uintptr_t)timed->stack);

	if (samples) {
		path.times = samples->times;
		/* Several of a thread's paths may have one stack, and its samples must count once. */
		samples->times.samples = samples->times.cpu_wait = 0;
	}
	rescale(&path.times, timed->ns, timed->waits ? USE_UNEXPLAINED : USE_WORKING);
	if (timed->stack && timed->stack->is_tools_own)
		path.calls = (struct call_totals){ .fabric = timed->calls.fabric };
	return path;
}

static void add_path(struct times *sum, const struct path_times *path,
		     void (*visit)(const struct path_times *path, void *arg), void *arg)
{
	times_add(sum, &path->times);
	if (visit)
		visit(path, arg);
}

/* For a part of the run, only the total time in MPI is exact. The samples divide it by path. */
static void share_out(struct map *paths, uint64_t ns, uint64_t sampled_ns)
{
	uint64_t sum = 0, given = 0;
	struct path_times *path;

	for (size_t at = 0; (path = map_next(paths, &at));) {
		sum += path->times.whole;
		rescale(&path->times, scaled(ns, sum, sampled_ns) - given, USE_WORKING);
		given += path->times.whole;
	}
	if (given < ns)
		rescale(&path_of(paths, NULL)->times, ns - given, USE_UNEXPLAINED);
}

struct times thread_times(const struct job *job, const struct thread *thread, uint64_t from,
			  void (*visit)(const struct path_times *path, void *arg), void *arg)
{
	const struct process_profile *profile = &job->processes[thread->process].profile;
	uint64_t to = thread_clamp(thread, profile->to);
	struct times sampled = { 0 }, sum = { 0 };
	const struct path_times *path;
	struct map paths = { 0 };

	from = thread_clamp(thread, max_u64(from, profile->from));
	MOMENT_EACH (moment, job, thread) {
		if (moment.start + moment.ns <= from)
			continue;
		add_moment(&sampled, &moment);
		if (moment.use != USE_OUTSIDE)
			add_moment(&path_of(&paths, moment.stack)->times, &moment);
	}
	if (thread->is_exact && from == thread->start && to == thread->end) {
		PATH_EACH (timed, thread) {
			struct path_times exact = exact_times(timed, &paths);

			add_path(&sum, &exact, visit, arg);
		}
	} else {
		if (thread->is_exact)
			share_out(&paths,
				  min_u64(series_between(&thread->inside, from, to),
					  elapsed(from, to)),
				  times_communicating(&sampled));
		for (size_t at = 0; (path = map_next(&paths, &at));)
			add_path(&sum, path, visit, arg);
	}
	map_free_values(&paths);
	if (!thread->is_exact)
		return sampled;
	sum.ns[USE_OUTSIDE] = elapsed(sum.whole, elapsed(from, to));
	sum.whole += sum.ns[USE_OUTSIDE];
	sum.samples = sampled.samples;
	sum.cpu_wait = scaled(sum.whole, thread->cpu.waiting_ns, thread->cpu.span_ns);
	return sum;
}

struct times process_times(const struct job *job, size_t process, uint64_t from,
			   void (*visit)(const struct path_times *path, void *arg), void *arg)
{
	const struct process_profile *profile = &job->processes[process].profile;
	struct times sum = { 0 }, own = { 0 };
	uint64_t longest = 0, inside;

	THREAD_EACH (thread, profile) {
		struct times times;

		if (!thread->is_counted)
			continue;
		times = thread_times(job, thread, from, visit, arg);
		times_add(&sum, &times);
		longest = max_u64(longest, times_communicating(&times));
		if (thread == profile->counted)
			own = times;
	}
	if (sum.whole == own.whole)
		return own;
	inside = min_u64(times_communicating(&sum), max_u64(profile->any_inside_ns, longest));
	inside = min_u64(inside, own.whole);
	rescale(&sum, inside, USE_WORKING);
	sum.ns[USE_OUTSIDE] = own.whole - inside;
	sum.whole = own.whole;
	sum.samples = own.samples;
	sum.cpu_wait = scaled(own.whole, profile->main_cpu.waiting_ns, profile->main_cpu.span_ns);
	return sum;
}
