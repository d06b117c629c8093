/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/profile.h"

#include <stdlib.h>

#include "util/model/profile_parts.h"

/* A large job's samples are thinned further, as its processes would have done in a longer run. */
#define MAX_SAMPLES_OF_JOB (8 << 20)
#define MIN_SAMPLES_OF_THREAD 64
#define MAX_SAMPLES_OF_THREAD ((size_t)SAMPLE_BLOCKS_PER_THREAD * SAMPLES_PER_BLOCK)

static void halve(struct thread *thread)
{
	uint32_t level = ++thread->level;
	uint64_t first = first_kept_slot(thread->first_slot, level), index;
	size_t count = 0;

	while ((index = kept_half(first + count, level) - thread->first_slot) <
	       thread->sample_count)
		thread->samples[count++] = thread->samples[index];
	thread->first_slot = first;
	thread->sample_count = count;
	thread->samples =
		must_exist(reallocarray(thread->samples, count + 1, sizeof(struct sample)));
}

static int rank_of_peer(const struct process *process, uint32_t peer)
{
	if (peer & SAMPLE_PEER_IS_RANK)
		return (int)(peer & ~SAMPLE_PEER_IS_RANK);
	return peer ? peer_of(process, peer)->rank : NO_RANK;
}

static void copy_samples(const struct process *process, struct thread *thread,
			 const struct record_samples *block)
{
	size_t first = (size_t)block->index * SAMPLES_PER_BLOCK;

	for (size_t i = 0; i < SAMPLES_PER_BLOCK && first + i < thread->sample_count; i++) {
		const struct record_sample *from = &block->samples[i];

		if (from->state < SAMPLE_STATE_COUNT)
			thread->samples[first + i] =
				(struct sample){ .rank = rank_of_peer(process, from->peer),
						 .stack = from->stack,
						 .state = from->state & 15U,
						 .cpu_wait = from->cpu_wait };
	}
}

static struct thread thread_from(const struct record_thread *block, const struct record *record)
{
	uint64_t offset = record->header->wall_offset;
	bool is_plausible = block->first_slot < INT64_MAX / slot_length(block->level);

	return (struct thread){
		.tid = block->tid,
		.is_main = block->tid == record->header->pid,
		.latest_time = block->latest_time + offset,
		.stacks_dropped = block->stacks_dropped,
		.cpu = cpu_use_of(block),
		.start = record->header->started + offset,
		.end = min_u64(block->observed, record->now) + offset,
		.first_slot = block->first_slot,
		.clock_step = block->wall_offset ? offset - block->wall_offset : 0,
		.level = block->level,
		.sample_count = is_plausible ? block->sample_count : 0,
	};
}

/* Threads are numbered from 1 in the order of their blocks. */
static void read_sampled_threads(const struct job *job, const struct record *record,
				 struct process *process, size_t most)
{
	struct process_profile *profile = &process->profile;

	RECORD_EACH (record_thread, block, record->header, BLOCK_THREAD) {
		struct thread *thread;

		if (profile->thread_count == MAX_SAMPLED_THREADS)
			break;
		thread = PUSH(profile->threads, profile->thread_count);
		*thread = thread_from(block, record);
		thread->process = index_of(job, process);
		thread->samples = must_calloc(thread->sample_count + 1, sizeof(struct sample));
		if (thread->is_main)
			profile->main_cpu = thread->cpu;
	}
	RECORD_EACH (record_samples, block, record->header, BLOCK_SAMPLES)
		if (block->thread - 1 < profile->thread_count)
			copy_samples(process, &profile->threads[block->thread - 1], block);
	for (size_t i = 0; i < profile->thread_count; i++) {
		struct thread *thread = &profile->threads[i];

		while (thread->sample_count > most && thread->level < SLOT_LEVEL_MAX)
			halve(thread);
		thread->start = max_u64(thread->start, slot_start(thread, 0));
		thread->end = min_u64(thread->end, slot_start(thread, thread->sample_count));
	}
}

static void read_profile(const struct job *job, const struct record *record,
			 struct process *process)
{
	size_t most = max_u64(MAX_SAMPLES_OF_JOB / job->book.count, MIN_SAMPLES_OF_THREAD);

	read_sampled_threads(job, record, process, most);
	mpi_profile_read(job, record, process, min_u64(most, MAX_SAMPLES_OF_THREAD));
}

/* In a program on libfabric itself, opening objects is start-up and closing them shutdown. */
static enum call_role phase_of(const struct stack *stack)
{
	if (stack->site->library)
		return stack->site->role >= CALL_START_UP ? stack->site->role : CALL_PLAIN;
	if (fiscope_op_is_transfer(stack->code) ||
	    fiscope_op_traits(stack->code) & (FISCOPE_POLL | FISCOPE_REGISTERS))
		return CALL_PLAIN;
	return stack->code == FISCOPE_OP_CLOSE ? CALL_SHUTDOWN : CALL_START_UP;
}

