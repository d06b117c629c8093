/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LIVENESS_H
#define UTIL_MODEL_LIVENESS_H

/* This says when a process last made progress, and where its threads are. Times are since 1970. */

#include "src/record/mpi.h"
#include "util/model/stacks.h"

/* A thread that has made no poll for this long has stopped polling. */
#define POLLING_NS (500 * NS_PER_MS)

/* fiscope's own thread takes less than one part in this many of a CPU. */
#define IDLE_CPU_SHARE 50

enum mpi_position { OUTSIDE_MPI, IN_MPI_CALL, IN_MPI_POLLS };

/* This is the latest state of a thread that has called MPI or libfabric. */
struct thread_state {
	int tid;
	const struct stack *stack; /* This is the current or latest call's stack, or NULL. */
	uint64_t time; /* The thread was last seen there at this time. */
	bool attached; /* The stack was taken from the running thread. */
	/* Periodic samples keep finding the thread in this libfabric call, unless it is 0. */
	unsigned int in_call;
	uint64_t in_call_since;
	/* The remaining members are known if the stack is that of an MPI call. */
	enum mpi_call call;
	enum mpi_position position;
	bool failed; /* The call returned an error. */
	uint64_t since; /* The call, or the run of empty tests and probes, began at this time. */
	uint64_t longest_ns; /* This is the longest earlier call from the same site. */
	uint64_t poll_period_ns;
	uint64_t poll_ns; /* This much of poll_period_ns is inside MPI. */
};

struct liveness {
	/* This is the last sign of life, or for a running process the time of reading. */
	uint64_t seen;
	uint64_t heartbeat;
	/* If the record is a copy, the process may have lived this much longer. */
	uint64_t staleness;
	/* This is the time of the latest completion or libfabric call other than a poll, or 0. */
	uint64_t moved;
	/* These bound the latest finished pause of a second or more between such events. */
	uint64_t pause_start;
	uint64_t pause_end;
	/* An MPI call other than an empty test or probe last began or ended then. */
	uint64_t called_mpi;
	uint64_t resumed; /* This and the next three are as in struct record_local_work. */
	uint64_t file_io;
	uint64_t thread_at_work;
	uint64_t threads_blocked;
	/* These are of the last half second or so, and 0 if unknown. */
	uint64_t window_ns;
	uint64_t window_cpu_ns;
	uint64_t window_polls;
	uint64_t window_sleeps;
	uint64_t poll_ns; /* This is the mean time of an empty libfabric poll. */
	bool has_mpi_calls; /* MPI is running, and its calls are recorded under this rank. */
	uint64_t finalize_began; /* This is 0 until MPI_Finalize begins. */
	/* Threads with a stack in the user's code come first, the most recently seen leading. */
	struct thread_state *threads;
	size_t thread_count;
};

#define EACH_THREAD_OF(name, process)                                                       \
	for (const struct thread_state *name = (process)->liveness.threads;                 \
	     name && name < (process)->liveness.threads + (process)->liveness.thread_count; \
	     name++)

static inline bool uses_cpu(const struct liveness *liveness)
{
	return liveness->window_cpu_ns > liveness->window_ns / IDLE_CPU_SHARE;
}

/* Returns the first of liveness.threads, or a zeroed one if the process has none. */
const struct thread_state *first_thread(const struct process *process);
/* Returns NULL if the process has no such thread. */
struct thread_state *thread_with_tid(const struct liveness *liveness, int tid);
/* Returns whether the stack is of a thread that MPI or another library runs for itself. */
bool is_background(const struct stack *stack);

#endif
