/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/processes.h"

#include <signal.h>
#include <stdlib.h>

#include "src/record/mpi.h"
#include "util/model/pending_table.h"

/* A hundred ticks: even a crowded host runs a thread that has slept more often than this. */

/* The last that carried traffic, or else the last opened. */
static const struct record_domain *main_domain(const struct record_header *header)
{
	static const struct record_domain none;
	const struct record_domain *last = &none;

	RECORD_EACH (record_domain, domain, header, BLOCK_DOMAIN)
		if (!domain->inner && (domain->carried || !last->carried))
			last = domain;
	return last;
}

static uint64_t count_pending(const struct record_header *header)
{
	size_t count;
	struct table_entry *entries = read_pending_table(header, &count);
	uint64_t pending = 0;

	for (size_t i = 0; i < count; i++)
		pending += entries[i].state == TRANSFER_PENDING;
	free(entries);
	return pending;
}

static void read_mpi_layer(struct process *process, const struct record_header *header)
{
	static const enum layer_state states[MPI_ATTACHMENT_COUNT] = {
		[MPI_ATTACHED] = LAYER_ATTACHED,	[MPI_TURNED_OFF] = LAYER_TURNED_OFF,
		[MPI_IS_STATIC] = LAYER_MET_STATIC_MPI, [MPI_IS_UNKNOWN] = LAYER_MET_UNKNOWN_MPI,
		[MPI_IS_PROTECTED] = LAYER_REFUSED,
	};
	const struct record_mpi_layer *layer = record_next(header, NULL, BLOCK_MPI_LAYER);

	process->mpi_layer = layer		 ? states[layer->attachment] :
			     header->version < 3 ? LAYER_PREDATED :
						   LAYER_ABSENT;
	process->mpi_layer_flags = layer ? layer->flags : 0;
	process->mpi_library = must_format("%s", layer ? layer->library : "");
	process->mpi_transport = must_format("%s", layer ? layer->transport : "");
}

void process_read(struct process *process, const struct record *record)
{
	const struct record_header *header = record->header;
	const struct record_domain *domain = main_domain(header);
	uint64_t silence =
		header->flags & RECORD_IDLE ? 0 : elapsed(header->heartbeat, record->now);

	process->pid = header->pid;
	process->state = record->state;
	process->exit_status = header->exit_status ? (uint8_t)header->exit_status : -1;
	process->signal = (int)(header->end_signal % NSIG);
	process->outstanding = record->state == PROCESS_EXITED ? count_pending(header) : 0;
	process->stopped_for = silence >= STOPPED_AFTER_NS ? silence : 0;
	process->flags = header->flags;
	process->started = header->started + header->wall_offset;
	process->duration = elapsed(header->started, record->now);
	process->starved = header->starved;
	process->libfabric_version = header->libfabric_version;
	process->mpi = (enum record_mpi)header->mpi;
	process->mpi_traits = header->mpi_traits;
	read_mpi_layer(process, header);
	process->host = must_format("%s", header->host);
	process->job = must_format("%s", header->job);
	process->command = must_format("%s", header->command);
	process->program = must_format("%s", header->program);
	process->provider = must_format("%s", domain->provider);
	process->domain = must_format("%s", domain->name);
}

static int by_rank(const void *left, const void *right, void *processes)
{
	const struct process *a = (struct process *)processes + *(const size_t *)left;
	const struct process *b = (struct process *)processes + *(const size_t *)right;

	return a->rank != b->rank ? a->rank - b->rank : compare_u64(a->started, b->started);
}

const struct process *job_process_of(const struct job *job, int rank)
{
	size_t low = 0, high = job->process_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (job_nth(job, middle)->rank < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low < job->process_count && job_nth(job, low)->rank == rank ? job_nth(job, low) :
									     NULL;
}

bool job_ranks_share_a_host(const struct job *job)
{
	struct map first_on_host = { 0 };
	bool share = false;

	for (size_t i = 0; i < job->process_count && !share; i++) {
		const struct process *process = &job->processes[i], *first;
		uint64_t key = hash_bytes(process->host, strlen(process->host));

		if (!process->mpi)
			continue;
		first = map_get(&first_on_host, key);
		share = first && first->rank != process->rank;
		if (!first && map_put(&first_on_host, key, (void *)process))
			must_exist(NULL);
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

const char *process_condition(const struct process *process)
{
	return process->stopped_for ? "stopped" : process_state_name(process->state);
}

void processes_sort(struct job *job)
{
	job->by_rank = must_calloc(job->process_count, sizeof(*job->by_rank));
	for (size_t i = 0; i < job->process_count; i++)
		job->by_rank[i] = i;
	qsort_r(job->by_rank, job->process_count, sizeof(*job->by_rank), by_rank, job->processes);
}

void processes_free(struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++) {
		free(job->processes[i].mpi_library);
		free(job->processes[i].mpi_transport);
		free(job->processes[i].host);
		free(job->processes[i].job);
		free(job->processes[i].command);
		free(job->processes[i].program);
		free(job->processes[i].provider);
		free(job->processes[i].domain);
	}
	free(job->processes);
	free(job->by_rank);
}