static bool is_ordinary(const struct stack *stack)
{
	return stack->frame_count && phase_of(stack) == CALL_PLAIN;
}

static bool is_transmit(const struct stack *stack)
{
	return stack->frame_count &&
	       is_own_transmit((struct category){ .code = (uint8_t)stack->code });
}

static bool is_mpis(const struct stack *stack)
{
	return stack->site->library == mpi_library;
}

static bool has_stack(const struct job *job, const struct thread *thread,
		      bool (*test)(const struct stack *stack))
{
	for (size_t i = 0; i < thread->sample_count; i++) {
		const struct stack *stack = stack_at(job, thread, i);

		if (stack && test(stack))
			return true;
	}
	return false;
}

static size_t count_communicating(const struct thread *thread)
{
	size_t count = 0;

	for (size_t i = 0; i < thread->sample_count; i++)
		count += thread->samples[i].state > SAMPLE_OUTSIDE;
	return count;
}

/*
 * Chooses the thread that represents the process. That is the main thread, unless it leaves the
 * fabric to others, or sleeps while a worker transmits. A progress thread only polls, and a
 * library's own thread has no frame in the user's code.
 */
static struct thread *choose_thread(const struct job *job, const struct process_profile *profile)
{
	struct thread *best = profile->threads, *main_thread = NULL;
	uint64_t best_score = 0;

	for (size_t i = 0; profile->thread_count > 1 && i < profile->thread_count; i++) {
		struct thread *thread = &profile->threads[i];
		bool is_users = has_stack(job, thread, is_ordinary);
		uint64_t score = (count_communicating(thread) << thread->level) +
				 (is_users ? 1ULL << 62 : 0);

		if (is_users && thread->is_main)
			main_thread = thread;
		if (score > best_score) {
			best = thread;
			best_score = score;
		}
	}
	if (main_thread &&
	    (cpu_is_mostly_used(main_thread->cpu) || !has_stack(job, best, is_transmit)))
		return main_thread;
	return best;
}

static size_t end_of_start_up(const struct job *job, const struct thread *thread)
{
	size_t end = 0;

	for (size_t i = 0; i < thread->sample_count; i++) {
		const struct stack *stack = stack_at(job, thread, i);

		if (stack && phase_of(stack) != CALL_START_UP)
			break;
		end = stack ? i + 1 : end;
	}
	return end;
}

static size_t start_of_shutdown(const struct job *job, const struct thread *thread, size_t least)
{
	size_t start = thread->sample_count;

	for (size_t i = start; i > least; i--) {
		const struct stack *stack = stack_at(job, thread, i - 1);

		if (stack && phase_of(stack) != CALL_SHUTDOWN)
			break;
		start = stack ? i - 1 : start;
	}
	/* The time that leads up to the first shutdown call still belongs to the run. */
	for (size_t first = start; start < thread->sample_count; start++)
		if (thread->samples[start].state != SAMPLE_OUTSIDE ||
		    thread->samples[start].stack != thread->samples[first].stack)
			break;
	return start;
}

static void find_phases(const struct job *job, struct process_profile *profile)
{
	const struct thread *thread = profile->counted;
	size_t first = end_of_start_up(job, thread);

	profile->from = profile->start_up_end = thread_clamp(thread, slot_start(thread, first));
	profile->to =
		thread_clamp(thread, slot_start(thread, start_of_shutdown(job, thread, first)));
	profile->start_up_ns = elapsed(thread->start, profile->from);
	profile->shutdown_ns = elapsed(profile->to, thread->end);
}

/*
 * Corrects the samples' states by the library call that they are in. For example, a blocking probe
 * posts FI_PEEK receives, which looks like work.
 */
static void settle_states(const struct job *job, struct thread *thread)
{
	for (size_t i = 0; i < thread->sample_count; i++) {
		struct sample *sample = &thread->samples[i];
		const struct stack *stack =
			sample->state > SAMPLE_OUTSIDE ? stack_at(job, thread, i) : NULL;
		enum call_role role = stack ? stack->site->role : CALL_PLAIN;

		if (sample->state == SAMPLE_BETWEEN_RARE_POLLS)
			sample->state = role == CALL_COLLECTIVE ? SAMPLE_WAITING : SAMPLE_OUTSIDE;
		else if (role == CALL_PROBE)
			sample->state = SAMPLE_AWAITING_RECEIVE;
	}
}

