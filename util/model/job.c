/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/job.h"

#define MAX_PAIRS_OF_JOB (1 << 19)
#define MIN_PEERS 6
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

/* Returns the first element that has the rank, or NULL. As a rule each rank has one element. */
static const void *first_of_rank(const void *array, size_t count, size_t size,
				 uint64_t (*rank_of)(const void *), int rank)
{
	const char *first = array;
	size_t place = (size_t)rank;

	if (place >= count || rank_of(first + place * size) != place ||
	    (place && rank_of(first + (place - 1) * size) == place))
		place = lower_bound(array, count, size, rank_of, (uint64_t)rank);
	return place < count && rank_of(first + place * size) == (uint64_t)rank ?
		       first + place * size :
		       NULL;
}

static uint64_t rank_of_source(const void *source)
{
	return (uint64_t)((const struct source *)source)->member->rank;
}

static uint64_t rank_of_process(const void *process)
{
	return (uint64_t)((const struct process *)process)->rank;
}

const char *job_host_of(const struct job *job, int rank)
{
	const struct source *source =
		first_of_rank(job->sources, job->book.count, sizeof(*source), rank_of_source, rank);

	return source ? source->member->host : NULL;
}

size_t job_max_peers(const struct job *job)
{
	return min_u64(max_u64(MAX_PAIRS_OF_JOB / job->book.count, MIN_PEERS), MAX_PEERS);
}

const struct process *job_process_of(const struct job *job, int rank)
{
	return first_of_rank(job->processes, job->process_count, sizeof(struct process),
			     rank_of_process, rank);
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
