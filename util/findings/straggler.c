/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A rank that spends longer outside communication than the others, who wait for it meanwhile. */

#include <math.h>
#include <stdlib.h>

#include "util/findings/straggler_unsampled.h"
#include "util/findings/suspects.h"
#include "util/model/shares.h"

/* Its excess over the median rank: at least this, and this share of the run. */
#define LEAST_EXCESS_NS (200 * NS_PER_MS)
#define LEAST_EXCESS 0.07
/* Ranks that compete for CPUs drift apart by chance, by up to this share of their CPU wait. */
#define CROWDING_ALLOWANCE 0.25
#define LEAST_DEVIATIONS 3.5
/* One long absence is a polling gap or a hang, unless the others wait it out in a collective. */
#define LEAST_WAITS 4

struct load {
	double busy; /* the share outside communication */
	double running; /* the same, less its wait for a CPU */
};

/* What the others lost to one rank. */
struct blame {
	uint64_t ns;
	uint64_t collective_ns;
	uint64_t waits;
	struct rank_time victim; /* the rank that lost most */
	uint64_t current; /* what the process that is being added has lost */
	size_t current_process;
};

/* A rank that has made no call since its last samples may be hung, which is another finding. */
static struct load load_of(const struct job *job, size_t process)
{
	bool has_ended = job->processes[process].state == PROCESS_EXITED;
	uint64_t busy = 0, cpu_wait = 0, whole = job->shares->processes[process].whole;

	MOMENT_EACH(moment, job, job->profile->processes[process].counted)
	{
		if (moment.use == USE_OUTSIDE &&
		    (has_ended ||
		     moment.start < job->profile->processes[process].counted->latest_time)) {
			busy += moment.ns;
			cpu_wait += moment.cpu_wait_ns;
		}
	}
	return (struct load){ share_in(busy, whole), share_in(busy - cpu_wait, whole) };
}

static void add_victim(const struct job *job, struct blame *blames, size_t process)
{
	const struct thread *thread = job->profile->processes[process].counted;
	int previous = NO_RANK;

	MOMENT_EACH(moment, job, thread)
	{
		const struct process *late = moment.waited_for == NO_RANK ?
						     NULL :
						     job_process_of(job, moment.waited_for);
		struct blame *blame = late ? &blames[late - job->processes] : NULL;
		int rank = job->processes[process].rank;

		if (blame) {
			blame->ns += moment.ns;
			blame->collective_ns += moment.use == USE_COLLECTIVE ? moment.ns : 0;
			blame->waits += moment.waited_for != previous;
			blame->current = (blame->current_process == process ? blame->current : 0) +
					 moment.ns;
			blame->current_process = process;
			if (blame->current > blame->victim.ns)
				blame->victim = (struct rank_time){ rank, blame->current };
		}
		previous = moment.waited_for;
	}
}

static int least_busy_first(const void *left, const void *right)
{
	const struct load *a = left, *b = right;

	return (a->busy > b->busy) - (a->busy < b->busy);
}

struct search {
	const struct job *job;
	struct load *loads; /* one for each process, like the next */
	struct blame *blames;
	size_t count; /* of processes with samples */
	struct load median; /* the lower one, so that half of the ranks can be slow */
	double mean_busy;
	double mean_cpu_wait;
};

static void survey(struct search *search)
{
	const struct job *job = search->job;
	struct load *sorted = must_calloc(job->process_count, sizeof(*sorted));

	for (size_t i = 0; i < job->process_count; i++) {
		const struct times *times = &job->shares->processes[i];

		if (!times->whole)
			continue;
		sorted[search->count++] = search->loads[i] = load_of(job, i);
		search->mean_busy += search->loads[i].busy;
		search->mean_cpu_wait += share_in(times->cpu_wait, times->whole);
		add_victim(job, search->blames, i);
	}
	if (search->count) {
		qsort(sorted, search->count, sizeof(*sorted), least_busy_first);
		search->median = sorted[(search->count - 1) / 2];
		search->mean_busy /= (double)search->count;
		search->mean_cpu_wait /= (double)search->count;
	}
	free(sorted);
}

