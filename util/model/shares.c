/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/shares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void times_add(struct times *times, const struct moment *moment)
{
	times->ns[moment->use] += moment->ns;
	times->whole += moment->ns;
	times->cpu_wait += moment->cpu_wait_ns;
	times->samples++;
	times->communicating_samples += moment->use != USE_OUTSIDE;
}

uint64_t times_waiting(const struct times *times)
{
	return times_communicating(times) - times->ns[USE_WORKING];
}

void site_tally_add(struct site_tally *tally, const struct moment *moment)
{
	uint64_t *ns;

	if (!moment->stack)
		return;
	ns = map_intern(&tally->sites, moment->stack->site->index, sizeof(*ns));
	*ns += moment->ns;
	if (*ns > tally->top_ns) {
		tally->top = moment->stack->site;
		tally->top_ns = *ns;
	}
}

void site_tally_free(struct site_tally *tally)
{
	map_free_values(&tally->sites);
}

/* Agresti and Coull's four extra samples keep the error of a share near 0 or 1 from vanishing. */
double share_error(double share, double samples)
{
	double adjusted = (share * samples + 2) / (samples + 4);

	return sqrt(adjusted * (1 - adjusted) / (samples + 4));
}

/* A site while the processes are being added to it in turn. */
struct site_sum {
	struct site_times totals;
	uint64_t current; /* of the process being added */
	size_t processes; /* that have spent time here */
	size_t first_absent; /* the place, among those added, of the first that has not */
	struct map waits; /* a rank_time for each rank that was waited for */
};

struct summing {
	struct site_sum *sums; /* by site, and then one for no site */
	size_t sum_count;
	struct site_sum **touched;
	int *ranks; /* of the processes added so far */
};

static void add_wait(struct site_sum *sum, const struct moment *moment)
{
	struct rank_time *wait =
		map_intern(&sum->waits, (uint64_t)moment->waited_for, sizeof(*wait));

	*wait = (struct rank_time){ moment->waited_for, wait->ns + moment->ns };
	if (wait->ns > sum->totals.waited_for.ns)
		sum->totals.waited_for = *wait;
}

static void close_process(struct site_sum *sum, int rank, size_t place)
{
	struct rank_time time = { rank, sum->current };

	if (!sum->processes++ || time.ns < sum->totals.least.ns)
		sum->totals.least = time;
	if (time.ns > sum->totals.most.ns)
		sum->totals.most = time;
	sum->first_absent += sum->first_absent == place;
	sum->current = 0;
}

static void add_process(const struct job *job, struct summing *summing, size_t process)
{
	const struct thread *thread = job->profile->processes[process].counted;
	bool shown = job_shows(job, &job->processes[process]);
	struct shares *shares = job->shares;
	size_t touched = 0;

	MOMENT_EACH(moment, job, thread)
	{
		const struct site *site = moment.stack ? moment.stack->site : NULL;
		struct site_sum *sum = &summing->sums[site ? site->index : summing->sum_count - 1];

		times_add(&shares->processes[process], &moment);
		if (shown)
			times_add(&shares->total, &moment);
		if (!shown || moment.use == USE_OUTSIDE)
			continue;
		if (!sum->current)
			summing->touched[touched++] = sum;
		sum->current += moment.ns;
		sum->totals.site = site;
		times_add(&sum->totals.times, &moment);
		if (moment.waited_for != NO_RANK)
			add_wait(sum, &moment);
	}
	while (touched)
		close_process(summing->touched[--touched], job->processes[process].rank,
			      shares->process_count);
	if (shown && shares->processes[process].whole)
		summing->ranks[shares->process_count++] = job->processes[process].rank;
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

	shares->processes = must_calloc(job->process_count, sizeof(*shares->processes));
	shares->sites = must_calloc(count, sizeof(*shares->sites));
	for (size_t place = 0; place < job->process_count; place++)
		if (job->profile->processes[job->by_rank[place]].counted)
			add_process(job, &summing, job->by_rank[place]);
	for (struct site_sum *sum = summing.sums; sum < summing.sums + count; sum++) {
		if (sum->processes < shares->process_count)
			sum->totals.least =
				(struct rank_time){ summing.ranks[sum->first_absent], 0 };
		if (sum->processes)
			shares->sites[shares->site_count++] = sum->totals;
		map_free_values(&sum->waits);
	}
	qsort(shares->sites, shares->site_count, sizeof(*shares->sites), longest_first);
	free(summing.sums);
	free(summing.touched);
	free(summing.ranks);
}

static void merge(struct job *job UNUSED, const struct record *record UNUSED, size_t process UNUSED)
{
}

static void free_shares(struct job *job)
{
	free(job->shares->processes);
	free(job->shares->sites);
}

const struct part shares_part = { sizeof(struct shares), merge, finish, free_shares };
