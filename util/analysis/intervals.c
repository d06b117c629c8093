/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/intervals.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/shares.h"

#define MIN_SHARE 0.001
/* The ranks of a job that has not finished were not all read at the same step. */
#define MAX_LAG 0.05

static void add_steps(struct interval *interval, const struct record_mpi_visits *block,
		      uint32_t place)
{
	if (!interval->steps) {
		interval->steps = must_calloc(VISIT_SAMPLES, sizeof(*interval->steps));
		interval->level = block->level;
	}
	for (size_t i = 0; i < VISIT_SAMPLES && block->level == interval->level; i++) {
		struct record_mpi_visit visit = block->visits[i];
		struct step *step = &interval->steps[i];

		if (visit.outside_ns + visit.inside_ns <= 0)
			continue;
		if (!step->rank_count++ || visit.inside_ns < step->inside_min_ns)
			step->inside_min_ns = visit.inside_ns;
		if (visit.outside_ns >= step->outside_max_ns) {
			step->outside_max_ns = visit.outside_ns;
			step->slowest = place;
		}
		step->outside_sum_ns += visit.outside_ns;
	}
}

static void add_site(struct interval *interval, const struct record_mpi_site *site,
		     struct interval_time time, uint64_t run)
{
	uint64_t visits = elapsed(site->empty, site->count);

	interval->fewest_visits =
		interval->rank_count++ ? min_u64(interval->fewest_visits, visits) : visits;
	interval->most_visits = max_u64(interval->most_visits, visits);
	interval->inside_sum_ns += time.inside_ns;
	if (time.outside_ns + time.inside_ns >= MIN_SHARE * (double)run)
		*PUSH(interval->times, interval->time_count) = time;
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	const struct process *process = &job->processes[index];
	uint64_t run = elapsed(process->profile.from, process->profile.to);
	struct intervals *intervals = job->intervals;
	struct map visits = { 0 };
	size_t place = intervals->count, count = place;
	struct interval_time *total;

	if (!process->computing.thread || !run || process_is_helper(job, index) ||
	    job->options.has_window)
		return;
	*PUSH(intervals->processes, count) = index;
	total = PUSH(intervals->totals, intervals->count);
	total->place = (uint32_t)place;
	RECORD_EACH (record_mpi_visits, block, record->header, BLOCK_MPI_VISITS)
		must_put(&visits, block->site, block);
	RECORD_EACH (record_mpi_site, site, record->header, BLOCK_MPI_SITE) {
		const struct stack *end = site_stack_of(process, site->id);
		struct interval_time time = { total->place, site->id,
					      (float)min_u64(site->interval_outside_ns, run),
					      (float)min_u64(site->interval_inside_ns, run) };
		struct interval *interval;

		if (site->thread != process->computing.thread || !end ||
		    mpi_calls[site->call].kind == MPI_KIND_INIT ||
		    time.outside_ns + time.inside_ns <= 0)
			continue;
		total->outside_ns += time.outside_ns;
		total->inside_ns += time.inside_ns;
		interval = map_intern(&intervals->by_end, (uintptr_t)end, sizeof(*interval));
		interval->end = end;
		add_site(interval, site, time, run);
		if (map_get(&visits, site->id))
			add_steps(interval, map_get(&visits, site->id), total->place);
	}
	map_free(&visits);
}

static void finish(struct job *job)
{
	for (size_t i = 0; i < job->intervals->count; i++)
		job->intervals->is_unfinished |=
			job->processes[job->intervals->processes[i]].state != PROCESS_EXITED;
	phases_add(job->intervals);
}

const struct interval *common_interval_at(const struct intervals *intervals, size_t place,
					  const struct stack *end)
{
	const struct interval *interval = map_get(&intervals->by_end, (uintptr_t)end);

	return interval && interval_is_common(intervals, interval) ?
		       interval :
		       map_get(&intervals->phases, phase_key(place, end));
}

double interval_step_weight(const struct job *job, const struct interval *interval)
{
	double lag =
		share_in(interval->most_visits - interval->fewest_visits, interval->most_visits);
	size_t count = 0;

	if (lag > (job->intervals->is_unfinished ? MAX_LAG : 0))
		return 0;
	STEP_EACH(step, job, interval)
	count++;
	return share_in(interval->fewest_visits, count);
}

double interval_shortest_stays(const struct job *job, const struct interval *interval)
{
	double ns = 0;

	STEP_EACH(step, job, interval)
	ns += step->inside_min_ns;
	ns *= interval_step_weight(job, interval);
	for (size_t i = 0; i < interval->time_count; i++)
		ns = fmin(ns, interval->times[i].inside_ns);
	return ns;
}

static void free_intervals(struct job *job)
{
	struct interval *interval;

	for (size_t at = 0; (interval = map_next(&job->intervals->by_end, &at));) {
		free(interval->times);
		free(interval->steps);
	}
	map_free_values(&job->intervals->by_end);
	map_free(&job->intervals->phases);
	free(job->intervals->processes);
	free(job->intervals->totals);
}

const struct part intervals_part = {
	.size = sizeof(struct intervals),
	.merge = merge,
	.finish = finish,
	.free = free_intervals,
};
