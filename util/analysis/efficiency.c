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

static void find_ratios(const struct job *job, struct efficiency *efficiency)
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
}

static uint64_t shortest_stays(const struct job *job)
{
	const struct interval *interval;
	double ns = 0;

	for (size_t at = 0; (interval = map_next(&job->intervals->by_end, &at));)
		if (interval_is_symmetric(interval) &&
		    !mpi_call_is_of_file(interval->end->mpi_call) &&
		    interval->teams[0].rank_count == job->intervals->count)
			ns += team_shortest_stays(&interval->teams[0]);
	return (uint64_t)ns;
}

struct extremes {
	/* Each of these is the least of any rank, since more is probably waiting for a late one. */
	uint64_t small_ns, large_ns, transfer_ns;
	uint64_t longest_busy_ns; /* A rank is busy outside MPI and in MPI's file calls. */
	uint64_t all_busy_ns;
	uint64_t cpu_wait_ns; /* This is the sum of the ranks' waits for a CPU. */
};

static struct extremes extremes_of(const struct job *job)
{
	struct extremes found = { UINT64_MAX, UINT64_MAX, UINT64_MAX, 0, 0, 0 };
	uint64_t longest_file_ns = 0;

	for (size_t place = 0; place < job->intervals->count; place++) {
		const struct process *process = intervals_process(job, place);
		const struct computing *computing = &process->computing;
		const uint64_t *ns = process->times.ns;

		found.small_ns = min_u64(found.small_ns, computing->small_message_ns);
		found.large_ns = min_u64(found.large_ns, computing->large_message_ns);
		found.transfer_ns = min_u64(found.transfer_ns, ns[USE_WORKING] + ns[USE_TRANSFER]);
		found.longest_busy_ns =
			max_u64(found.longest_busy_ns, ns[USE_OUTSIDE] + computing->file_ns);
		found.all_busy_ns += ns[USE_OUTSIDE] + computing->file_ns;
		found.cpu_wait_ns += process->times.cpu_wait;
		longest_file_ns = max_u64(longest_file_ns, computing->file_ns);
	}
	found.transfer_ns = elapsed(longest_file_ns, found.transfer_ns);
	return found;
}

static void bound_network(const struct job *job, struct efficiency *efficiency)
{
	struct extremes found = extremes_of(job);
	uint64_t path = max_u64(found.longest_busy_ns, job->delays->computing_path_ns);
	/*
	 * Even if the ranks' busy times never overlapped, all ranks were in MPI at once for the
	 * rest of the run.
	 */
	uint64_t min = max_u64(elapsed(found.all_busy_ns, efficiency->run_ns), shortest_stays(job));

	/* Only clocks that agree can tell that a rank and its peer were in MPI at once. */
	if (job->clocks->are_checked && !job->clocks->disagree)
		min = max_u64(min, found.transfer_ns);
	/* A rank that has no CPU holds its peers up in MPI, whatever the network does. */
	min = elapsed(found.cpu_wait_ns, min);
	efficiency->has_network_bounds = true;
	efficiency->network_max_ns = elapsed(path, efficiency->run_ns);
	efficiency->network_min_ns = min_u64(min, efficiency->network_max_ns);
	efficiency->is_bandwidth_bound =
		found.large_ns > min_u64(found.small_ns, efficiency->network_max_ns / 2);
}

static void finish(struct job *job)
{
	if (!job->shares->is_exact)
		return;
	find_ratios(job, job->efficiency);
	if (job->delays->are_known && job->shares->process_count == job->intervals->count)
		bound_network(job, job->efficiency);
}

const struct part efficiency_part = { .size = sizeof(struct efficiency), .finish = finish };
