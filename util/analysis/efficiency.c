/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/efficiency.h"

#include <math.h>

#include "util/analysis/clocks.h"
#include "util/analysis/delays.h"
#include "util/analysis/intervals.h"
#include "util/analysis/shares.h"

struct node_time {
	uint64_t useful_ns;
	size_t rank_count;
};

/* Returns the longest useful time of any rank. */
static uint64_t find_ratios(const struct job *job, struct efficiency *efficiency)
{
	uint64_t mean = job->shares->total.ns[USE_OUTSIDE] / job->shares->process_count;
	uint64_t longest = 0, highest_mean = 0;
	struct map nodes = { 0 };
	struct node_time *node;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct times *times = &job->processes[i].times;

		if (!shares_include(job, i) || !times->whole)
			continue;
		node = map_intern(&nodes, hash_text(job->processes[i].host), sizeof(*node));
		node->useful_ns += times->ns[USE_OUTSIDE];
		node->rank_count++;
		longest = max_u64(longest, times->ns[USE_OUTSIDE]);
		efficiency->run_ns = max_u64(efficiency->run_ns, times->whole);
	}
	for (size_t at = 0; (node = map_next(&nodes, &at)); efficiency->node_count++)
		highest_mean = max_u64(highest_mean, node->useful_ns / node->rank_count);
	map_free_values(&nodes);
	efficiency->parallel = share_in(mean, efficiency->run_ns);
	efficiency->load_balance = share_in(mean, longest);
	efficiency->communication = share_in(longest, efficiency->run_ns);
	efficiency->between_nodes = share_in(mean, highest_mean);
	efficiency->within_nodes = share_in(highest_mean, longest);
	return longest;
}

/* The last rank to enter such a call waits for nobody. In another call, all ranks may wait. */
static bool is_symmetric(enum mpi_call call)
{
	const struct mpi_call_info *info = &mpi_calls[call];

	return !mpi_call_is_of_file(call) &&
	       (info->kind == MPI_KIND_COLLECTIVE || call == CALL_Sendrecv ||
		call == CALL_Sendrecv_replace);
}

static uint64_t shortest_stays(const struct job *job)
{
	const struct interval *interval;
	double ns = 0;

	for (size_t at = 0; (interval = map_next(&job->intervals->by_end, &at));)
		if (interval->end && is_symmetric(interval->end->mpi_call))
			ns += interval_shortest_stays(job, interval);
	return (uint64_t)ns;
}

/* Each is the least over the ranks, since more is probably waiting for a late rank. */
struct least_times {
	uint64_t small_ns, large_ns, file_ns, transfer_ns;
};

static struct least_times least_times_of(const struct job *job)
{
	struct least_times least = { UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX };

	for (size_t place = 0; place < job->intervals->count; place++) {
		const struct process *process = &job->processes[job->intervals->processes[place]];
		const struct computing *computing = &process->computing;
		const uint64_t *ns = process->times.ns;

		least.small_ns = min_u64(least.small_ns, computing->small_message_ns);
		least.large_ns = min_u64(least.large_ns, computing->large_message_ns);
		least.file_ns = min_u64(least.file_ns, computing->file_ns);
		least.transfer_ns =
			min_u64(least.transfer_ns,
				elapsed(computing->file_ns, ns[USE_WORKING] + ns[USE_TRANSFER]));
	}
	return least;
}

static void bound_network(const struct job *job, struct efficiency *efficiency, uint64_t longest)
{
	struct least_times least = least_times_of(job);
	uint64_t path = max_u64(longest, job->delays->computing_path_ns) + least.file_ns;
	/* Even if no two ranks ever computed at once, nobody did for this long. */
	uint64_t min =
		elapsed(job->shares->total.ns[USE_OUTSIDE] + least.file_ns, efficiency->run_ns);

	if (!least.file_ns)
		min = max_u64(min, shortest_stays(job));
	/* Only clocks that agree can tell that a rank and its peer were in MPI at once. */
	if (job->clocks->are_checked && !job->clocks->disagree)
		min = max_u64(min, least.transfer_ns);
	efficiency->has_network_bounds = true;
	efficiency->network_max_ns = elapsed(path, efficiency->run_ns);
	efficiency->network_min_ns = min_u64(min, efficiency->network_max_ns);
	efficiency->is_bandwidth_bound =
		least.large_ns > min_u64(least.small_ns, efficiency->network_max_ns / 2);
}

static void finish(struct job *job)
{
	uint64_t longest;

	if (!job->shares->is_exact)
		return;
	longest = find_ratios(job, job->efficiency);
	if (job->delays->are_known && job->shares->process_count == job->intervals->count)
		bound_network(job, job->efficiency, longest);
}

const struct part efficiency_part = { .size = sizeof(struct efficiency), .finish = finish };
