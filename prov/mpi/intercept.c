/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These are the slow paths of intercept.h. src/record/mpi.h defines a site. */
#include "prov/mpi/intercept.h"

#include <assert.h>

#include "prov/mpi/lifetime.h"
#include "prov/mpi/requests.h"

static_assert(sizeof(struct record_mpi_usage) == sizeof(struct fiscope_usage),
	      "the core adds to a site's usage");

mpi_function *originals[MPI_CALL_COUNT][FORM_COUNT];

/* If layer.is_shared, these hold how many threads are in an MPI call, and when one last left. */
static unsigned int threads_inside;
static uint64_t last_left;

static void unlock(struct mpi_thread *thread)
{
	thread->holds_lock = false;
	pthread_mutex_unlock(&layer.lock);
}

void intercept_publish_shared(struct mpi_thread *thread, bool is_profiled)
{
	/* The first thread may be in a call that began before layer.is_shared was set. */
	if (is_profiled && !threads_inside && layer.record->inside_since)
		threads_inside = 1;
	if (is_profiled && !threads_inside++)
		layer.record->inside_since = max_u64(thread->op->began, last_left);
	unlock(thread);
}

void intercept_leave_shared(struct mpi_thread *thread, bool is_profiled)
{
	uint64_t since = layer.record->inside_since;

	if (is_profiled) {
		last_left = max_u64(last_left, thread->op->ended);
		threads_inside -= !!threads_inside;
	}
	if (since && is_profiled && !threads_inside) {
		layer.record->inside_since = 0;
		layer.record->inside_ns += elapsed(since, last_left);
	}
	unlock(thread);
}

/* An exception, a jump or a cancellation has left the call, at a time that is not known. */
static void abandon(struct mpi_thread *thread)
{
	if (!thread->frame)
		return;
	intercept_lock(thread, 0);
	thread->op->flags = OP_FAILED;
	thread->op->ended = thread->op->began;
	thread->site->errors++;
	intercept_leave(thread, call_is_profiled(mpi_calls[thread->op->call].kind), true);
}

struct mpi_thread *intercept_find_thread(void)
{
	if (LOAD_ACQUIRE(layer.phase) == PHASE_WAITING)
		lifetime_start(abandon);
	if (LOAD_ACQUIRE(layer.phase) == PHASE_OVER)
		return NULL;
	return own_mpi_thread ? own_mpi_thread : threads_add_current();
}

bool intercept_admits(struct mpi_thread *thread, struct origin origin,
		      const struct record_mpi_site *site, uint64_t now)
{
	enum mpi_kind kind = mpi_calls[origin.call].kind;

	if (thread->frame) {
		/*
		 * With no callers to show whether MPI made this call, one that is deeper in the
		 * stack is assumed to be nested in the call in progress.
		 */
		if (site->flags & SITE_LACKS_CALLERS && origin.stack < thread->frame)
			return false;
		*thread->usage = thread->usage_outside;
		abandon(thread);
		intercept_set_busy(thread, true);
	}
	if (kind != MPI_KIND_INIT)
		lifetime_catch_up(now);
	return kind != MPI_KIND_QUERY;
}

void intercept_find_callers(struct mpi_thread *thread, uintptr_t return_address, uint64_t now)
{
	struct origin origin = { thread->op->call, thread->frame, return_address };
	struct record_mpi_site *site = sites_for_long_call(&thread->sites, origin, thread->site,
							   elapsed(thread->op->began, now));

	thread->site->count--;
	site->count++;
	thread->op->site = site->id;
	thread->site = site;
}

static int32_t peer_of(const struct record_mpi_op *op)
{
	if (mpi_calls[op->call].kind == MPI_KIND_COLLECTIVE)
		return RANK_NONE;
	return op->source != RANK_NONE ? op->source : op->destination;
}

/* A wait is more often held up by a receive than by a send. */
static struct mpi_awaited awaited_peer(const struct mpi_thread *thread)
{
	const struct given *given = thread->requests.bytes;
	struct mpi_awaited awaited = { RANK_NONE, false };

	if (mpi_calls[thread->op->call].kind != MPI_KIND_COMPLETION)
		return (struct mpi_awaited){ peer_of(thread->op), thread->op->source != RANK_NONE };
	for (size_t i = 0; i < thread->request_count; i++) {
		const struct record_mpi_op *op =
			given[i].request ? &given[i].request->record->op : NULL;

		if (op && op->source != RANK_NONE)
			return (struct mpi_awaited){ op->source, true };
		if (op && awaited.peer == RANK_NONE)
			awaited.peer = peer_of(op);
	}
	return awaited;
}

void intercept_extend_series(struct mpi_thread *thread)
{
	mpi_series_extend(&thread->series, thread->record, thread->op, awaited_peer(thread));
}
