/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/delays.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/imbalance.h"

/* Each excess takes a pass over the job's samples, so only the largest are explained. */
#define MAX_EXCESSES 48
#define MIN_SHARE 0.01
/* Samples explain an excess only if they differ by less than this many times its cost. */
#define MAX_MISMATCH 1.6

enum side { SIDE_NEITHER, SIDE_LATE, SIDE_REFERENCE, SIDE_COUNT };

struct comparison {
	const struct job *job;
	const struct excess *excess;
	bool is_of_whole_run;
	bool *is_late; /* There is a flag for each place. */
};

static const struct process *process_at(const struct job *job, size_t place)
{
	return &job->processes[job->intervals->processes[place]];
}

static enum side side_of(const struct comparison *comparison, size_t place,
			 const struct computing_sample *sample)
{
	const struct excess *excess = comparison->excess;

	if (!sample->interval || (!comparison->is_of_whole_run &&
				  common_interval_at(comparison->job->intervals, place,
						     sample->interval) != excess->interval))
		return SIDE_NEITHER;
	if (!excess->all_turns_ns)
		return comparison->is_late[place] ? SIDE_LATE : SIDE_REFERENCE;
	if (sample->interval_outside_ns <= excess->late_visit_ns)
		return SIDE_REFERENCE;
	return comparison->is_late[place] ? SIDE_LATE : SIDE_NEITHER;
}

/* Sets what each side's samples are multiplied by. They come with their totals and their visits. */
static void scale_sides(const struct comparison *comparison, const double ns[SIDE_COUNT],
			const double visits[SIDE_COUNT], double scales[SIDE_COUNT])
{
	const struct excess *excess = comparison->excess;
	double late = excess->outside_ns, reference = excess->typical_ns;

	if (excess->all_turns_ns) {
		late = ns[SIDE_LATE];
		reference =
			ns[SIDE_REFERENCE] * visits[SIDE_LATE] / fmax(visits[SIDE_REFERENCE], 1);
	} else if (comparison->is_of_whole_run) {
		late = ns[SIDE_LATE] / (double)excess->count;
		reference = ns[SIDE_REFERENCE] /
			    (double)(comparison->job->intervals->count - excess->count);
	}
	scales[SIDE_LATE] = late / fmax(ns[SIDE_LATE], 1);
	scales[SIDE_REFERENCE] = -reference / fmax(ns[SIDE_REFERENCE], 1);
}

/* Returns the sum of the difference. */
static double subtract(const struct comparison *comparison, struct sample_difference *difference)
{
	double ns[SIDE_COUNT] = { 0 }, visits[SIDE_COUNT] = { 0 }, scales[SIDE_COUNT], sum = 0;

	for (size_t place = 0; place < comparison->job->intervals->count; place++) {
		const struct computing *computing = &process_at(comparison->job, place)->computing;

		COMPUTING_EACH(sample, computing)
		{
			enum side side = side_of(comparison, place, sample);
			double sample_ns = (double)computing->sample_ns;

			if (side == SIDE_NEITHER)
				continue;
			ns[side] += sample_ns;
			visits[side] += sample_ns / fmax(sample->interval_outside_ns, 1);
			*PUSH(difference->samples, difference->count) =
				(struct signed_sample){ sample, side == SIDE_LATE ? sample_ns :
										    -sample_ns };
		}
	}
	scale_sides(comparison, ns, visits, scales);
	for (size_t i = 0; i < difference->count; i++) {
		double *term = &difference->samples[i].ns;

		*term = fabs(*term) * scales[*term > 0 ? SIDE_LATE : SIDE_REFERENCE];
		sum += *term;
	}
	return sum;
}

static uint64_t place_of(const void *time)
{
	return ((const struct interval_time *)time)->place;
}

/* Returns how much longer the others wait here than the late rank does, on average. */
static double extra_waiting(const struct job *job, const struct interval *interval,
			    const struct excess *excess)
{
	size_t at = LOWER_BOUND(interval->times, interval->time_count, place_of, excess->places[0]);
	double own = 0;

	if (!excess->all_turns_ns && at < interval->time_count &&
	    interval->times[at].place == excess->places[0])
		own = interval->times[at].inside_ns;
	return (interval->inside_sum_ns - own) / (double)(job->intervals->count - 1) - own;
}

static const struct stack *where_others_wait(const struct job *job, const struct excess *excess)
{
	const struct interval *interval = excess->interval;
	const struct stack *most = NULL;
	double longest = excess->ns / 4;

	if (interval && interval->end &&
	    (extra_waiting(job, interval, excess) >= longest ||
	     mpi_calls[interval->end->mpi_call].kind == MPI_KIND_FINALIZE))
		return interval->end;
	for (size_t at = 0; (interval = map_next(&job->intervals->by_end, &at));) {
		if (interval->end && extra_waiting(job, interval, excess) > longest) {
			longest = extra_waiting(job, interval, excess);
			most = interval->end;
		}
	}
	return most;
}

static const struct site *site_of(const struct stack *stack)
{
	return stack ? stack->site : NULL;
}

