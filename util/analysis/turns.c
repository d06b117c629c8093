/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/turns.h"

#include <math.h>
#include <stdlib.h>

/*
 * intervals.h defines a step and a team. A step's excess is how much longer its slowest rank spent
 * outside MPI than the typical rank.
 */

/*
 * Estimates the time outside MPI of a rank that is not late. This is exact if each rank takes one
 * of two times, however many take the longer one.
 */
static double typical_of(const struct step *step)
{
	double mean = step->outside_sum_ns / step->rank_count, above = step->outside_max_ns - mean;
	double variance = step->outside_squares / step->rank_count - mean * mean;

	return above > 0 ? fmin(fmax(mean - variance / above, 0), step->outside_second_ns) : mean;
}

static int by_place(const void *left, const void *right)
{
	return compare_u64(((const struct turn *)left)->place, ((const struct turn *)right)->place);
}

static void add_turn(void *into, const void *from)
{
	((struct turn *)into)->ns += ((const struct turn *)from)->ns;
}

/*
 * Returns the second largest excess of any step. The largest may be a rare event, so its part above
 * this limit is not scaled up to the visits that were not sampled.
 */
static double outlier_limit(const struct team *team)
{
	double largest = 0, second = 0;

	STEP_EACH (step, team) {
		double ns = step->outside_max_ns - typical_of(step);

		second = fmax(second, fmin(ns, largest));
		largest = fmax(largest, ns);
	}
	return second;
}

/* This is the time halfway between a step's typical and slowest ranks, with the step's excess. */
struct midpoint {
	double ns;
	double weight;
};

static int shortest_first(const void *left, const void *right)
{
	const struct midpoint *a = left, *b = right;

	return (a->ns > b->ns) - (a->ns < b->ns);
}

/* A few long pauses would lift a mean above all the visits that are late in the usual way. */
static double weighted_median(struct midpoint *midpoints, size_t count, double total_weight)
{
	size_t i = 0;

	qsort(midpoints, count, sizeof(*midpoints), shortest_first);
	for (double sum = midpoints->weight; i + 1 < count && sum < total_weight / 2;)
		sum += midpoints[++i].weight;
	return midpoints[i].ns;
}

bool turns_find(struct turns *turns, const struct team *team)
{
	double weight = team_step_weight(team), limit = outlier_limit(team);
	struct midpoint midpoints[VISIT_SAMPLES] = { 0 };

	*turns = (struct turns){ 0 };
	if (weight <= 0)
		return false;
	STEP_EACH (step, team) {
		double typical = typical_of(step), ns = step->outside_max_ns - typical;
		double own_weight = ns > limit ? 1 + (weight - 1) * limit / ns : weight;

		midpoints[turns->count] = (struct midpoint){ typical + ns / 2, own_weight * ns };
		turns->slowest[turns->count++] = (struct turn){
			step->slowest, own_weight * (step->outside_max_ns - step->outside_second_ns)
		};
		turns->ns += own_weight * ns;
		turns->above_mean_ns += own_weight * (step->outside_max_ns -
						      step->outside_sum_ns / step->rank_count);
	}
	turns->beyond_totals_ns =
		turns->above_mean_ns -
		(team->outside_max_ns - team->outside_sum_ns / (double)team->rank_count);
	turns->late_visit_ns = weighted_median(midpoints, turns->count, turns->ns);
	turns->count =
		coalesce(turns->slowest, turns->count, sizeof(struct turn), by_place, add_turn);
	return true;
}

double turns_unhidden_part(const struct team *team, size_t place, double ns)
{
	double weight = team_step_weight(team), excess = 0, unhidden = 0;

	STEP_EACH (step, team) {
		if (step->slowest != place)
			continue;
		excess += step->outside_max_ns - typical_of(step);
		unhidden += step->outside_max_ns - step->outside_second_ns;
	}
	/*
	 * The steps may have missed an excess that is rare. They overstate it if some ranks are early,
	 * since those lower the typical time of a step.
	 */
	return excess * weight > ns / 2 ? unhidden / fmin(excess, ns / weight) : 1;
}
