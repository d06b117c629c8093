/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/rank_bins.h"

#include <math.h>

#include "util/analysis/shares.h"

struct rank_bins bin_ranks(const struct job *job, const char *title)
{
	int highest = job->processes[job->process_count - 1].rank;

	return (struct rank_bins){ highest,
				   highest / MAX_RANK_BINS + 1,
				   { title, -0.5, highest + 0.5, .label = format_count } };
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

static double distance_from_mean(const struct job *job, const struct process *process)
{
	const struct times *total = &job->shares->total, *times = &process->times;

	return fabs(share_in(times->ns[USE_OUTSIDE], times->whole) -
		    share_in(total->ns[USE_OUTSIDE], total->whole));
}

void choose_least_typical(const struct job *job, const struct rank_bins *bins,
			  const struct process *chosen[MAX_RANK_BINS])
{
	for (int bin = 0; bin < MAX_RANK_BINS; bin++)
		chosen[bin] = NULL;
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];
		const struct process **holder = &chosen[process->rank / bins->width];

		if (process->times.whole && job_shows(job, process) &&
		    (!*holder ||
		     distance_from_mean(job, process) > distance_from_mean(job, *holder)))
			*holder = process;
	}
}
