/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/profile.h"

#include <stdlib.h>

/* A large job's samples are thinned further, as its processes would have done in a longer run. */
#define MOST_SAMPLES_OF_JOB (8 << 20)
#define LEAST_SAMPLES_OF_THREAD 256
#define LONGEST_CHAIN 256

enum explanation { UNEXPLORED, BEING_EXPLORED, PEER_LATE, PEER_COMMUNICATING, PEER_UNKNOWN };

struct sample {
	int rank; /* the peer; once explored, the rank that was late */
	uint16_t stack;
	uint8_t state : 4;
	uint8_t explanation : 4;
	uint8_t cpu_wait;
};

static uint64_t slot_start(const struct thread *thread, size_t index)
{
	return (thread->first_slot + index) * slot_length(thread->level);
}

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

static int rank_of_peer(const struct job *job, uint32_t peer)
{
	if (peer & SAMPLE_PEER_IS_RANK)
		return (int)(peer & ~SAMPLE_PEER_IS_RANK);
	return peer ? job_peer(job, peer)->rank : NO_RANK;
}

static void copy_samples(const struct job *job, struct thread *thread,
			 const struct record_samples *block)
{
	size_t first = (size_t)block->index * SAMPLES_PER_BLOCK;

	for (size_t i = 0; i < SAMPLES_PER_BLOCK && first + i < thread->sample_count; i++) {
		const struct record_sample *from = &block->samples[i];

		if (from->state < SAMPLE_STATE_COUNT)
			thread->samples[first + i] =
				(struct sample){ .rank = rank_of_peer(job, from->peer),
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
		.latest_id = block->latest_stack,
		.latest_time = block->latest_time + offset,
		.latest_kind = block->latest_kind <= LATEST_PRESUMED ? block->latest_kind : 0,
		.in_call = block->in_call_since ? block->in_call_code : 0,
		.in_call_since = block->in_call_since ? block->in_call_since + offset : 0,
		.stacks_wanted = block->stacks_wanted,
		.stacks_taken = block->stacks_taken,
		.start = record->header->started + offset,
		.end = min_u64(block->observed, record->now) + offset,
		.first_slot = block->first_slot,
		.level = block->level,
		.sample_count = is_plausible ? block->sample_count : 0,
	};
}

/* Threads are numbered from 1 in the order of their blocks. */
static void merge(struct job *job, const struct record *record, size_t process)
{
	struct process_profile *profile = PUSH(job->profile->processes, job->profile->count);
	size_t most = max_u64(MOST_SAMPLES_OF_JOB / max_u64((uint64_t)job->size, process + 1),
			      LEAST_SAMPLES_OF_THREAD);

	RECORD_EACH (record_thread, block, record->header, BLOCK_THREAD) {
		struct thread *thread;

		if (profile->thread_count == MOST_SAMPLED_THREADS)
			break;
		thread = PUSH(profile->threads, profile->thread_count);
		*thread = thread_from(block, record);
		thread->process = process;
		thread->samples = must_calloc(thread->sample_count + 1, sizeof(struct sample));
	}
	RECORD_EACH (record_samples, block, record->header, BLOCK_SAMPLES)
		if (block->thread - 1 < profile->thread_count)
			copy_samples(job, &profile->threads[block->thread - 1], block);
	for (size_t i = 0; i < profile->thread_count; i++) {
		struct thread *thread = &profile->threads[i];

		while (thread->sample_count > most && thread->level < SLOT_LEVEL_MAX)
			halve(thread);
		thread->start = max_u64(thread->start, slot_start(thread, 0));
		thread->end = min_u64(thread->end, slot_start(thread, thread->sample_count));
	}
}

static const struct stack *stack_at(const struct job *job, const struct thread *thread,
				    size_t index)
{
	return stacks_get(job, thread->process, thread->samples[index].stack);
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

static size_t count_ordinary_calls(const struct job *job, const struct thread *thread)
{
	size_t count = 0;

	for (size_t i = 0; i < thread->sample_count; i++) {
		const struct stack *stack = stack_at(job, thread, i);

		count += stack && stack->frame_count && phase_of(stack) == CALL_PLAIN;
	}
	return count;
}

static size_t count_communicating(const struct thread *thread)
{
	size_t count = 0;

	for (size_t i = 0; i < thread->sample_count; i++)
		count += thread->samples[i].state > SAMPLE_OUTSIDE;
	return count;
}

/* A library's progress thread has no frame of the user's, and so makes no ordinary call. */
static const struct thread *choose_thread(const struct job *job,
					  const struct process_profile *profile)
{
	const struct thread *best = profile->threads;
	uint64_t best_score = 0;

	for (size_t i = 0; profile->thread_count > 1 && i < profile->thread_count; i++) {
		const struct thread *thread = &profile->threads[i];
		uint64_t calls = count_ordinary_calls(job, thread) << thread->level;
		uint64_t score = calls ? calls + UINT32_MAX : count_communicating(thread);

		if (calls && thread->is_main)
			return thread;
		if (score > best_score) {
			best = thread;
			best_score = score;
		}
	}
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
	/* The time that leads up to the first of those calls is still the run's. */
	for (size_t first = start; start < thread->sample_count; start++)
		if (thread->samples[start].state != SAMPLE_OUTSIDE ||
		    thread->samples[start].stack != thread->samples[first].stack)
			break;
	return start;
}

static uint64_t clamped(const struct thread *thread, uint64_t time)
{
	return max_u64(min_u64(time, thread->end), thread->start);
}

static void find_phases(const struct job *job, struct process_profile *profile)
{
	const struct thread *thread = profile->counted;
	size_t first = end_of_start_up(job, thread);
	const struct job_options *options = &job->options;

	profile->from = clamped(thread, slot_start(thread, first));
	profile->to = clamped(thread, slot_start(thread, start_of_shutdown(job, thread, first)));
	profile->start_up_ns = elapsed(thread->start, profile->from);
	profile->shutdown_ns = elapsed(profile->to, thread->end);
	if (options->has_window) {
		profile->from = job->start + options->from;
		profile->to = options->to ? job->start + options->to : UINT64_MAX;
	}
}

static const struct thread *thread_of_rank(const struct job *job, int rank)
{
	const struct process *process = rank == NO_RANK ? NULL : job_process_of(job, rank);

	return process ? job->profile->processes[process - job->processes].counted : NULL;
}

static struct sample *sample_at(const struct thread *thread, uint64_t time)
{
	uint64_t index = thread ? time / slot_length(thread->level) - thread->first_slot : 0;

	return thread && index < thread->sample_count ? &thread->samples[index] : NULL;
}

/* Where the transfer names no peer: the other of two ranks, or else the busiest if it is busy. */
static int likely_peer(const struct job *job, const struct thread *thread, uint64_t time)
{
	int busiest = job->profile->busiest_rank;
	const struct sample *sample;

	if (job->process_count == 2)
		return job->processes[!thread->process].rank;
	sample = sample_at(thread_of_rank(job, busiest), time);
	return sample && sample->state == SAMPLE_OUTSIDE ? busiest : NO_RANK;
}

/* Follows a wait from peer to peer, at one instant, to a rank that is not waiting itself. */
static void explore(const struct job *job, const struct thread *thread, struct sample *sample,
		    uint64_t time)
{
	enum explanation explanation = PEER_UNKNOWN;
	struct sample *chain[LONGEST_CHAIN];
	size_t length = 0;
	int rank = NO_RANK;

	while (sample && sample->state >= SAMPLE_WAITING && !sample->explanation &&
	       length < LONGEST_CHAIN) {
		sample->explanation = BEING_EXPLORED;
		chain[length++] = sample;
		rank = sample->rank != NO_RANK ? sample->rank : likely_peer(job, thread, time);
		thread = thread_of_rank(job, rank);
		sample = sample_at(thread, time);
	}
	if (sample && sample->state == SAMPLE_OUTSIDE) {
		explanation = PEER_LATE;
	} else if (sample &&
		   (sample->state == SAMPLE_WORKING || sample->explanation == BEING_EXPLORED)) {
		/* A peer that lacks a CPU only seems to be communicating. */
		explanation = sample->cpu_wait < UINT8_MAX / 2 ? PEER_COMMUNICATING : PEER_UNKNOWN;
	} else if (sample && sample->explanation) {
		explanation = sample->explanation;
		rank = sample->rank;
	}
	while (length--) {
		chain[length]->explanation = explanation & 15U;
		chain[length]->rank = explanation == PEER_LATE ? rank : NO_RANK;
	}
}

/* Some waits show only in the call: a blocking probe posts peeks, which looks like work. */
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

static void find_busiest(const struct job *job)
{
	uint64_t most = 0;

	job->profile->busiest_rank = NO_RANK;
	for (size_t i = 0; i < job->process_count; i++) {
		const struct thread *thread = job->profile->processes[i].counted;
		uint64_t outside = 0;

		if (!thread)
			continue;
		MOMENT_EACH(moment, job, thread)
		outside += moment.use == USE_OUTSIDE ? moment.ns : 0;
		if (outside > most) {
			most = outside;
			job->profile->busiest_rank = job->processes[i].rank;
		}
	}
}

static void finish(struct job *job)
{
	struct process_profile *profiles = job->profile->processes;

	for (struct process_profile *profile = profiles; profile < profiles + job->process_count;
	     profile++) {
		for (size_t i = 0; i < profile->thread_count; i++) {
			struct thread *thread = &profile->threads[i];

			thread->latest = stacks_get(job, thread->process, thread->latest_id);
			settle_states(job, thread);
		}
		profile->counted = choose_thread(job, profile);
		if (profile->counted)
			find_phases(job, profile);
	}
	find_busiest(job);
	for (size_t process = 0; process < job->process_count; process++) {
		const struct thread *thread = profiles[process].counted;

		for (size_t i = 0; thread && i < thread->sample_count; i++)
			explore(job, thread, &thread->samples[i],
				slot_instant(thread->first_slot + i, thread->level));
	}
}

static enum time_use use_of(const struct sample *sample, const struct stack *stack)
{
	if (sample->state < SAMPLE_WAITING)
		return sample->state == SAMPLE_WORKING ? USE_WORKING : USE_OUTSIDE;
	if (sample->explanation == PEER_COMMUNICATING)
		return USE_TRANSFER;
	if (stack && stack->site->role == CALL_COLLECTIVE)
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
	const struct process_profile *profile = &job->profile->processes[thread->process];
	uint64_t from = clamped(thread, profile->from), to = clamped(thread, profile->to);

	for (size_t i = moment->next; i < thread->sample_count; i++) {
		const struct sample *sample = &thread->samples[i];
		bool same_stack = i && i == moment->next && sample->stack == sample[-1].stack;

		moment->start = max_u64(slot_start(thread, i), from);
		moment->ns = elapsed(moment->start, min_u64(slot_start(thread, i + 1), to));
		if (!moment->ns || sample->state == SAMPLE_NONE)
			continue;
		moment->stack = same_stack ? moment->stack : stack_at(job, thread, i);
		/* Where no stack could be taken, the record repeats an earlier one. */
		if (moment->stack && moment->stack->site->role == CALL_START_UP &&
		    moment->start >= profile->counted->start + profile->start_up_ns)
			moment->stack = NULL;
		moment->cpu_wait_ns = moment->ns * sample->cpu_wait / UINT8_MAX;
		moment->use = use_of(sample, moment->stack);
		moment->waited_for = sample->explanation == PEER_LATE ? sample->rank : NO_RANK;
		moment->next = i + 1;
		return true;
	}
	return false;
}

static void free_profile(struct job *job)
{
	for (size_t i = 0; i < job->profile->count; i++) {
		struct process_profile *profile = &job->profile->processes[i];

		for (size_t j = 0; j < profile->thread_count; j++)
			free(profile->threads[j].samples);
		free(profile->threads);
	}
	free(job->profile->processes);
}

const struct part profile_part = { sizeof(struct profile), merge, finish, free_profile };