/* The most that chance could put between two ranks, of so many, sampled at the same instants. */
static double chance_excess(const struct search *search, size_t process)
{
	double busy = search->loads[process].busy + search->median.busy;
	double samples = (double)search->job->shares->processes[process].samples;
	double deviations = fmax(LEAST_DEVIATIONS, sqrt(2 * log((double)search->count)) + 1.5);

	return deviations * sqrt((fmin(busy, 2 - busy) + 2 / samples) / samples);
}

static bool is_straggler(const struct search *search, size_t process)
{
	const struct blame *blame = &search->blames[process];
	const struct load *load = &search->loads[process];
	double run = (double)search->job->shares->processes[process].whole;
	double excess = load->busy - search->median.busy;

	if (excess * run < LEAST_EXCESS_NS || excess < chance_excess(search, process) ||
	    excess < LEAST_EXCESS + CROWDING_ALLOWANCE * search->mean_cpu_wait)
		return false;
	/* If it only lacks a CPU, that is the finding. */
	if (load->running < search->median.running * (1 + LEAST_EXCESS))
		return false;
	return (double)blame->victim.ns >= excess * run / 4 &&
	       (blame->waits >= LEAST_WAITS || blame->collective_ns > blame->ns / 2);
}

/* ", mostly in MPI_Recv at solve.c:41 (solve)", for the caller to free. */
static char *where_they_wait(const struct job *job, int straggler, int victim)
{
	size_t process = (size_t)(job_process_of(job, victim) - job->processes);
	struct site_tally sites = { 0 };
	const struct site *site;
	char *text;

	MOMENT_EACH(moment, job, job->profile->processes[process].counted)
	if (moment.waited_for == straggler)
		site_tally_add(&sites, &moment);
	site = sites.top;
	if (site && site->frame.line && site->frame.function)
		text = must_format(", mostly in %s (%s)", site->text, site->frame.function);
	else
		text = must_format("%s%s", site ? ", mostly in " : "", site ? site->text : "");
	site_tally_free(&sites);
	return text;
}

static void report(const struct search *search, struct suspects *suspects,
		   struct findings *findings)
{
	const struct job *job = search->job;
	const struct process *worst = suspects->worst.process;
	size_t process = (size_t)(worst - job->processes);
	const struct blame *blame = &search->blames[process];
	double run = (double)job->shares->processes[process].whole;
	double busy = search->loads[process].busy;
	char *where = where_they_wait(job, worst->rank, blame->victim.rank);
	struct finding *finding = finding_add(
		findings, "straggler",
		"Rank %d on %s%s is behind the others: it computes for %s where the median rank "
		"computes for %s. Rank %d waits %s for it%s.",
		worst->rank, worst->host, phrase_others(suspects->count - 1, "rank").text,
		words_of_ns((uint64_t)(busy * run)).text,
		words_of_ns((uint64_t)(search->median.busy * run)).text, blame->victim.rank,
		words_of_ns(blame->victim.ns).text, where);

	finding_advise(finding,
		       "Even work would save up to %s (%.0f%%): give it less, or look for what "
		       "slows its host.",
		       words_of_ns((uint64_t)(fmax(busy - search->mean_busy, 0) * run)).text,
		       100 * fmax(busy - search->mean_busy, 0));
	finding_take_suspects(finding, suspects);
	free(where);
}

void find_straggler(const struct job *job, struct findings *findings)
{
	struct search search = {
		.job = job,
		.loads = must_calloc(job->process_count, sizeof(struct load)),
		.blames = must_calloc(job->process_count, sizeof(struct blame)),
	};
	struct suspects suspects = { 0 };
	/* A rank that waits unseen would be blamed for it. */
	bool trusted = !waits_may_be_unseen(job);

	survey(&search);
	if (!search.count && !job->options.has_window)
		find_straggler_without_samples(job, findings);
	for (size_t i = 0; i < job->process_count && trusted; i++)
		if (job->shares->processes[i].whole && is_straggler(&search, i))
			suspects_add(&suspects, &job->processes[i],
				     (uint64_t)(search.loads[i].busy * 1e9));
	if (suspects.count)
		report(&search, &suspects, findings);
	free(search.loads);
	free(search.blames);
}
