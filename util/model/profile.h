/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PROFILE_H
#define UTIL_MODEL_PROFILE_H

/*
 * The profile says what each thread was doing over time, and whom it was waiting for. Times are
 * since 1970. Every thread has one sample in each slot of time, at instants that all ranks share;
 * src/record/samples.h defines slots and their levels. An exact thread, which the MPI layer timed,
 * also has exact totals, and its samples only say how those divide.
 */

#include "util/command/packed.h"
#include "util/model/series.h"
#include "util/model/stacks.h"

/*
 * That a thread waits is measured. The reason is inferred from what its peer did at that instant.
 */
enum time_use {
	USE_OUTSIDE, /* The thread computes, sleeps, or waits in some other way. */
	USE_WORKING, /* The thread is in calls that post, complete or set up. */
	/* The thread waits for a peer that communicates too. All later values are also waits. */
	USE_TRANSFER,
	USE_LATE_SENDER,
	USE_LATE_RECEIVER,
	USE_COLLECTIVE,
	USE_UNEXPLAINED,
	USE_COUNT,
};

struct times {
	uint64_t ns[USE_COUNT];
	uint64_t whole; /* This is the sum of ns. */
	uint64_t cpu_wait; /* This time without a CPU overlaps the other uses. */
	uint64_t samples;
	uint64_t late; /* In this part of the waiting, a known rank was not communicating. */
};

struct call_totals {
	uint64_t count;
	uint64_t empty; /* This counts the tests and probes that found nothing. */
	/* These are the bytes sent, or for a call that only receives, those received. */
	uint64_t bytes;
	uint64_t sent_bytes;
	uint64_t received_bytes;
	struct record_mpi_usage fabric;
};

/* These are the totals of one thread's MPI calls along one call path. */
struct timed_path {
	/* The stack is NULL for calls whose call site did not fit in the record. */
	const struct stack *stack;
	uint64_t ns; /* This includes a call that is in progress. */
	struct call_totals calls;
	bool waits; /* The call blocks until peers act, or most of its polls are empty. */
	bool lacks_callers;
};

/* The kernel counted these times over span_ns, which is 0 if they are unknown. */
struct cpu_use {
	uint64_t span_ns;
	uint64_t running_ns;
	uint64_t waiting_ns;
};

struct sample;

struct thread {
	size_t process;
	int tid; /* The tid is 0 if unknown. */
	bool is_main;
	bool is_counted; /* Its time counts toward its rank's share. */
	bool is_exact; /* The MPI layer timed all of its calls. */
	uint64_t latest_time; /* The thread was last seen to make a call at this time. */
	uint64_t stacks_dropped;
	struct cpu_use cpu;

	uint64_t start; /* Its samples cover the time from start to end. */
	uint64_t end;
	uint64_t first_slot;
	/* Add this to a slot's time, modulo 2^64, to correct for steps of the wall clock. */
	uint64_t clock_step;
	uint32_t level;
	struct sample *samples;
	size_t sample_count;

	/* Only an exact thread has the remaining members. */
	uint64_t first_call;
	struct time_series inside; /* This is the thread's time in MPI. */
	struct time_series calls; /* This counts finished calls, except empty tests and probes. */
	struct packed_list paths; /* See PATH_EACH(). */
};

struct process_profile {
	struct thread *threads;
	size_t thread_count;
	/* This is the counted thread that communicates most, or NULL if there is no profile. */
	const struct thread *counted;
	struct cpu_use main_cpu;
	uint64_t any_inside_ns; /* This is the time in which any thread was in an MPI call. */
	bool misses_mpi; /* The process's MPI calls were not timed, so it has no profile. */
	uint64_t start_up_ns;
	uint64_t start_up_end;
	uint64_t shutdown_ns;
	/*
	 * The profile covers the window that was asked for, or else all but start-up and shutdown.
	 */
	uint64_t from;
	uint64_t to;
};

/* A moment is a sample, clipped to the time that is profiled. */
struct moment {
	uint64_t start;
	uint64_t ns;
	uint64_t cpu_wait_ns;
	enum time_use use;
	/* The stack may be NULL. Under USE_OUTSIDE it is the next call's. */
	const struct stack *stack;
	/* The chain of waits ends at this rank, which was not communicating, or at NO_RANK. */
	int waited_for;
	bool follows_a_call; /* An MPI call is known to have ended since the sample before. */
	size_t next;
};

/* Steps through a thread's moments, from a zeroed one. Returns false after the last. */
bool profile_next(const struct job *job, const struct thread *thread, struct moment *moment);

#define MOMENT_EACH(name, job, thread) \
	for (struct moment name = { 0 }; profile_next(job, thread, &(name));)

#define PATH_EACH(name, thread) PACKED_EACH (timed_path, name, &(thread)->paths)

#define THREAD_EACH(name, profile)                           \
	for (const struct thread *name = (profile)->threads; \
	     (profile)->threads && name < (profile)->threads + (profile)->thread_count; name++)

static inline uint64_t thread_clamp(const struct thread *thread, uint64_t time)
{
	return max_u64(min_u64(time, thread->end), thread->start);
}

/*
 * Returns whether the thread had a CPU, or wanted one, for most of its time, or true if that is
 * unknown.
 */
static inline bool cpu_is_mostly_used(struct cpu_use cpu)
{
	return cpu.running_ns + cpu.waiting_ns >= cpu.span_ns / 2;
}

static inline bool is_waiting(enum time_use use)
{
	return use >= USE_TRANSFER;
}

#endif
