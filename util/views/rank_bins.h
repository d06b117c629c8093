/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_RANK_BINS_H
#define UTIL_VIEWS_RANK_BINS_H

/* An axis of ranks, on which neighbours share a bin once there are many. */

#include "util/findings/phrases.h"
#include "util/views/plot.h"

#define MOST_RANK_BINS 64

struct rank_bins {
	int highest;
	int width;
	struct axis axis;
};

struct rank_bins bin_ranks(const struct job *job, const char *title);
struct phrase phrase_bin(const struct rank_bins *bins, int bin); /* "ranks 16-31" */

#endif
