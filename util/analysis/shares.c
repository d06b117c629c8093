/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/shares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/analysis/callers.h"

void site_ranking_add(struct site_ranking *ranking, const struct stack *stack, uint64_t ns)
{
	uint64_t *sum;

	if (!stack)
		return;
	sum = map_intern(&ranking->sites, stack->site->index, sizeof(*sum));
	*sum += ns;
	if (*sum > ranking->top_ns) {
		ranking->top = stack->site;
		ranking->top_stack = stack;
		ranking->top_ns = *sum;
	}
}

void site_ranking_free(struct site_ranking *ranking)
{
	map_free_values(&ranking->sites);
}

/* Agresti and Coull's four extra samples keep the error of a share near 0 or 1 from vanishing. */
double share_error(double share, double samples)
{
	double adjusted = (share * samples + 2) / (samples + 4);

	return sqrt(adjusted * (1 - adjusted) / (samples + 4));
}

/* This holds the sums of one call site while the processes are added to it in turn. */
struct site_sum {
	struct site_times totals;
	bool is_touched; /* The process being added made a call here. */
	uint64_t current;
	size_t first_absent; /* This indexes, in summing.ranks, the first rank with no call here. */
	struct map waits; /* This has a rank_time for each rank that was waited for. */
	uint64_t sampled_late_ns; /* This is the sum of those waits. */
	struct map paths; /* This has a path_times for each stack. */
};

struct summing {
	struct site_sum *sums; /* There is one for each site, and a last one for no site. */
	size_t sum_count;
	struct site_sum **touched;
	size_t touched_count;
	int *ranks; /* These are the ranks of the processes added so far. */
};

static struct site_sum *sum_of(const struct summing *summing, const struct stack *stack)
{
	return &summing->sums[stack ? stack->site->index : summing->sum_count - 1];
}

static void add_path(const struct path_times *path, void *arg)
{
	struct summing *summing = arg;
	struct site_sum *sum = sum_of(summing, path->stack);
	struct path_times *all = map_intern(&sum->paths, (uintptr_t)path->stack, sizeof(*all));

	if (!sum->is_touched)
		summing->touched[summing->touched_count++] = sum;
	sum->is_touched = true;
	sum->current += path->times.whole;
	sum->totals.site = path->stack ? path->stack->site : NULL;
	sum->totals.has_calls |= path->calls.count > 0;
	sum->totals.callerless_ns += path->lacks_callers ? path->times.whole : 0;
	times_add(&sum->totals.times, &path->times);
	call_totals_add(&sum->totals.calls, &path->calls);
	all->stack = path->stack;
	times_add(&all->times, &path->times);
	call_totals_add(&all->calls, &path->calls);
}

static void add_waits(const struct job *job, struct summing *summing, const struct thread *thread)
{
	MOMENT_EACH (moment, job, thread) {
		struct site_sum *sum = sum_of(summing, moment.stack);
		struct rank_time *wait;

		if (moment.waited_for == NO_RANK)
			continue;
		wait = map_intern(&sum->waits, (uint64_t)moment.waited_for, sizeof(*wait));
		*wait = (struct rank_time){ moment.waited_for, wait->ns + moment.ns };
		sum->sampled_late_ns += moment.ns;
		if (wait->ns > sum->totals.waited_for.ns)
			sum->totals.waited_for = *wait;
	}
}

static void close_process(struct site_sum *sum, int rank, size_t place)
{
	struct rank_time time = { rank, sum->current };
	bool is_first = !sum->totals.process_count++;

	if (is_first || time.ns < sum->totals.least.ns)
		sum->totals.least = time;
	if (is_first || time.ns > sum->totals.most.ns)
		sum->totals.most = time;
	sum->first_absent += sum->first_absent == place;
	sum->current = 0;
	sum->is_touched = false;
}

static void add_process(const struct job *job, struct summing *summing, size_t process)
{
	const struct process_profile *profile = &job->processes[process].profile;
	bool shown = shares_include(job, process);
	struct shares *shares = job->shares;
	struct times *times = &job->processes[process].times;

	*times = process_times(job, process, 0, shown ? add_path : NULL, summing);
	while (summing->touched_count)
		close_process(summing->touched[--summing->touched_count],
			      job->processes[process].rank, shares->process_count);
	if (!shown || !times->whole)
		return;
	THREAD_EACH (thread, profile)
		if (thread->is_counted)
			add_waits(job, summing, thread);
	times_add(&shares->total, times);
	shares->is_exact =
		profile->counted->is_exact && (shares->is_exact || !shares->process_count);
	summing->ranks[shares->process_count++] = job->processes[process].rank;
}

static void close_site(struct shares *shares, const struct summing *summing, struct site_sum *sum)
{
	struct site_times *site = &sum->totals;
	const struct path_times *path;

	if (site->process_count < shares->process_count)
		site->least = (struct rank_time){ summing->ranks[sum->first_absent], 0 };
	site->waited_for.ns = scaled(site->waited_for.ns, site->times.late, sum->sampled_late_ns);
	if (site->site)
		callers_find(site, &sum->paths);
	for (size_t at = 0; site->site && (path = map_next(&sum->paths, &at));)
		call_tree_add(&shares->tree, path->stack, path->times.whole, path->calls.count);
	if (site->process_count)
		shares->sites[shares->site_count++] = *site;
	map_free_values(&sum->waits);
	map_free_values(&sum->paths);
}

static int longest_first(const void *left, const void *right)
{
	const struct site_times *a = left, *b = right;

	if (a->times.whole != b->times.whole)
		return compare_u64(b->times.whole, a->times.whole);
	return strcmp(a->site ? a->site->text : "", b->site ? b->site->text : "");
}

static void finish(struct job *job)
{
	struct shares *shares = job->shares;
	size_t count = job->stacks->site_count + 1;
	struct summing summing = {
		.sums = must_calloc(count, sizeof(struct site_sum)),
		.sum_count = count,
		.touched = must_calloc(count, sizeof(struct site_sum *)),
		.ranks = must_calloc(job->process_count, sizeof(int)),
	};

	shares->sites = must_calloc(count, sizeof(*shares->sites));
	for (size_t place = 0; place < job->process_count; place++)
		if (job->processes[place].profile.counted)
			add_process(job, &summing, place);
	for (size_t i = 0; i < count; i++)
		close_site(shares, &summing, &summing.sums[i]);
	computing_paths_each(job, call_tree_add_computing, &shares->tree);
	call_tree_sort(&shares->tree);
	qsort(shares->sites, shares->site_count, sizeof(*shares->sites), longest_first);
	free(summing.sums);
	free(summing.touched);
	free(summing.ranks);
}

static void free_shares(struct job *job)
{
	for (size_t i = 0; i < job->shares->site_count; i++)
		free(job->shares->sites[i].callers);

	free(job->shares->sites);
	call_tree_free(&job->shares->tree);
}

const struct part shares_part = { .size = sizeof(struct shares),
				  .finish = finish,
				  .free = free_shares };
