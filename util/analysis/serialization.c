/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/serialization.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/clocks.h"
#include "util/analysis/intervals.h"
#include "util/analysis/shares.h"
#include "util/analysis/undriven.h"

/* The waits are sampled, and jitter causes some in every job, so they must be this share of the run. */
#define MIN_SHARE 0.15
/* Ranks that are waited for in less than this part of a stretch run it at once, but unevenly. */
#define MIN_PART_ALONE 0.5
/* A rank is named if it is waited for at least this fraction as long as the mean rank. */
#define MIN_PART_OF_MEAN 0.3

/* Returns how much of the rank's waiting the job's delays may explain. */
static double explained_wait(const struct job *job, const struct process *process)
{
	double ns = 0;

	for (size_t i = 0; i < job->delays->count; i++) {
		const struct delay *delay = &job->delays->list[i];

		if (delay->all_turns_ns || delay->processes[0] != process)
			ns += (double)delay->ns;
	}
	return ns;
}

/* Returns the least that any rank waits for a late one, less all that has another explanation. */
static double unexplained_wait(const struct job *job)
{
	double least = (double)elapsed(job->delays->computing_path_ns, job->delays->run_ns);
	uint64_t undriven = 0;

	for (size_t place = 0; place < job->intervals->count; place++) {
		const struct process *process = intervals_process(job, place);

		least = fmin(least, (double)process->times.late - explained_wait(job, process));
		undriven =
			max_u64(undriven, job->undriven->losses[index_of(job, process)].chain_ns);
	}
	return least - (double)undriven -
	       share_in(job->shares->total.cpu_wait, job->shares->process_count);
}

/* Returns a key for a rank and the slot of a process's moment, which all ranks number alike. */
static uint64_t slot_key(int rank, const struct process *process, const struct moment *moment)
{
	const struct thread *thread = process->profile.counted;

	return hash_u64((thread->first_slot + moment->next - 1) << thread->level) + (uint64_t)rank;
}

/* Counts the ranks that wait for each rank at each moment. Returns the call that most do so in. */
static const struct stack *count_waiters(const struct job *job, struct map *waiters)
{
	struct site_ranking sites = { 0 };

	for (size_t place = 0; place < job->intervals->count; place++) {
		const struct process *process = intervals_process(job, place);

		MOMENT_EACH (moment, job, process->profile.counted) {
			if (moment.waited_for == NO_RANK)
				continue;
			++*(size_t *)map_intern(waiters,
						slot_key(moment.waited_for, process, &moment),
						sizeof(size_t));
			site_ranking_add(&sites, moment.stack, moment.ns);
		}
	}
	site_ranking_free(&sites);
	return sites.top_stack;
}

/* This describes a rank's time outside MPI before one call. */
struct stretch {
	double ns;
	double waited_ns; /* The mean other rank waited for it so long. */
};

/* These describe the stretches that other ranks wait for. */
struct awaited {
	struct sample_difference samples;
	double ns;
	double alone_ns; /* This sums each stretch's waited_ns, times the part of it that that is. */
};

/*
 * Adds the samples of the rank's stretches that others wait for, and returns how long they wait. A
 * stretch that they wait for only in part also holds other code, so it gets less than its share.
 */
static double add_samples(const struct job *job, const struct process *process,
			  const struct map *waiters, struct awaited *awaited)
{
	const struct stretch *sum;
	double others = (double)(job->intervals->count - 1), waited_ns = 0;
	struct map stretches = { 0 };

	MOMENT_EACH (moment, job, process->profile.counted) {
		const size_t *count = map_get(waiters, slot_key(process->rank, process, &moment));
		double ns = count ? (double)moment.ns * (double)*count / others : 0;
		struct stretch *stretch;

		if (moment.use != USE_OUTSIDE || !moment.stack)
			continue;
		stretch = map_intern(&stretches, (uintptr_t)moment.stack, sizeof(*stretch));
		stretch->ns += (double)moment.ns;
		stretch->waited_ns += ns;
		waited_ns += ns;
	}
	COMPUTING_EACH (sample, &process->computing) {
		const struct stretch *stretch = map_get(&stretches, (uintptr_t)sample->before);

		if (stretch && stretch->waited_ns > 0)
			*PUSH(awaited->samples.samples, awaited->samples.count) =
				(struct signed_sample){
					sample, (double)process->computing.sample_ns *
							pow(stretch->waited_ns / stretch->ns, 2)
				};
	}
	for (size_t at = 0; (sum = map_next(&stretches, &at));)
		awaited->alone_ns += sum->waited_ns * sum->waited_ns / sum->ns;
	awaited->ns += waited_ns;
	map_free_values(&stretches);
	return waited_ns;
}

static struct explanation main_explanation(const struct job *job,
					   const struct sample_difference *samples)
{
	size_t count;
	struct explanation *all = sample_difference_explain(job, samples, &count), main = all[0];

	for (size_t i = 1; i < count; i++)
		main = all[i].share > main.share ? all[i] : main;
	free(all);
	return main;
}

bool serialization_find(const struct job *job, struct delay *delay)
{
	double ns = unexplained_wait(job), count = (double)job->intervals->count;
	struct awaited awaited = { 0 };
	struct map waiters = { 0 };

	if (!job->delays->are_known || !job->clocks->are_checked ||
	    ns <= MIN_SHARE * (double)job->delays->run_ns)
		return false;
	*delay = (struct delay){ .waits_in = count_waiters(job, &waiters),
				 .ns = (uint64_t)ns,
				 .balancing_ns = (uint64_t)ns,
				 .all_turns_ns = (uint64_t)ns,
				 .is_serialized = true };
	for (size_t place = 0; place < job->intervals->count; place++) {
		const struct process *process = intervals_process(job, place);

		if (add_samples(job, process, &waiters, &awaited) >= MIN_PART_OF_MEAN * ns / count)
			*PUSH(delay->processes, delay->count) = process;
	}
	delay->code = main_explanation(job, &awaited.samples);
	free(awaited.samples.samples);
	map_free_values(&waiters);
	if (delay->count > 1 && awaited.alone_ns >= MIN_PART_ALONE * awaited.ns)
		return true;
	free(delay->processes);
	return false;
}
