/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_INTERCEPT_H
#define PROV_MPI_INTERCEPT_H

/*
 * These steps record the site (the function and call path) and the time of every MPI call. A
 * wrapper takes them in order. An op is a call's record_mpi_op, and src/record/computing.h defines
 * an interval.
 */

#include "prov/core/clock.h"
#include "prov/mpi/channels.h"
#include "prov/mpi/threads.h"
#include "prov/mpi/visits.h"

/*
 * MPI's arguments are all integers and pointers, which x86-64 and aarch64 pass in whole registers and
 * stack slots, so one type fits every function.
 */
typedef int mpi_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			 uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			 uintptr_t);

typedef int mpi_wrapper(uintptr_t first, ...);

enum form { FORM_PLAIN, FORM_LARGE, FORM_COUNT };

extern mpi_function *originals[MPI_CALL_COUNT][FORM_COUNT] __attribute__((visibility("hidden")));

#define MPI_CALL(name, ...) mpi_wrapper wrap_##name;
#define MPI_CALL_C(name, ...) mpi_wrapper wrap_##name, wrap_##name##_c;
#include "src/record/mpi_calls.def"

/* These are the slow paths of the steps below. */

/*
 * Handles a thread's first call, and any before MPI runs. Returns NULL if the call is not recorded.
 */
struct mpi_thread *intercept_find_thread(void);
/*
 * Returns whether to record a call that comes before MPI runs, or while another seems in progress.
 */
bool intercept_admits(struct mpi_thread *thread, struct origin origin,
		      const struct record_mpi_site *site, uint64_t now);
void intercept_find_callers(struct mpi_thread *thread, uintptr_t return_address, uint64_t now);
void intercept_extend_series(struct mpi_thread *thread);
/* The two _shared functions also release layer.lock. */
void intercept_publish_shared(struct mpi_thread *thread, bool is_profiled);
void intercept_leave_shared(struct mpi_thread *thread, bool is_profiled);

/*
 * A signal handler on this thread must see is_busy change in order with the state that it guards.
 */
static inline void intercept_set_busy(struct mpi_thread *thread, bool is_busy)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	thread->is_busy = is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Reads the clock again after locking, so that all threads' times are in the order of the lock. */
static inline uint64_t intercept_lock(struct mpi_thread *thread, uint64_t now)
{
	if (likely(!LOAD(layer.is_shared)))
		return now;
	pthread_mutex_lock(&layer.lock);
	thread->holds_lock = true;
	return clock_read(layer.clock_scale);
}

/* Begins the thread's op, and locks the layer. Returns NULL if the call is not recorded. */
static inline struct mpi_thread *intercept_enter(struct origin origin)
{
	bool is_running = LOAD_ACQUIRE(layer.phase) == PHASE_RUNNING;
	struct mpi_thread *thread = own_mpi_thread;
	struct record_mpi_site *site;
	struct record_mpi_op *op;
	uint64_t now;

	if ((unlikely(!thread || !is_running) && !(thread = intercept_find_thread())) ||
	    unlikely(thread->is_busy))
		return NULL;
	now = clock_read(layer.clock_scale);
	intercept_set_busy(thread, true);
	site = sites_find(&thread->sites, origin);
	if (unlikely(!site) || (unlikely(thread->frame || !is_running) &&
				!intercept_admits(thread, origin, site, now))) {
		intercept_set_busy(thread, false);
		return NULL;
	}
	if (unlikely(computing_is_due(&thread->computing, now)))
		computing_enter_mpi(&thread->computing, site->id, now);
	now = intercept_lock(thread, now);
	op = &thread->record->latest[thread->record->calls % MPI_LATEST_CALLS];
	*op = (struct record_mpi_op){ .began = now,
				      .site = site->id,
				      .call = (uint16_t)origin.call,
				      .destination = RANK_NONE,
				      .source = RANK_NONE };
	site->count++;
	thread->frame = origin.stack;
	thread->op = op;
	thread->site = site;
	thread->to = NULL;
	thread->raised = 0;
	thread->usage_outside = *thread->usage;
	*thread->usage = (struct fiscope_usage *)&site->fabric;
	return thread;
}

/* Makes the op visible to readers, and unlocks the layer. */
static inline void intercept_publish(struct mpi_thread *thread, bool is_profiled, bool polls)
{
	struct record_mpi_thread *record = thread->record;

	if (!polls)
		record->polling_since = 0;
	STORE_RELEASE(record->calls, record->calls + 1);
	if (unlikely(thread->holds_lock))
		intercept_publish_shared(thread, is_profiled);
	else if (is_profiled)
		layer.record->inside_since = thread->op->began;
	intercept_set_busy(thread, false);
}

