/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds a straggler from the time profile's samples alone: it is a rank that is outside
 * communication while others wait for it. A rank that waits for it is called its victim.
 */

#include <math.h>
#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/delay_phrases.h"
#include "util/findings/straggler.h"
#include "util/findings/suspects.h"

#define MIN_DEVIATIONS 3.5
/* A straggler must run for this factor longer than the median rank, or it merely lacks a CPU. */
#define MIN_EXTRA_RUNNING 1.07
/*
 * With fewer waits than this, the cause is more likely a hang or I/O, unless the rank computes
 * while the others wait in a collective.
 */
#define MIN_WAITS 4

struct load {
	double busy; /* This is the share of time outside communication. */
	double running; /* This is the same, less the wait for a CPU. */
};

/* This is the time that the other ranks lost to one rank. */
struct blame {
	uint64_t ns;
	uint64_t collective_ns;
	uint64_t waits;
	struct rank_time victim; /* This rank lost the most. */
	uint64_t current; /* The process with the index current_process has lost this much. */
	size_t current_process;
};

/*
 * Returns the time up to which samples count as work. A rank that has made no call since then may
 * be hung, which is another finding.
 */
static uint64_t end_of_load(const struct job *job, size_t process)
{
	uint64_t latest = 0;

	if (job->processes[process].state == PROCESS_EXITED)
		return UINT64_MAX;
	THREAD_EACH (thread, &job->processes[process].profile)
		if (thread->is_counted)
			latest = max_u64(latest, thread->latest_time);
	return latest;
}

static struct load sampled_load(const struct job *job, size_t process)
{
	uint64_t busy = 0, cpu_wait = 0, whole = job->processes[process].times.whole;
	uint64_t end = end_of_load(job, process);

	MOMENT_EACH (moment, job, job->processes[process].profile.counted) {
		if (moment.use == USE_OUTSIDE && moment.start < end) {
			busy += moment.ns;
			cpu_wait += moment.cpu_wait_ns;
		}
	}
	return (struct load){ share_in(busy, whole), share_in(busy - cpu_wait, whole) };
}

