/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PROFILE_PARTS_H
#define UTIL_MODEL_PROFILE_PARTS_H

/* The files that build the profile share these declarations. */

#include "util/model/job.h"

enum wait_reason { UNEXPLORED, BEING_EXPLORED, PEER_LATE, PEER_COMMUNICATING, PEER_UNKNOWN };

struct sample {
	int rank; /* This is the peer, or under PEER_LATE the rank that was late. */
	/* This is the id of a stack, or of a record_mpi_site if the thread is_exact. */
	uint16_t stack;
	uint8_t state : 4; /* This is an enum sample_state. */
	uint8_t explanation : 3;
	uint8_t follows_a_call : 1;
	uint8_t cpu_wait;
};

static inline uint64_t slot_start(const struct thread *thread, size_t index)
{
	return (thread->first_slot + index) * slot_length(thread->level) + thread->clock_step;
}

static inline const struct stack *stack_at(const struct job *job, const struct thread *thread,
					   size_t index)
{
	return (thread->is_exact ? site_stack_of : stack_of)(&job->processes[thread->process],
							     thread->samples[index].stack);
}

static inline struct cpu_use cpu_use_of(const struct record_thread *block)
{
	return (struct cpu_use){ block->cpu_span_ns, min_u64(block->cpu_ns, block->cpu_span_ns),
				 min_u64(block->cpu_wait_ns, block->cpu_span_ns) };
}

/* mpi_profile.c defines these. */
/*
 * Adds the MPI layer's threads, with up to most samples each, and sets the times of start-up and
 * shutdown.
 */
void mpi_profile_read(const struct job *job, const struct record *record, struct process *process,
		      size_t most);
/* Gives all threads that the MPI layer timed the same sampling instants, and sets is_counted. */
void mpi_profile_finish(struct job *job);

#endif
