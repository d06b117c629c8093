/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/liveness.h"

#include <stdlib.h>

#include "util/model/job.h"

/* A thread that the periodic sampling has not seen for this long has ended. */
#define THREAD_GONE_NS (500 * NS_PER_MS)

struct thread_state *thread_with_tid(const struct liveness *liveness, int tid)
{
	for (size_t i = 0; i < liveness->thread_count; i++)
		if (liveness->threads[i].tid == tid)
			return &liveness->threads[i];
	return NULL;
}

static void read_threads(struct process *process, const struct record_header *header)
{
	struct liveness *liveness = &process->liveness;

	RECORD_EACH (record_thread, thread, header, BLOCK_THREAD) {
		bool blocked = thread->latest_kind != LATEST_SAMPLED;

		if (elapsed(thread->observed, header->heartbeat) > THREAD_GONE_NS)
			continue;
		*PUSH(liveness->threads, liveness->thread_count) = (struct thread_state){
			.stack = stack_of(process, thread->latest_stack),
			.time = blocked ? liveness->seen :
					  thread->latest_time + header->wall_offset,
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

/* MPICH's MPI_Abort may return, and the thread then goes on until the launcher kills it. */
static void read_abort(struct thread_state *thread, const struct process *process,
		       const struct record_mpi_thread *block, const struct record_header *header)
{
	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE) {
		if (site->call != CALL_Abort || site->thread != block->id)
			continue;
		thread->stack = site_stack_of(process, site->id);
		thread->call = CALL_Abort;
		thread->position = IN_MPI_CALL;
		thread->failed = false;
	}
}

static void read_mpi_threads(struct process *process, const struct record_header *header)
{
	struct liveness *liveness = &process->liveness;

	RECORD_EACH (record_mpi_thread, block, header, BLOCK_MPI_THREAD) {
		const struct record_mpi_op *call = mpi_latest_call(block);
		uint64_t last = call ? max_u64(call->began, call->ended) + header->wall_offset : 0;
		struct thread_state *thread = thread_with_tid(liveness, block->tid);

		liveness->seen = max_u64(liveness->seen, last);
		liveness->called_mpi = max_u64(
			liveness->called_mpi,
			block->polling_since ? block->polling_since + header->wall_offset : last);
		/* A thread may go on to use libfabric by itself. */
		if (!call || !block->tid ||
		    (thread && call->ended && thread->time > last + POLLING_NS))
			continue;
		thread = thread ? thread : PUSH(liveness->threads, liveness->thread_count);
		thread->tid = block->tid;
		thread->stack = site_stack_of(process, call->site);
		read_mpi_position(thread, block, header);
		if (process->state != PROCESS_RUNNING)
			read_abort(thread, process, block, header);
		thread->time = thread->position == OUTSIDE_MPI ? last : liveness->seen;
	}
}

static void read_fabric(struct process *process, const struct record_header *header)
{
	struct liveness *liveness = &process->liveness;
	uint64_t polls = 0, polling_ns = 0;

	RECORD_EACH (record_activity, activity, header, BLOCK_ACTIVITY) {
		liveness->moved = activity->moved + header->wall_offset;
		liveness->pause_start = activity->pause_start + header->wall_offset;
		liveness->pause_end = activity->pause_end + header->wall_offset;
		liveness->window_ns = activity->window_ns;
		liveness->window_cpu_ns = activity->window_cpu_ns;
		liveness->window_polls = activity->window_polls;
	}
	RECORD_EACH (record_octave, block, header, BLOCK_OCTAVE) {
		if (block->category.flags != CATEGORY_EMPTY)
			continue;
		polling_ns += block->octave.weighted_sum;
		for (size_t i = 0; i < OCTAVE_BUCKETS; i++)
			polls += block->octave.weights[i];
	}
	liveness->poll_ns = polls ? polling_ns / polls : 0;
}

static void read_liveness(const struct job *job UNUSED, const struct record *record,
			  struct process *process)
{
	const struct record_header *header = record->header;
	struct liveness *liveness = &process->liveness;

	liveness->seen = max_u64(record->now, header->last_poll) + header->wall_offset;
	liveness->heartbeat = header->flags & RECORD_IDLE ? liveness->seen :
							    header->heartbeat + header->wall_offset;
	if (record->state == PROCESS_UNKNOWN)
		liveness->staleness = header->publish_interval_s * NS_PER_S;
	RECORD_EACH (record_local_work, work, header, BLOCK_LOCAL_WORK) {
		liveness->resumed = work->resumed + header->wall_offset;
		liveness->file_io = work->file_io + header->wall_offset;
		liveness->thread_at_work = work->thread_at_work + header->wall_offset;
		liveness->window_sleeps = work->window_sleeps;
		liveness->threads_blocked = work->threads_blocked + header->wall_offset;
	}
	RECORD_EACH (record_mpi_layer, layer, header, BLOCK_MPI_LAYER) {
		liveness->has_mpi_calls = layer->attachment == MPI_ATTACHED && layer->init_ended &&
					  layer->rank == process->rank &&
					  !(layer->flags & LAYER_SPAWNED);
		if (layer->finalize_began)
			liveness->finalize_began = layer->finalize_began + header->wall_offset;
	}
	read_fabric(process, header);
	read_threads(process, header);
	read_mpi_threads(process, header);
}

bool is_background(const struct stack *stack)
{
	return stack && stack->site && !stack->frame_count;
}

static int most_relevant_first(const void *left, const void *right)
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

	for (size_t i = 0; i < job->process_count; i++) {
		struct liveness *liveness = &job->processes[i].liveness;

		if (liveness->thread_count > 1)
			qsort(liveness->threads, liveness->thread_count, sizeof(*liveness->threads),
			      most_relevant_first);
	}
}

const struct thread_state *first_thread(const struct process *process)
{
	static const struct thread_state none;
	const struct liveness *liveness = &process->liveness;

	return liveness->thread_count ? liveness->threads : &none;
}

static void free_liveness(struct process *process)
{
	free(process->liveness.threads);
}

const struct part liveness_part = { .read = read_liveness,
				    .finish = finish,
				    .free_process = free_liveness };