/* Ends the op, and locks the layer. Returns false if the call was already counted as abandoned. */
static inline bool intercept_return(struct mpi_thread *thread, struct origin origin)
{
	uint64_t now = clock_read(layer.clock_scale);

	/* Another coroutine of this thread may have called MPI meanwhile. */
	if (unlikely(thread->frame != origin.stack))
		return false;
	intercept_set_busy(thread, true);
	*thread->usage = thread->usage_outside;
	if (unlikely(thread->site->flags & SITE_LACKS_CALLERS))
		intercept_find_callers(thread, origin.return_address, now);
	if (unlikely(computing_is_due(&thread->computing, now)))
		computing_leave_mpi(&thread->computing, thread->op, now);
	now = intercept_lock(thread, now);
	thread->op->ended = max_u64(now, thread->op->began);
	return true;
}

/* A loop that does nothing but test is waiting, also between its calls. */
static inline void intercept_count_polling_gap(struct mpi_thread *thread)
{
	const struct record_mpi_thread *record = thread->record;
	uint64_t gap =
		thread->op->began - record->latest[(record->calls - 2) % MPI_LATEST_CALLS].ended;

	if (gap < MAX_POLLING_GAP_NS)
		thread->interval_inside_ns += gap;
}

static inline void intercept_count_poll(struct mpi_thread *thread, bool is_empty, uint64_t ns)
{
	struct record_mpi_thread *record = thread->record;

	if (record->polling_since)
		intercept_count_polling_gap(thread);
	if (!is_empty) {
		record->polling_since = 0;
		return;
	}
	if (!record->polling_since) {
		record->polls = record->polling_ns = 0;
		record->polling_since = thread->op->began;
	}
	thread->site->empty++;
	record->polls++;
	record->polling_ns += ns;
}

static inline void intercept_count_time(struct mpi_thread *thread, bool is_profiled, bool polls,
					enum mpi_op_flag outcome)
{
	uint64_t began = thread->op->began, ended = thread->op->ended, ns = ended - began;
	struct record_mpi_site *site = thread->site;

	if (outcome)
		thread->op->flags = outcome;
	site->ns += ns;
	if (unlikely(ns > site->longest_ns))
		site->longest_ns = ns;
	if (!is_profiled)
		return;
	thread->interval_inside_ns += ns;
	if (unlikely(ended >= thread->series.next_instant))
		intercept_extend_series(thread);
	thread->record->ns += ns;
	thread->series.calls += outcome != OP_EMPTY;
	if (polls)
		intercept_count_poll(thread, outcome == OP_EMPTY, ns);
}

/* The time in MPI_Init and MPI_Finalize belongs to no interval. */
static inline void intercept_end_interval(struct mpi_thread *thread, bool is_profiled)
{
	struct record_mpi_site *site = thread->site;
	uint64_t inside = thread->interval_inside_ns, ended = thread->op->ended;
	uint64_t outside =
		elapsed(thread->interval_began + inside, is_profiled ? ended : thread->op->began);

	site->interval_outside_ns += outside;
	site->interval_inside_ns += inside;
	thread->interval_began = ended;
	thread->interval_inside_ns = 0;
	if (unlikely(visit_is_due(site)))
		visits_add(site, outside, inside, ended);
	if (unlikely(thread->computing.open_samples))
		computing_end_interval(&thread->computing, site->id, outside);
}

/*
 * Counts independent file I/O as time outside MPI, since other ranks wait for it as they do for
 * computing.
 */
static inline void intercept_set_file_access_apart(struct mpi_thread *thread)
{
	uint64_t ns = thread->op->ended - thread->op->began;

	thread->site->interval_outside_ns += ns;
	thread->interval_inside_ns -= ns;
	thread->interval_began += ns;
}

/* Unlocks the layer. */
static inline void intercept_leave(struct mpi_thread *thread, bool is_profiled, bool has_failed)
{
	if (unlikely(has_failed) && thread->to)
		channel_uncount_send(thread->to, thread->op->send_tag);
	thread->frame = NULL;
	if (unlikely(thread->holds_lock)) {
		intercept_leave_shared(thread, is_profiled);
	} else if (is_profiled) {
		layer.record->inside_since = 0;
		layer.record->inside_ns += thread->op->ended - thread->op->began;
	}
	intercept_set_busy(thread, false);
}

#endif
