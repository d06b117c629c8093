/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/job.h"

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

const struct process *job_process_of(const struct job *job, int rank)
{
	size_t low = 0, high = job->process_count;

	/* As a rule each rank has left one record. */
	if ((size_t)rank < high && job->processes[rank].rank == rank &&
	    (!rank || job->processes[rank - 1].rank != rank))
		return &job->processes[rank];
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (job->processes[middle].rank < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low < job->process_count && job->processes[low].rank == rank ? &job->processes[low] :
									      NULL;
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
