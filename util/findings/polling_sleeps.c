/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports a rank that sleeps after each empty poll, so that each message waits for it
 * to wake. That rank is called the sleeper here, and a rank that waits for it is its victim.
 */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/savings.h"
#include "util/findings/suspects.h"

#define MIN_SLEEPS 8
/* A message may need several polls: one makes progress on it, and a later one finds it. */
#define MAX_SLEEPS_PER_MESSAGE 4

struct sleeper {
	uint64_t asleep_ns; /* This is the total time asleep after empty polls, or 0. */
	uint64_t sleep_ns; /* This is the mean length of one sleep. */
	struct rank_time victim; /* This rank waited longest for the sleeper. */
};

static struct sleeper sleeper_of(const struct process *process)
{
	const struct thread *thread = process->profile.counted;
	uint64_t run = run_time_of(process), outside = elapsed(communication_time_of(process), run);
	const struct cpu_use *cpu = &thread->cpu;
	uint64_t blocked =
		scaled(run, elapsed(cpu->running_ns + cpu->waiting_ns, cpu->span_ns), cpu->span_ns);

	for (size_t i = 0; i < process->progress.pause_count; i++) {
		const struct record_pauses *pauses = &process->progress.pauses[i];
		uint64_t paused =
			scaled(outside, min_u64(pauses->after_empty_poll, pauses->samples),
			       pauses->samples);
		/* Waking takes CPU time and a wait for a CPU, which the sleep has caused as well. */
		bool sleeps = blocked + scaled(run, cpu->waiting_ns, cpu->span_ns) >= paused / 2 &&
			      blocked >= paused / 8;

		if (pauses->tid == (uint64_t)thread->tid && pauses->sleeps >= MIN_SLEEPS && sleeps)
			return (struct sleeper){ paused, paused / pauses->sleeps, { NO_RANK, 0 } };
	}
	return (struct sleeper){ 0 };
}

static void charge_waits(const struct job *job, const struct process *victim,
			 struct sleeper *sleepers)
{
	struct map waits = { 0 };
	struct rank_time *wait;
	uint64_t profiled = 0;

	MOMENT_EACH (moment, job, victim->profile.counted) {
		profiled += moment.ns;
		if (moment.waited_for == NO_RANK)
			continue;
		wait = map_intern(&waits, (uint64_t)moment.waited_for, sizeof(*wait));
		*wait = (struct rank_time){ moment.waited_for, wait->ns + moment.ns };
	}
	for (size_t at = 0; (wait = map_next(&waits, &at));) {
		const struct process *late = job_process_of(job, wait->rank);
		uint64_t ns = scaled(run_time_of(victim), wait->ns, profiled);

		if (late && ns > sleepers[index_of(job, late)].victim.ns)
			sleepers[index_of(job, late)].victim =
				(struct rank_time){ victim->rank, ns };
	}
	map_free_values(&waits);
}

/* Returns how often a poll found something. */
static uint64_t arrivals_of(const struct process *process)
{
	const struct thread *thread = process->profile.counted;
	uint64_t arrivals = thread->is_exact ? 0 : process->activity.receives;

	PATH_EACH (path, thread)
		if (path->calls.empty)
			arrivals += elapsed(path->calls.empty, path->calls.count);
	return arrivals;
}

/* Returns the call that most often ends the time outside communication, or NULL. */
static const struct stack *poll_of(const struct job *job, const struct process *process)
{
	const struct stack *poll = NULL;
	struct site_ranking sites = { 0 };

	MOMENT_EACH (moment, job, process->profile.counted) {
		if (moment.use != USE_OUTSIDE || !moment.stack)
			continue;
		site_ranking_add(&sites, moment.stack, moment.ns);
		poll = moment.stack->site == sites.top ? moment.stack : poll;
	}
	site_ranking_free(&sites);
	return poll;
}

/*
 * Estimates what not sleeping would save. A message that comes at a random time waits for half a
 * sleep. That bound is used if every rank sleeps between polls, since no rank is then seen to wait.
 */
static uint64_t saving_of(const struct sleeper *sleeper, uint64_t arrivals, uint64_t least_idle)
{
	uint64_t one_each = min_u64(scaled(sleeper->sleep_ns, arrivals, 1), sleeper->asleep_ns);
	uint64_t longest = min_u64(MAX_SLEEPS_PER_MESSAGE * one_each, sleeper->asleep_ns);

	return max_u64(min_u64(longest, sleeper->victim.ns), min_u64(one_each / 2, least_idle));
}

static void report(const struct job *job, const struct sleeper *sleeper, struct suspects *suspects,
		   struct findings *findings)
{
	const struct process *worst = suspects->worst.process;
	struct phrase where = { "" }, victim = { "" };
	const struct stack *poll = poll_of(job, worst);
	struct finding *finding;

	if (poll)
		phrase_append(&where, " with %s", phrase_call_path(poll).text);
	if (sleeper->victim.ns >= suspects->worst.measure)
		phrase_append(&victim, " Rank %d waits %s for it.", sleeper->victim.rank,
			      format_ns(sleeper->victim.ns).text);
	finding = finding_add(
		findings, "polling-gap",
		"%s sleeps for about %s between polls%s, and for %s in all, so messages "
		"wait until it wakes.%s",
		phrase_suspects(suspects).text, format_ns(sleeper->sleep_ns).text, where.text,
		format_ns(sleeper->asleep_ns).text, victim.text);
	finding_advise(finding, "Poll without sleeping, or block in %s. That would save %s.",
		       worst->profile.counted->is_exact ? "MPI_Wait or MPI_Probe" : "fi_cq_sread",
		       phrase_saving(worst, suspects->worst.measure).text);
	/* A rank that sleeps also looks like a straggler, so this must sort before "straggler". */
	finding->sorts_as = "no-progress";
	finding_take_suspects(finding, suspects);
}

void find_polling_sleeps(const struct job *job, struct findings *findings)
{
	struct sleeper *sleepers = must_calloc(job->process_count, sizeof(*sleepers));
	uint64_t least_idle = UINT64_MAX;
	struct suspects suspects = { 0 };
	bool has_sleeper = false;

	for (size_t i = 0; i < job->process_count; i++) {
		if (!has_run_time(job, &job->processes[i]))
			continue;
		sleepers[i] = sleeper_of(&job->processes[i]);
		has_sleeper |= saving_is_notable(&job->processes[i], sleepers[i].asleep_ns);
		least_idle = min_u64(least_idle, sleepers[i].asleep_ns +
							 communication_time_of(&job->processes[i]));
	}
	has_sleeper &= job->process_count > 1;
	for (size_t i = 0; i < job->process_count && has_sleeper; i++)
		if (has_run_time(job, &job->processes[i]))
			charge_waits(job, &job->processes[i], sleepers);
	for (size_t i = 0; i < job->process_count && has_sleeper; i++) {
		const struct process *process = &job->processes[i];
		uint64_t saving =
			sleepers[i].asleep_ns ?
				saving_of(&sleepers[i], arrivals_of(process), least_idle) :
				0;

		if (saving_is_notable(process, saving))
			suspects_add(&suspects, process, saving);
	}
	if (suspects.count)
		report(job, &sleepers[index_of(job, suspects.worst.process)], &suspects, findings);
	free(sleepers);
}
