/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/excess_samples.h"

#include <math.h>
#include <stdlib.h>

/*
 * imbalance.h defines an excess, turns.h turns, and intervals.h an interval, a visit and a place.
 * The samples of the late side are compared with those of the reference side, which is not late.
 */

/* A rank with fewer samples in its excess is not told apart from the other late ranks. */
#define MIN_SAMPLES_ALONE 20
/* For turns, a function is named only if the sides differ by at most this many times the excess. */
#define MAX_MISMATCH 1.6

enum side { SIDE_REFERENCE, SIDE_LATE, SIDE_NEITHER };

struct comparison {
	const struct job *job;
	const struct excess *excess;
	enum side *sides; /* This gives each rank's side, by place. */
	size_t late_count;
	double late_ns; /* This is the late side's mean excess. */
};

static bool is_in_excess(const struct comparison *comparison, size_t place,
			 const struct computing_sample *sample)
{
	const struct interval *interval = comparison->excess->interval;

	return sample->interval && (comparison->excess->is_displaced ||
				    (interval && interval->end == sample->interval) ||
				    common_interval_at(comparison->job->intervals, place,
						       sample->interval) == interval);
}

static enum side side_of(const struct comparison *comparison, size_t place,
			 const struct computing_sample *sample)
{
	const struct excess *excess = comparison->excess;

	if (!is_in_excess(comparison, place, sample))
		return SIDE_NEITHER;
	if (!excess->all_turns_ns)
		return comparison->sides[place];
	if (sample->interval_outside_ns <= excess->late_visit_ns)
		return SIDE_REFERENCE;
	return comparison->sides[place] == SIDE_LATE ? SIDE_LATE : SIDE_NEITHER;
}

/* Sets the factor for each side's samples, given the time and the visits that those add up to. */
static void scale_sides(const struct comparison *comparison, const double ns[2],
			const double visits[2], double scales[2])
{
	const struct excess *excess = comparison->excess;
	double late = excess->typical_ns + comparison->late_ns, reference = excess->typical_ns;

	if (excess->all_turns_ns) {
		late = ns[SIDE_LATE];
		reference =
			ns[SIDE_REFERENCE] * visits[SIDE_LATE] / fmax(visits[SIDE_REFERENCE], 1);
	} else if (excess->is_displaced) {
		late = ns[SIDE_LATE] / (double)comparison->late_count;
		reference = ns[SIDE_REFERENCE] /
			    (double)(comparison->job->intervals->count - excess->count);
	}
	scales[SIDE_LATE] = late / fmax(ns[SIDE_LATE], 1);
	scales[SIDE_REFERENCE] = -reference / fmax(ns[SIDE_REFERENCE], 1);
}

/* Fills difference with both sides' scaled samples, and returns the late side's net time. */
static double subtract(const struct comparison *comparison, struct sample_difference *difference)
{
	double ns[2] = { 0 }, visits[2] = { 0 }, scales[2], sum = 0;

	for (size_t place = 0; place < comparison->job->intervals->count; place++) {
		const struct computing *computing =
			&intervals_process(comparison->job, place)->computing;
		double sample_ns = (double)computing->sample_ns;

		COMPUTING_EACH (sample, computing) {
			enum side side = side_of(comparison, place, sample);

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

/* Explains the group's difference from the ranks that are not late. Returns the comparison. */
static struct comparison explain(const struct job *job, const struct excess *excess,
				 struct late_group *group, struct sample_difference *difference)
{
	struct comparison comparison = { job, excess,
					 must_calloc(job->intervals->count, sizeof(enum side)),
					 group->count, 0 };
	double sum;

	for (size_t i = 0; i < excess->count; i++)
		comparison.sides[excess->ranks[i].place] = SIDE_NEITHER;
	for (size_t i = 0; i < group->count; i++) {
		comparison.sides[group->ranks[i].place] = SIDE_LATE;
		comparison.late_ns += group->ranks[i].ns / (double)group->count;
	}
	sum = subtract(&comparison, difference);
	group->explanations = sample_difference_explain(job, difference, &group->explanation_count);
	/* Visits that are long on all ranks would be taken for late ones. */
	if (excess->all_turns_ns && group->count == 1 && sum > MAX_MISMATCH * group->ranks->ns)
		for (size_t i = 0; i < group->explanation_count; i++)
			group->explanations[i].frame = NULL;
	return comparison;
}

/* Returns whether a third or more of the rank's excess has this explanation. */
static bool shares_explanation(const struct comparison *comparison, struct late_rank rank,
			       const struct explanation *explanation, double reference_ns)
{
	const struct computing *computing =
		&intervals_process(comparison->job, rank.place)->computing;
	double covered = 0;

	COMPUTING_EACH (sample, computing)
		covered += is_in_excess(comparison, rank.place, sample) &&
			   explanation_covers(explanation, sample);
	return covered * (double)computing->sample_ns - reference_ns >=
	       explanation->share * rank.ns / 3;
}

/*
 * Extends a group of one rank by the later ranks that share its main explanation. They move up to
 * follow it in excess->ranks, and the rest keep their order.
 */
static void add_like_ranks(const struct job *job, struct excess *excess, struct late_group *group)
{
	struct late_rank *unlike = must_calloc(excess->count, sizeof(*unlike));
	struct sample_difference difference = { 0 };
	struct comparison comparison = explain(job, excess, group, &difference);
	const struct explanation *main = group->explanations;
	size_t first = (size_t)(group->ranks - excess->ranks), unlike_count = 0;
	double reference_ns = 0;

	for (size_t i = 1; i < group->explanation_count; i++)
		main = group->explanations[i].share > main->share ? &group->explanations[i] : main;
	for (size_t i = 0; i < difference.count; i++)
		if (difference.samples[i].ns < 0 &&
		    explanation_covers(main, difference.samples[i].sample))
			reference_ns -= difference.samples[i].ns;
	for (size_t i = first + 1; i < excess->count; i++) {
		if (shares_explanation(&comparison, excess->ranks[i], main, reference_ns))
			excess->ranks[first + group->count++] = excess->ranks[i];
		else
			unlike[unlike_count++] = excess->ranks[i];
	}
	memcpy(excess->ranks + first + group->count, unlike, unlike_count * sizeof(*unlike));
	free(group->explanations);
	free(comparison.sides);
	free(difference.samples);
	free(unlike);
}

struct late_group late_group_at(const struct job *job, struct excess *excess, size_t first)
{
	struct late_group group = { .ranks = excess->ranks + first,
				    .count = excess->count - first };
	uint64_t sample_ns = intervals_process(job, group.ranks->place)->computing.sample_ns;
	struct sample_difference difference = { 0 };

	if (excess->interval && interval_is_file_access(excess->interval)) {
		*PUSH(group.explanations, group.explanation_count) =
			(struct explanation){ .state = CPU_BLOCKED,
					      .is_repeated = excess->interval->most_visits > 2,
					      .share = 1 };
		return group;
	}
	if (group.count > 1 && !excess->all_turns_ns && sample_ns &&
	    group.ranks->ns >= MIN_SAMPLES_ALONE * (double)sample_ns) {
		group.count = 1;
		add_like_ranks(job, excess, &group);
	}
	free(explain(job, excess, &group, &difference).sides);
	free(difference.samples);
	return group;
}
