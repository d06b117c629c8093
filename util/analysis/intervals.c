/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/intervals.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/shares.h"

/* intervals.h defines an interval, a visit, a step and a team. */

#define MIN_SHARE 0.001
/* The ranks of a job that has not finished were not all read at the same step. */
#define MAX_LAG 0.05

/* In a task farm, no two ranks may pass an interval equally often. */
#define MAX_TEAMS 16

static void add_steps(struct team *team, const struct record_mpi_visits *block, uint32_t place)
{
	if (!team->steps) {
		team->steps = must_calloc(VISIT_SAMPLES, sizeof(*team->steps));
		team->level = block->level;
	}
	for (size_t i = 0; i < VISIT_SAMPLES && block->level == team->level; i++) {
		double outside = block->visits[i].outside_ns, inside = block->visits[i].inside_ns;
		struct step *step = &team->steps[i];

		if (outside + inside <= 0)
			continue;
		if (!step->rank_count++ || inside < step->inside_min_ns)
			step->inside_min_ns = inside;
		if (outside >= step->outside_max_ns) {
			step->outside_second_ns = step->outside_max_ns;
			step->outside_max_ns = outside;
			step->slowest = place;
		} else if (outside > step->outside_second_ns) {
			step->outside_second_ns = outside;
		}
		step->outside_sum_ns += outside;
		step->outside_squares += outside * outside;
	}
}

/* Returns NULL if the interval has too many teams. */
static struct team *team_of(struct interval *interval, uint64_t visits, bool has_finished)
{
	double lag = has_finished ? 0 : MAX_LAG * (double)visits;

	for (size_t i = 0; i < interval->team_count; i++)
		if (fabs((double)interval->teams[i].visits - (double)visits) <= lag)
			return &interval->teams[i];
	if (interval->team_count == MAX_TEAMS)
		return NULL;
	*PUSH(interval->teams, interval->team_count) =
		(struct team){ .visits = visits, .inside_min_ns = INFINITY };
	return &interval->teams[interval->team_count - 1];
}

static void add_site(struct interval *interval, const struct process *process, uint64_t visits,
		     struct interval_time time, const struct record_mpi_visits *samples)
{
	struct team *team = team_of(interval, visits, process->state == PROCESS_EXITED);

	interval->rank_count++;
	interval->most_visits = max_u64(interval->most_visits, visits);
	interval->inside_sum_ns += time.inside_ns;
	if (time.outside_ns + time.inside_ns >=
	    MIN_SHARE * (double)elapsed(process->profile.from, process->profile.to))
		*PUSH(interval->times, interval->time_count) = time;
	if (!team)
		return;
	team->rank_count++;
	team->outside_sum_ns += time.outside_ns;
	team->outside_max_ns = fmax(team->outside_max_ns, time.outside_ns);
	team->inside_sum_ns += time.inside_ns;
	team->inside_min_ns = fmin(team->inside_min_ns, time.inside_ns);
	if (samples)
		add_steps(team, samples, time.place);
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
		/* Only a damaged record has two sites with one call path. */
		if (interval->end && interval->latest_place == place)
			continue;
		interval->end = end;
		interval->latest_place = place;
		interval->comm_size = site->comm_size;
		add_site(interval, process, elapsed(site->empty, site->count), time,
			 map_get(&visits, site->id));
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

bool interval_is_symmetric(const struct interval *interval)
{
	enum mpi_call call = interval->end ? interval->end->mpi_call : CALL_NONE;

	return mpi_calls[call].kind == MPI_KIND_COLLECTIVE || call == CALL_Sendrecv ||
	       call == CALL_Sendrecv_replace;
}

double team_step_weight(const struct team *team)
{
	size_t count = 0;

	STEP_EACH (step, team)
		count++;
	return team->rank_count > 1 ? share_in(team->visits, count) : 0;
}

double team_shortest_stays(const struct team *team)
{
	double ns = 0;

	STEP_EACH (step, team)
		ns += step->inside_min_ns;
	return fmin(ns * team_step_weight(team), team->inside_min_ns);
}

static void free_intervals(struct job *job)
{
	struct interval *interval;

	for (size_t at = 0; (interval = map_next(&job->intervals->by_end, &at));) {
		free(interval->times);
		TEAM_EACH (team, interval)
			free(team->steps);
		free(interval->teams);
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