static void add_victim(const struct job *job, struct blame *blames, size_t process)
{
	const struct thread *thread = job->processes[process].profile.counted;
	int previous = NO_RANK;

	MOMENT_EACH (moment, job, thread) {
		const struct process *late = moment.waited_for == NO_RANK ?
						     NULL :
						     job_process_of(job, moment.waited_for);
		struct blame *blame = late ? &blames[index_of(job, late)] : NULL;
		int rank = job->processes[process].rank;

		if (blame) {
			blame->ns += moment.ns;
			blame->collective_ns += moment.use == USE_COLLECTIVE ? moment.ns : 0;
			blame->waits += moment.waited_for != previous || moment.follows_a_call;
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
	struct load *loads; /* Each process has a load and a blame. */
	struct blame *blames;
	size_t count; /* This many processes have samples. */
	struct load median; /* The lower median lets half of the ranks be slow. */
	double mean_busy;
};

static bool takes_part(const struct job *job, size_t process)
{
	return job->processes[process].times.whole && !process_is_helper(job, process);
}

static void survey(struct search *search)
{
	const struct job *job = search->job;
	struct load *sorted = must_calloc(job->process_count, sizeof(*sorted));

	for (size_t i = 0; i < job->process_count; i++) {
		if (!takes_part(job, i))
			continue;
		search->loads[i] = sampled_load(job, i);
		sorted[search->count++] = search->loads[i];
		search->mean_busy += search->loads[i].busy;
		add_victim(job, search->blames, i);
	}
	if (search->count) {
		qsort(sorted, search->count, sizeof(*sorted), least_busy_first);
		search->median = sorted[(search->count - 1) / 2];
		search->mean_busy /= (double)search->count;
	}
	free(sorted);
}

/* Returns the largest difference that chance could give between two of this many ranks. */
static double chance_excess(const struct search *search, size_t process)
{
	double busy = search->loads[process].busy + search->median.busy;
	double samples = (double)search->job->processes[process].times.samples;
	double deviations = fmax(MIN_DEVIATIONS, sqrt(2 * log((double)search->count)) + 1.5);

	return deviations * sqrt((fmin(busy, 2 - busy) + 2 / samples) / samples);
}

static bool is_overloaded(const struct search *search, size_t process)
{
	const struct job *job = search->job;
	const struct load *load = &search->loads[process];
	double run = (double)job->processes[process].times.whole;
	double excess = load->busy - search->median.busy;

	if (!lateness_is_notable(job, excess * run, run) || excess < chance_excess(search, process))
		return false;
	/* A rank that merely lacks a CPU is reported as cpu-starved instead. */
	return load->running >= search->median.running * MIN_EXTRA_RUNNING;
}

static bool is_waited_for(const struct search *search, size_t process)
{
	const struct job *job = search->job;
	const struct blame *blame = &search->blames[process];
	double run = (double)job->processes[process].times.whole;
	double excess = search->loads[process].busy - search->median.busy;

	if ((double)blame->victim.ns < excess * run / 4)
		return false;
	return blame->waits >= MIN_WAITS ||
	       (blame->collective_ns > blame->ns / 2 &&
		cpu_is_mostly_used(job->processes[process].profile.main_cpu));
}

/* Gives ", mostly in MPI_Recv at solve.c:41 (solve)", or "". */
static struct phrase phrase_where_they_wait(const struct job *job, int straggler, int victim)
{
	size_t process = index_of(job, job_process_of(job, victim));
	struct site_ranking sites = { 0 };
	struct phrase phrase = { "" };

	MOMENT_EACH (moment, job, job->processes[process].profile.counted)
		if (moment.waited_for == straggler)
			site_ranking_add(&sites, moment.stack, moment.ns);
	if (sites.top)
		phrase_append(&phrase, ", mostly in %s", phrase_call_path(sites.top_stack).text);
	site_ranking_free(&sites);
	return phrase;
}

/* Returns the straggler's part of the victim's measured wait, in proportion to the samples. */
static uint64_t loss_of(const struct job *job, struct rank_time victim)
{
	size_t process = index_of(job, job_process_of(job, victim.rank));
	uint64_t sampled = 0;

	MOMENT_EACH (moment, job, job->processes[process].profile.counted)
		sampled += moment.waited_for != NO_RANK ? moment.ns : 0;
	return scaled(job->processes[process].times.late, victim.ns, sampled);
}

static void report(const struct search *search, struct suspects *suspects,
		   struct findings *findings)
{
	const struct job *job = search->job;
	const struct process *worst = suspects->worst.process;
	size_t process = index_of(job, worst);
	const struct blame *blame = &search->blames[process];
	double run = (double)job->processes[process].times.whole;
	double busy = search->loads[process].busy;
	const char *outside = job->shares->is_exact ? "MPI" : "communication";
	struct finding *finding = finding_add(
		findings, "straggler",
		"Rank %d on %s%s is behind the others: it spends %s outside %s where the median "
		"rank spends %s. Rank %d waits %s for it%s.",
		worst->rank, worst->host, phrase_others(suspects->count - 1, "rank").text,
		format_ns((uint64_t)(busy * run)).text, outside,
		format_ns((uint64_t)(search->median.busy * run)).text, blame->victim.rank,
		format_ns(loss_of(job, blame->victim)).text,
		phrase_where_they_wait(job, worst->rank, blame->victim.rank).text);

	finding_advise(finding,
		       "Balancing the work would save up to %s (%.0f%%): give it less, or look for "
		       "what slows its host.",
		       format_ns((uint64_t)(fmax(busy - search->mean_busy, 0) * run)).text,
		       100 * fmax(busy - search->mean_busy, 0));
	finding_take_suspects(finding, suspects);
}

/* If a rank's MPI calls were not timed, libfabric shows only a part of the job's waits. */
static bool has_unmeasured_mpi(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].profile.misses_mpi)
			return true;
	return false;
}

void find_straggler_in_samples(const struct job *job, struct findings *findings)
{
	struct search search = {
		.job = job,
		.loads = must_calloc(job->process_count, sizeof(struct load)),
		.blames = must_calloc(job->process_count, sizeof(struct blame)),
	};
	struct suspects suspects = { 0 };
	/* An unrecorded wait looks like computing, so the waiting rank would be blamed. */
	bool trusted = !waits_may_be_unseen(job);

	survey(&search);
	if (!search.count && !job->options.has_window && !has_unmeasured_mpi(job))
		find_straggler_without_samples(job, findings);
	for (size_t i = 0; i < job->process_count && trusted; i++)
		if (takes_part(job, i) && is_overloaded(&search, i) && is_waited_for(&search, i))
			suspects_add(&suspects, &job->processes[i],
				     (uint64_t)(search.loads[i].busy * 1e9));
	if (suspects.count)
		report(&search, &suspects, findings);
	free(search.loads);
	free(search.blames);
}