/* A statically linked MPI may escape the MPI layer, but its functions are on the stacks. */
static bool has_mpi_stack(const struct job *job, const struct process_profile *profile)
{
	THREAD_EACH (thread, profile)
		if (has_stack(job, thread, is_mpis))
			return true;
	return false;
}

/*
 * Returns whether the process runs an MPI whose calls were not timed. libfabric alone sees only a
 * part of the time in MPI, which is accepted only in records older than the MPI layer.
 */
static bool misses_mpi(const struct job *job, size_t process)
{
	const struct process *facts = &job->processes[process];

	if (facts->mpi_layer == LAYER_PREDATED || facts->mpi_layer == LAYER_ATTACHED)
		return false;
	return facts->mpi_layer != LAYER_ABSENT ||
	       has_mpi_stack(job, &job->processes[process].profile);
}

static void finish_process(const struct job *job, size_t process)
{
	struct process_profile *profile = &job->processes[process].profile;
	const struct job_options *options = &job->options;
	struct thread *chosen;

	for (size_t i = 0; i < profile->thread_count; i++)
		if (!profile->threads[i].is_exact)
			settle_states(job, &profile->threads[i]);
	profile->misses_mpi = misses_mpi(job, process);
	if (!profile->counted && !profile->misses_mpi && (chosen = choose_thread(job, profile)) &&
	    chosen->sample_count) {
		chosen->is_counted = true;
		profile->counted = chosen;
		find_phases(job, profile);
	}
	if (options->has_window && profile->counted) {
		profile->from = job->start + options->from;
		profile->to = options->to ? job->start + options->to : UINT64_MAX;
	}
}

static void finish(struct job *job)
{
	mpi_profile_finish(job);
	for (size_t process = 0; process < job->process_count; process++)
		finish_process(job, process);
}

static bool is_collective(const struct stack *stack)
{
	return stack && (stack->site->role == CALL_COLLECTIVE ||
			 mpi_calls[stack->mpi_call].kind == MPI_KIND_COLLECTIVE);
}

static enum time_use use_of(const struct sample *sample, const struct stack *stack)
{
	if (sample->state < SAMPLE_WAITING)
		return sample->state == SAMPLE_WORKING ? USE_WORKING : USE_OUTSIDE;
	if (sample->explanation == PEER_COMMUNICATING)
		return USE_TRANSFER;
	if (is_collective(stack))
		return USE_COLLECTIVE;
	if (sample->explanation != PEER_LATE)
		return USE_UNEXPLAINED;
	/* A synchronous send waits in a receive, for the acknowledgement. */
	if (sample->state >= SAMPLE_AWAITING_TRANSMIT || (stack && stack->site->role == CALL_SEND))
		return USE_LATE_RECEIVER;
	return sample->state == SAMPLE_AWAITING_RECEIVE ||
			       (stack && stack->site->role == CALL_RECEIVE) ?
		       USE_LATE_SENDER :
		       USE_UNEXPLAINED;
}

bool profile_next(const struct job *job, const struct thread *thread, struct moment *moment)
{
	const struct process_profile *profile = &job->processes[thread->process].profile;
	uint64_t from = thread_clamp(thread, profile->from), to = thread_clamp(thread, profile->to);

	for (size_t i = moment->next; i < thread->sample_count; i++) {
		const struct sample *sample = &thread->samples[i];
		bool same_stack = i && i == moment->next && sample->stack == sample[-1].stack;

		moment->start = max_u64(slot_start(thread, i), from);
		moment->ns = elapsed(moment->start, min_u64(slot_start(thread, i + 1), to));
		if (!moment->ns || sample->state == SAMPLE_NONE)
			continue;
		moment->stack = same_stack ? moment->stack : stack_at(job, thread, i);
		/* Where no stack could be taken, the record repeats an earlier one. */
		if (!thread->is_exact && moment->stack &&
		    moment->stack->site->role == CALL_START_UP &&
		    moment->start >= profile->start_up_end)
			moment->stack = NULL;
		moment->cpu_wait_ns = moment->ns * sample->cpu_wait / UINT8_MAX;
		moment->use = use_of(sample, moment->stack);
		moment->waited_for = sample->explanation == PEER_LATE ? sample->rank : NO_RANK;
		moment->follows_a_call = sample->follows_a_call;
		moment->next = i + 1;
		return true;
	}
	return false;
}

static void free_profile(struct process *process)
{
	for (size_t i = 0; i < process->profile.thread_count; i++) {
		struct thread *thread = &process->profile.threads[i];

		free(thread->samples);
		free(thread->paths.bytes);
		series_free(&thread->inside);
		series_free(&thread->calls);
	}
	free(process->profile.threads);
}

const struct part profile_part = { .read = read_profile,
				   .finish = finish,
				   .free_process = free_profile };
