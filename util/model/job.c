/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/job.h"

#define MAX_PAIRS_OF_JOB (1 << 20)
#define MIN_PEERS 12
#define MAX_PEERS 128

bool job_admits_category(const struct job *job, const struct process *process,
			 struct category category)
{
	const struct filter *filter = &job->options.filter;

	return !filter_is_set(filter) || filter_admits(filter, process->rank, category.code,
						       peer_of(process, category.peer)->rank);
}

bool job_shows(const struct job *job, const struct process *process)
{
	return rank_set_admits(&job->options.filter.ranks, process->rank);
}

/* Returns the first place that has the rank, or else count. As a rule each rank has one place. */
static size_t place_of(const struct job *job, int rank, size_t count,
		       int (*rank_at)(const struct job *job, size_t place))
{
	size_t low = 0, high = count;

	if ((size_t)rank < count && rank_at(job, (size_t)rank) == rank &&
	    (!rank || rank_at(job, (size_t)rank - 1) != rank))
		return (size_t)rank;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (rank_at(job, middle) < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && rank_at(job, low) == rank ? low : count;
}

static int rank_of_source(const struct job *job, size_t place)
{
	return job->sources[place].member->rank;
}

static int rank_of_process(const struct job *job, size_t place)
{
	return job->processes[place].rank;
}

const char *job_host_of(const struct job *job, int rank)
{
	size_t place = place_of(job, rank, job->book.count, rank_of_source);

	return place < job->book.count ? job->sources[place].member->host : NULL;
}

size_t job_max_peers(const struct job *job)
{
	return min_u64(max_u64(MAX_PAIRS_OF_JOB / job->book.count, MIN_PEERS), MAX_PEERS);
}

const struct process *job_process_of(const struct job *job, int rank)
{
	size_t place = place_of(job, rank, job->process_count, rank_of_process);

	return place < job->process_count ? &job->processes[place] : NULL;
}

bool job_ranks_share_a_host(const struct job *job)
{
	struct map first_on_host = { 0 };
	bool share = false;

	for (size_t i = 0; i < job->process_count && !share; i++) {
		const struct process *process = &job->processes[i], *first;
		uint64_t key = hash_text(process->host);

		if (!process->mpi)
			continue;
		first = map_get(&first_on_host, key);
		share = first && first->rank != process->rank;
		if (!first)
			must_put(&first_on_host, key, process);
	}
	map_free(&first_on_host);
	return share;
}

uint64_t job_mpi_traits(const struct job *job)
{
	uint64_t traits = 0;

	for (size_t i = 0; i < job->process_count; i++)
		traits |= job->processes[i].mpi_traits;
	return traits;
}

size_t job_host_count(const struct job *job)
{
	struct map hosts = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		uint64_t key = hash_text(job->processes[i].host);

		count += !map_get(&hosts, key);
		must_put(&hosts, key, &job->processes[i]);
	}
	map_free(&hosts);
	return count;
}

bool job_has_fabric(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].libfabric_version)
			return true;
	return false;
}

bool job_has_mpi_layer(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].mpi_layer == LAYER_ATTACHED)
			return true;
	return false;
}

bool job_is_running(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING)
			return true;
	return false;
}
