/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/rank_bins.h"

#include <math.h>

#include "util/views/tables.h"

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

void find_extremes(const struct job *job, const struct rank_bins *bins,
		   struct bin_extremes extremes[MAX_RANK_BINS])
{
	for (int bin = 0; bin < MAX_RANK_BINS; bin++)
		extremes[bin] = (struct bin_extremes){ 0 };
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];
		struct bin_extremes *bin = &extremes[process->rank / bins->width];
		double share = communicating_share(&process->times);

		if (!process->times.whole || !job_shows(job, process))
			continue;
		if (!bin->least || share < communicating_share(&bin->least->times))
			bin->least = process;
		if (!bin->most || share > communicating_share(&bin->most->times))
			bin->most = process;
	}
}

static double distance_from_mean(const struct job *job, const struct process *process)
{
	return fabs(communicating_share(&process->times) -
		    communicating_share(&job->shares->total));
}

void choose_least_typical(const struct job *job, const struct rank_bins *bins,
			  const struct process *chosen[MAX_RANK_BINS])
{
	struct bin_extremes extremes[MAX_RANK_BINS];

	find_extremes(job, bins, extremes);
	for (int bin = 0; bin < MAX_RANK_BINS; bin++) {
		const struct process *least = extremes[bin].least, *most = extremes[bin].most;

		chosen[bin] =
			least && distance_from_mean(job, most) > distance_from_mean(job, least) ?
				most :
				least;
	}
}
