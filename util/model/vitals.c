/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/vitals.h"

#include <stdlib.h>

#include "src/system/system.h"

/* A thread that no tick has seen for this long has ended. */
#define THREAD_GONE_NS (500 * NS_PER_MS)

struct thread_state *thread_with_tid(const struct vital_signs *signs, int tid)
{
	for (size_t i = 0; i < signs->thread_count; i++)
		if (signs->threads[i].tid == tid)
			return &signs->threads[i];
	return NULL;
}

static void read_threads(struct job *job, const struct record_header *header, size_t process)
{
	struct vital_signs *signs = &job->vitals->signs[process];

	RECORD_EACH (record_thread, thread, header, BLOCK_THREAD) {
		bool blocked = thread->latest_kind != LATEST_SAMPLED;

		if (elapsed(thread->observed, header->heartbeat) > THREAD_GONE_NS)
			continue;
		*PUSH(signs->threads, signs->thread_count) = (struct thread_state){
			.stack = stacks_get(job, process, thread->latest_stack),
			.time = blocked ? signs->seen : thread->latest_time + header->wall_offset,
			.tid = thread->tid,
			.in_call = thread->in_call_since ? thread->in_call_code : 0,
			.in_call_since = thread->in_call_since + header->wall_offset,
		};
	}
}

static void read_mpi_position(struct thread_state *thread, const struct record_mpi_thread *block,
			      const struct record_header *header)
{
	const struct record_mpi_op *call = mpi_latest_call(block);
	uint64_t last = max_u64(call->began, call->ended);

	thread->call = call->call;
	thread->failed = call->flags & OP_FAILED;
	thread->since = call->began + header->wall_offset;
	thread->position = call->ended ? OUTSIDE_MPI : IN_MPI_CALL;
	if (block->polling_since && block->polls && mpi_calls[call->call].traits & CALL_POLLS) {
		thread->since = block->polling_since + header->wall_offset;
		thread->poll_period_ns = elapsed(block->polling_since, last) / block->polls;
		thread->poll_ns = block->polling_ns / block->polls;
		if (!call->ended || elapsed(last, header->heartbeat) <
					    max_u64(POLLING_NS, 2 * thread->poll_period_ns))
			thread->position = IN_MPI_POLLS;
	}
	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE)
		if (site->id == call->site)
			thread->longest_ns = site->longest_ns;
}

static void read_mpi_threads(struct job *job, const struct record_header *header, size_t process)
{
	struct vital_signs *signs = &job->vitals->signs[process];

	RECORD_EACH (record_mpi_thread, block, header, BLOCK_MPI_THREAD) {
		const struct record_mpi_op *call = mpi_latest_call(block);
		uint64_t last = call ? max_u64(call->began, call->ended) + header->wall_offset : 0;
		struct thread_state *thread = thread_with_tid(signs, block->tid);

		signs->seen = max_u64(signs->seen, last);
		signs->called_mpi = max_u64(
			signs->called_mpi,
			block->polling_since ? block->polling_since + header->wall_offset : last);
		/* A thread may go on to use libfabric by itself. */
		if (!call || !block->tid ||
		    (thread && call->ended && thread->time > last + POLLING_NS))
			continue;
		thread = thread ? thread : PUSH(signs->threads, signs->thread_count);
		thread->tid = block->tid;
		thread->stack = mpi_site_stack(job, process, call->site);
		read_mpi_position(thread, block, header);
		thread->time = thread->position == OUTSIDE_MPI ? last : signs->seen;
	}
}

static void read_fabric(struct job *job, const struct record_header *header, size_t process)
{
	struct vital_signs *signs = &job->vitals->signs[process];
	uint64_t polls = 0, polling_ns = 0;

	RECORD_EACH (record_activity, activity, header, BLOCK_ACTIVITY) {
		signs->moved = activity->moved + header->wall_offset;
		signs->pause_start = activity->pause_start + header->wall_offset;
		signs->pause_end = activity->pause_end + header->wall_offset;
		signs->window_ns = activity->window_ns;
		signs->window_cpu_ns = activity->window_cpu_ns;
		signs->window_polls = activity->window_polls;
	}
	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE) {
		if (block->category.flags != CATEGORY_EMPTY)
			continue;
		polling_ns += block->octave.weighted_sum;
		for (size_t i = 0; i < OCTAVE_BUCKETS; i++)
			polls += block->octave.weights[i];
	}
	signs->poll_ns = polls ? polling_ns / polls : 0;
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS) {
		const struct peer *peer = job_peer(job, counts->category.peer);

		job->vitals->fabric_carries_local_traffic |=
			peer->on_same_host && peer->rank != job->processes[process].rank;
	}
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct record_header *header = record->header;
	struct vital_signs *signs = PUSH(job->vitals->signs, job->vitals->count);

	signs->seen = max_u64(record->now, header->last_poll) + header->wall_offset;
	signs->heartbeat =
		header->flags & RECORD_IDLE ? signs->seen : header->heartbeat + header->wall_offset;
	if (record->state == PROCESS_UNKNOWN)
		signs->staleness = header->publish_interval_s * NS_PER_S;
	RECORD_EACH (record_local_work, work, header, BLOCK_LOCAL_WORK) {
		signs->resumed = work->resumed + header->wall_offset;
		signs->file_io = work->file_io + header->wall_offset;
		signs->thread_at_work = work->thread_at_work + header->wall_offset;
		signs->threads_blocked = work->threads_blocked + header->wall_offset;
		signs->window_sleeps = work->window_sleeps;
	}
	RECORD_EACH (record_mpi_layer, layer, header, BLOCK_MPI_LAYER) {
		signs->has_mpi_calls = layer->attachment == MPI_ATTACHED && layer->init_ended &&
				       layer->rank == job->processes[process].rank &&
				       !(layer->flags & LAYER_SPAWNED);
		if (layer->finalize_began)
			signs->finalize_began = layer->finalize_began + header->wall_offset;
	}
	read_fabric(job, header, process);
	read_threads(job, header, process);
	read_mpi_threads(job, header, process);
}

bool is_background(const struct stack *stack)
{
	return stack && stack->site && !stack->frame_count;
}

static int most_telling_first(const void *left, const void *right)
{
	const struct thread_state *a = left, *b = right;

	if (!a->stack != !b->stack)
		return a->stack ? -1 : 1;
	if (is_background(a->stack) != is_background(b->stack))
		return is_background(a->stack) ? 1 : -1;
	return compare_u64(b->time, a->time);
}

static void finish(struct job *job)
{
	char status[16];

	if (read_small_file(status, sizeof(status), "%s/" LAUNCHER_STATUS_FILE, job->dir) > 0)
		job->vitals->launcher_status = (int)strtol(status, NULL, 10);
	for (size_t i = 0; i < job->vitals->count; i++) {
		struct vital_signs *signs = &job->vitals->signs[i];

		if (signs->thread_count > 1)
			qsort(signs->threads, signs->thread_count, sizeof(*signs->threads),
			      most_telling_first);
	}
}

const struct thread_state *first_thread(const struct job *job, size_t process)
{
	static const struct thread_state none;
	const struct vital_signs *signs = &job->vitals->signs[process];

	return signs->thread_count ? signs->threads : &none;
}

static void free_vitals(struct job *job)
{
	for (size_t i = 0; i < job->vitals->count; i++)
		free(job->vitals->signs[i].threads);
	free(job->vitals->signs);
}

const struct part vitals_part = {
	.size = sizeof(struct vitals),
	.merge = merge,
	.finish = finish,
	.free = free_vitals,
};
