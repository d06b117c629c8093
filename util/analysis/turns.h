/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_TURNS_H
#define UTIL_ANALYSIS_TURNS_H

/*
 * Ranks take turns if a different one is late from step to step, which their totals hide. This
 * finds turns in a team's sampled steps. intervals.h defines a team, a step and a visit.
 */

#include "util/analysis/intervals.h"

struct turns {
	double ns; /* In all, the steps' slowest ranks took this much longer than the typical one. */
	double above_mean_ns; /* They took this much longer than the mean rank. */
	/* They took this much longer than the rank with the largest total. */
	double beyond_totals_ns;
	double late_visit_ns; /* A visit that takes longer than this is a late one. */
	struct turn {
		uint32_t place;
		double ns; /* The rank's steps would be this much shorter if it alone were not late. */
	} slowest[VISIT_SAMPLES];
	size_t count;
};

/* Returns false if the team has no steps to compare. */
bool turns_find(struct turns *turns, const struct team *team);

/*
 * A rank took ns longer in all than the typical rank. Returns the fraction of that by which it also
 * trailed the second slowest rank of each step.
 */
double turns_unhidden_part(const struct team *team, size_t place, double ns);

#endif
