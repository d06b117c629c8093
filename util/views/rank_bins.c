/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/rank_bins.h"

struct rank_bins bin_ranks(const struct job *job, const char *title)
{
	int highest = job->processes[job->process_count - 1].rank;

	return (struct rank_bins){ highest,
				   highest / MOST_RANK_BINS + 1,
				   { title, -0.5, highest + 0.5, .label = words_of_count } };
}

struct phrase phrase_bin(const struct rank_bins *bins, int bin)
{
	int first = bin * bins->width;
	struct rank_list list = { 0 };

	rank_list_add_range(
		&list, first,
		first + (int)min_u64((uint64_t)bins->width - 1, (uint64_t)(bins->highest - first)));
	return rank_list_text(&list);
}
