/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LIVENESS_H
#define UTIL_MODEL_LIVENESS_H

/* This says when a process last made progress, and where its threads are. Times are since 1970. */

#include "src/record/mpi.h"
#include "util/model/stacks.h"

/* A thread that has made no poll for this long has stopped polling. */
#define POLLING_NS (500 * NS_PER_MS)

/* fiscope's own thread takes less than this part of a CPU. */
#define IDLE_CPU_SHARE 50

enum mpi_position { OUTSIDE_MPI, IN_MPI_CALL, IN_MPI_POLLS };

/* This is the latest state of a thread that has called MPI or libfabric. */
struct thread_state {
	int tid;
	const struct stack *stack; /* of its present or latest call; NULL if none is known */
	uint64_t time; /* when it was last seen there */
	bool attached; /* The stack was taken from the running thread. */
	unsigned int in_call; /* the libfabric call that ticks keep finding it in, or 0 */
	uint64_t in_call_since;
	/* The remaining members are known if the stack is that of an MPI call. */
	enum mpi_call call;
	enum mpi_position position;
	bool failed; /* The call returned an error. */
	uint64_t since; /* when the call, or the run of empty tests and probes, began */
	uint64_t longest_ns; /* the longest of the earlier calls from this site */
	uint64_t poll_period_ns;
	uint64_t poll_ns; /* the part of that period which is inside MPI */
};

struct liveness {
	uint64_t seen; /* the last sign of life; for a process that runs, when it was read */
	uint64_t heartbeat;
	uint64_t staleness; /* how much later it may have lived, if the record is a copy */
	uint64_t
		moved; /* the latest libfabric call that was no poll, or completion; 0 if unknown */
	uint64_t pause_start; /* the latest second or more without one, of those that have ended */
	uint64_t pause_end;
	uint64_t called_mpi; /* when a call last began or ended, but for empty tests and probes */
	uint64_t resumed; /* These four are those of record_local_work. */
	uint64_t file_io;
	uint64_t thread_at_work;
	uint64_t threads_blocked;
	/* These are of the last half second or so, and 0 if unknown. */
	uint64_t window_ns;
	uint64_t window_cpu_ns;
	uint64_t window_polls;
	uint64_t window_sleeps;
	uint64_t poll_ns; /* the mean of an empty libfabric poll */
	bool has_mpi_calls; /* MPI is running, and its calls are recorded under this rank. */
	uint64_t finalize_began; /* 0 until it happens */
	struct thread_state *threads; /* The thread that says most about the program is first. */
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

/* Returns the thread that says most about the program, or a zeroed one if the process has none. */
const struct thread_state *first_thread(const struct process *process);
/* Returns NULL if the process has no such thread. */
struct thread_state *thread_with_tid(const struct liveness *liveness, int tid);
/* Returns whether the stack is of a thread that MPI or another library runs for itself. */
bool is_background(const struct stack *stack);

#endif