static bool have_one_cause(const struct delay *a, const struct delay *b)
{
	bool shares_rank = false;

	for (size_t i = 0; i < a->count; i++)
		shares_rank |= a->processes[i] == b->processes[0];
	if (!shares_rank || a->code.state != b->code.state || (a->count == 1) != (b->count == 1) ||
	    function_key(a->code.frame) != function_key(b->code.frame))
		return false;
	return a->code.frame || a->code.state == CPU_DENIED ||
	       (site_of(a->code.after) == site_of(b->code.after) &&
		site_of(a->code.before) == site_of(b->code.before));
}

/* One function may be reached in several intervals. The first, which is the longest, describes it. */
static void add_delay(struct delays *delays, struct delay delay)
{
	for (struct delay *known = delays->list; known && known < delays->list + delays->count;
	     known++) {
		if (!have_one_cause(known, &delay))
			continue;
		known->ns += delay.ns;
		free(delay.processes);
		return;
	}
	*PUSH(delays->list, delays->count) = delay;
}

static void explain(struct job *job, const struct excess *excess)
{
	/* An excess that costs far less than its length is mostly work that others do elsewhere. */
	struct comparison comparison = { job, excess,
					 !excess->all_turns_ns &&
						 excess->outside_ns - excess->typical_ns >
							 MAX_MISMATCH * excess->ns,
					 must_calloc(job->intervals->count, sizeof(bool)) };
	const struct stack *waits_in = where_others_wait(job, excess);
	struct sample_difference difference = { 0 };
	struct explanation *explanations;
	bool names_functions;
	size_t count;

	for (size_t i = 0; i < excess->count; i++)
		comparison.is_late[excess->places[i]] = true;
	/* Long visits that all ranks share would be taken for late ones. */
	names_functions = subtract(&comparison, &difference) < MAX_MISMATCH * excess->ns ||
			  !excess->all_turns_ns;
	explanations = sample_difference_explain(job, &difference, &count);
	for (size_t i = 0; i < count; i++) {
		struct delay delay = {
			.processes = must_calloc(excess->count, sizeof(struct process *)),
			.count = excess->count,
			.code = explanations[i],
			.waits_in = waits_in,
			.ns = (uint64_t)(excess->ns * explanations[i].share),
			.all_turns_ns = (uint64_t)excess->all_turns_ns,
		};

		for (size_t j = 0; j < excess->count; j++)
			delay.processes[j] = process_at(job, excess->places[j]);
		if (!names_functions)
			delay.code.frame = NULL;
		if (!delay.code.before && excess->interval)
			delay.code.before = excess->interval->end;
		add_delay(job->delays, delay);
	}
	free(explanations);
	free(difference.samples);
	free(comparison.is_late);
}

static int largest_excess_first(const void *left, const void *right)
{
	const struct excess *a = left, *b = right;

	return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) :
				compare_u64(a->places[0], b->places[0]);
}

static int longest_first(const void *left, const void *right)
{
	const struct delay *a = left, *b = right;

	return a->ns != b->ns ? compare_u64(b->ns, a->ns) :
				a->processes[0]->rank - b->processes[0]->rank;
}

static void finish(struct job *job)
{
	struct imbalance imbalance = imbalance_find(job);
	struct delays *delays = job->delays;
	double path_ns = imbalance.typical_ns;

	delays->are_known = imbalance.typical_ns > 0;
	delays->run_ns = (uint64_t)imbalance.run_ns;
	if (imbalance.count)
		qsort(imbalance.excesses, imbalance.count, sizeof(struct excess),
		      largest_excess_first);
	for (size_t i = 0; i < imbalance.count; i++) {
		path_ns += imbalance.excesses[i].ns;
		if (i < MAX_EXCESSES && imbalance.excesses[i].ns > 0)
			explain(job, &imbalance.excesses[i]);
	}
	delays->computing_path_ns = (uint64_t)path_ns;
	if (delays->count)
		qsort(delays->list, delays->count, sizeof(struct delay), longest_first);
	while (delays->count &&
	       (double)delays->list[delays->count - 1].ns < MIN_SHARE * imbalance.run_ns)
		free(delays->list[--delays->count].processes);
	imbalance_free(&imbalance);
}

const struct frame *delay_frame(const struct delay *delay)
{
	const struct stack *call = delay->code.after;

	if (delay->code.frame)
		return delay->code.frame;
	if (!call || !call->frame_count || mpi_calls[call->mpi_call].kind == MPI_KIND_INIT)
		call = delay->code.before;
	return call && call->frame_count ? &call->site->frame : NULL;
}

uint64_t delay_balancing_gain(const struct job *job, const struct delay *delay)
{
	size_t ranks = job->intervals->count;

	return scaled(delay->ns, ranks - (delay->all_turns_ns ? 1 : delay->count), ranks);
}

static void free_delays(struct job *job)
{
	for (size_t i = 0; i < job->delays->count; i++)
		free(job->delays->list[i].processes);
	free(job->delays->list);
}

const struct part delays_part = {
	.size = sizeof(struct delays),
	.finish = finish,
	.free = free_delays,
};
