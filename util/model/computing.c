/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/computing.h"

#include <stdlib.h>

#include "util/model/job.h"

/* A large job keeps fewer of each rank's samples, so that they stay within about this many. */
#define SAMPLES_PER_JOB (1U << 19)
#define MIN_SAMPLES_PER_RANK 4
/* On today's networks, a message of about this size takes twice as long as an empty one. */
#define LARGE_MESSAGE_BYTES (32 << 10)

static const struct record_mpi_thread *busiest_thread(const struct record_header *header)
{
	const struct record_mpi_thread *busiest = NULL;
	uint64_t most = 0;
	struct map calls = { 0 };

	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE)
		*(uint64_t *)map_intern(&calls, site->thread, sizeof(uint64_t)) +=
			elapsed(site->empty, site->count);
	RECORD_EACH (record_mpi_thread, thread, header, BLOCK_MPI_THREAD) {
		const uint64_t *count = map_get(&calls, thread->id);

		if (count && *count > most) {
			most = *count;
			busiest = thread;
		}
	}
	map_free_values(&calls);
	return busiest;
}

static void divide_mpi_time(struct computing *computing, const struct record_header *header)
{
	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE) {
		uint64_t bytes = site->sent_bytes + site->received_bytes + site->completed_bytes;

		if (site->thread != computing->thread ||
		    !call_is_profiled(mpi_calls[site->call].kind))
			continue;
		if (mpi_call_is_of_file(site->call))
			computing->file_ns += site->ns;
		else if (bytes / max_u64(elapsed(site->empty, site->count), 1) >=
			 LARGE_MESSAGE_BYTES)
			computing->large_message_ns += site->ns;
		else
			computing->small_message_ns += site->ns;
	}
}

static void read_samples(struct job *job, const struct record *record, struct process *process,
			 const struct record_mpi_thread *thread)
{
	const struct record_mpi_computing *blocks[COMPUTING_BLOCKS] = { 0 };
	size_t max = max_u64(SAMPLES_PER_JOB / job->book.count, MIN_SAMPLES_PER_RANK), count;
	struct computing *computing = &process->computing;
	struct map modules = stacks_modules(job->stacks, record);
	uint32_t level = 0;

	RECORD_EACH (record_mpi_computing, block, record->header, BLOCK_MPI_COMPUTING)
		if (block->thread == thread->id)
			blocks[block->index] = block;
	while ((count = thread->computing_samples >> level) > max)
		level++;
	computing->sample_ns = COMPUTING_PERIOD_NS << (thread->computing_level + level);
	computing->samples = must_calloc(count, sizeof(*computing->samples));
	for (size_t i = 0; i < count; i++) {
		size_t index = sampled_index(i, level);
		const struct record_computing_sample *sample;

		if (!blocks[index / COMPUTING_PER_BLOCK])
			continue;
		sample = &blocks[index / COMPUTING_PER_BLOCK]->samples[index % COMPUTING_PER_BLOCK];
		computing->samples[computing->sample_count++] = (struct computing_sample){
			.code = stacks_add_sample(job->stacks, &modules, sample->frames,
						  sample->depth),
			.after = site_stack_of(process, sample->after),
			.before = site_stack_of(process, sample->before),
			.interval = site_stack_of(process, sample->interval),
			.began = sample->began + record->header->wall_offset,
			.stretch_ns = sample->stretch_ns,
			.interval_outside_ns = sample->interval_outside_ns,
			.state = sample->state,
		};
	}
	map_free(&modules);
}

void computing_read(struct job *job, const struct record *record, struct process *process)
{
	const struct record_mpi_thread *thread = busiest_thread(record->header);

	if (!thread)
		return;
	process->computing.thread = thread->id;
	process->computing.function_sampling = thread->function_sampling;
	divide_mpi_time(&process->computing, record->header);
	if (thread->computing_samples)
		read_samples(job, record, process, thread);
}

static void free_samples(struct process *process)
{
	free(process->computing.samples);
}

const struct part computing_part = { .free_process = free_samples };
