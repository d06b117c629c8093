/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/intercept.h"

#include <assert.h>

#include "prov/mpi/lifetime.h"
#include "prov/mpi/requests.h"

static_assert(sizeof(struct record_mpi_usage) == sizeof(struct fiscope_usage),
	      "the core adds to a site's usage");

mpi_function *originals[MPI_CALL_COUNT][FORM_COUNT];

static void set_busy(struct mpi_thread *thread)
{
	thread->is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void lock_if_shared(struct mpi_thread *thread)
{
	thread->holds_lock = LOAD(layer.is_shared);
	if (unlikely(thread->holds_lock))
		pthread_mutex_lock(&layer.lock);
}

/* An exception, a jump or a cancellation has left the call, at a time that is not known. */
static void abandon(struct mpi_thread *thread)
{
	if (!thread->frame)
		return;
	lock_if_shared(thread);
	thread->op->flags = OP_FAILED;
	thread->op->ended = thread->op->began;
	thread->site->errors++;
	intercept_leave(thread, call_is_profiled(mpi_calls[thread->op->call].kind), true);
}

/* NULL if the call is not to be recorded. */
static NOINLINE struct mpi_thread *thread_slowly(void)
{
	if (LOAD_ACQUIRE(layer.phase) == PHASE_WAITING)
		lifetime_start(abandon);
	if (LOAD_ACQUIRE(layer.phase) == PHASE_OVER)
		return NULL;
	return own_mpi_thread ? own_mpi_thread : threads_arrive();
}

/* For a call that comes early, or while another seems to be in progress. */
static NOINLINE bool is_recorded(struct mpi_thread *thread, struct origin origin,
				 const struct record_mpi_site *site, uint64_t now)
{
	enum mpi_kind kind = mpi_calls[origin.call].kind;

	if (thread->frame) {
		/* With no callers to tell, a deeper call is taken to be nested in the other. */
		if (site->flags & SITE_LACKS_CALLERS && origin.stack < thread->frame)
			return false;
		*thread->usage = thread->usage_outside;
		abandon(thread);
		set_busy(thread);
	}
	if (kind != MPI_KIND_INIT)
		lifetime_catch_up(now);
	return kind != MPI_KIND_QUERY;
}

struct mpi_thread *intercept_enter(enum mpi_call call, const void *frame, uintptr_t return_address)
{
	const struct origin origin = { call, frame, return_address };
	bool is_running = LOAD_ACQUIRE(layer.phase) == PHASE_RUNNING;
	struct mpi_thread *thread = own_mpi_thread;
	struct record_mpi_site *site;
	uint64_t now;

	if (unlikely(!thread || !is_running))
		thread = thread_slowly();
	if (unlikely(!thread || thread->is_busy))
		return NULL;
	now = fiscope_now();
	set_busy(thread);
	site = sites_find(&thread->sites, origin);
	if (unlikely(!site) ||
	    (unlikely(thread->frame || !is_running) && !is_recorded(thread, origin, site, now))) {
		thread->is_busy = false;
		return NULL;
	}
	lock_if_shared(thread);
	site->count++;
	thread->frame = frame;
	thread->site = site;
	thread->to = NULL;
	thread->op = &thread->record->latest[thread->record->calls % MPI_LATEST_CALLS];
	*thread->op = (struct record_mpi_op){ .began = now,
					      .site = site->id,
					      .call = (uint16_t)call,
					      .destination = RANK_NONE,
					      .source = RANK_NONE };
	thread->usage_outside = *thread->usage;
	*thread->usage = (struct fiscope_usage *)&site->fabric;
	return thread;
}

static NOINLINE void move_to_whole_site(struct mpi_thread *thread, uintptr_t return_address,
					uint64_t now)
{
	struct origin origin = { thread->op->call, thread->frame, return_address };
	struct record_mpi_site *site = sites_for_long_call(&thread->sites, origin, thread->site,
							   elapsed(thread->op->began, now));

	thread->site->count--;
	site->count++;
	thread->op->site = site->id;
	thread->site = site;
}

bool intercept_return(struct mpi_thread *thread, const void *frame, uintptr_t return_address)
{
	uint64_t now = fiscope_now();

	/* Another coroutine of this thread may have called MPI meanwhile. */
	if (unlikely(thread->frame != frame))
		return false;
	set_busy(thread);
	*thread->usage = thread->usage_outside;
	if (unlikely(thread->site->flags & SITE_LACKS_CALLERS))
		move_to_whole_site(thread, return_address, now);
	lock_if_shared(thread);
	thread->op->ended = max_u64(now, thread->op->began);
	return true;
}

static int32_t peer_of(const struct record_mpi_op *op)
{
	if (mpi_calls[op->call].kind == MPI_KIND_COLLECTIVE)
		return RANK_NONE;
	return op->source != RANK_NONE ? op->source : op->destination;
}

/* A receive is more often what a wait lasts for than a send is. */
static int32_t awaited_peer(const struct mpi_thread *thread)
{
	const struct given *given = thread->requests.bytes;
	int32_t peer = RANK_NONE;

	if (mpi_calls[thread->op->call].kind != MPI_KIND_COMPLETION)
		return peer_of(thread->op);
	for (size_t i = 0; i < thread->request_count; i++) {
		const struct record_mpi_op *op =
			given[i].request ? &given[i].request->record->op : NULL;

		if (op && op->source != RANK_NONE)
			return op->source;
		if (op && peer == RANK_NONE)
			peer = peer_of(op);
	}
	return peer;
}

void intercept_extend_series(struct mpi_thread *thread)
{
	mpi_series_extend(&thread->series, thread->record, thread->op, awaited_peer(thread));
}
