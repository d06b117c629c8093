/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_RANK_BINS_H
#define UTIL_VIEWS_RANK_BINS_H

/* This is an axis of ranks, on which neighbours share a bin once there are many. */

#include "util/findings/phrases.h"
#include "util/views/plot.h"

#define MAX_RANK_BINS 64

struct rank_bins {
	int highest;
	int width;
	struct axis axis;
};

/* These ranks of a bin communicate least and most. Both are NULL in a bin without a profile. */
struct bin_extremes {
	const struct process *least;
	const struct process *most;
};

struct rank_bins bin_ranks(const struct job *job, const char *title);
/* Gives text such as "ranks 16-31". */
struct phrase phrase_bin(const struct rank_bins *bins, int bin);
void find_extremes(const struct job *job, const struct rank_bins *bins,
		   struct bin_extremes extremes[MAX_RANK_BINS]);
/*
 * A mean would hide one straggler among many, so this finds the rank of each bin whose time outside
 * communication is furthest from the job's. A bin without a profile gets NULL.
 */
void choose_least_typical(const struct job *job, const struct rank_bins *bins,
			  const struct process *chosen[MAX_RANK_BINS]);

#endif
