/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PROFILE_H
#define UTIL_MODEL_PROFILE_H

/* What each thread was doing over time, and whom it was waiting for. Times are since 1970. */

#include "util/model/stacks.h"

/* Whether a thread waits is measured. Why is inferred, from what its peer did at that instant. */
enum time_use {
	USE_OUTSIDE, /* computing, sleeping, or waiting where libfabric is not polled */
	USE_WORKING, /* in calls that post, complete or set up */
	USE_TRANSFER, /* from here on, waiting: for a peer that was communicating too */
	USE_LATE_SENDER,
	USE_LATE_RECEIVER,
	USE_COLLECTIVE,
	USE_UNEXPLAINED,
	USE_COUNT,
};

struct sample;

struct thread {
	size_t process;
	int tid;
	bool is_main;
	const struct stack *latest; /* NULL if none was taken */
	uint64_t latest_time;
	enum latest_stack latest_kind;
	enum fiscope_op_code
		in_call; /* the call that ticks have found it in since the next; or 0 */
	uint64_t in_call_since;
	uint64_t stacks_wanted;
	uint64_t stacks_taken;

	uint64_t start; /* of its first sample, and the end of its last */
	uint64_t end;
	uint64_t first_slot;
	uint32_t level;
	uint32_t latest_id;
	struct sample *samples;
	size_t sample_count;
};

struct process_profile {
	struct thread *threads;
	size_t thread_count;
	/* The one that stands for the process: the main one, unless it leaves the fabric to others. */
	const struct thread *counted;
	uint64_t start_up_ns;
	uint64_t shutdown_ns;
	uint64_t from; /* what is profiled: the window that was asked for, or all but those two */
	uint64_t to;
};

struct profile {
	struct process_profile *processes;
	size_t count;
	int busiest_rank; /* it communicates least */
};

/* A sample, cut to the time that is profiled. */
struct moment {
	uint64_t start;
	uint64_t ns;
	uint64_t cpu_wait_ns;
	enum time_use use;
	const struct stack *stack; /* NULL if unknown; under USE_OUTSIDE, that of the next call */
	int waited_for; /* the rank that was not communicating, at the end of the chain; or NO_RANK */
	size_t next;
};

/* Steps through a thread's moments, from a zeroed one. Returns false after the last. */
bool profile_next(const struct job *job, const struct thread *thread, struct moment *moment);

#define MOMENT_EACH(name, job, thread) \
	for (struct moment name = { 0 }; profile_next(job, thread, &(name));)

static inline bool is_waiting(enum time_use use)
{
	return use >= USE_TRANSFER;
}

#endif
