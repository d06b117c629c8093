/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is recorded of every call: its site, its time, and the objects that it takes and returns. */

#include "prov/mpi/intercept.h"

#include <assert.h>

#include "prov/mpi/channels.h"
#include "prov/mpi/comms.h"
#include "prov/mpi/errors.h"
#include "prov/mpi/handlers.h"
#include "prov/mpi/lifetime.h"
#include "prov/mpi/requests.h"

static_assert(sizeof(struct record_mpi_usage) == sizeof(struct fiscope_usage),
	      "the core adds to a site's usage");

/* How many threads are in a call, and when one last left. */
static unsigned int threads_inside;
static uint64_t last_left;

ALWAYS_INLINE int call_original(const struct function *function, const uintptr_t *a)
{
	return function->original(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
				  a[11], a[12], a[13]);
}

static bool is_profiled(const struct function *function)
{
	return function->kind != MPI_KIND_INIT && function->kind != MPI_KIND_FINALIZE;
}

static bool is_freed(enum argument letter)
{
	return letter == ARG_FREED_COMM || letter == ARG_FREED_WINDOW || letter == ARG_FREED_FILE;
}

/* The handle that an argument is, or that it points to. */
static uintptr_t object_handle(const struct call *call, enum argument letter)
{
	const void *pointer = call_pointer(call, letter);

	if (likely(letter == ARG_COMM || letter == ARG_WINDOW))
		return call_handle(call, letter);
	if (letter == ARG_FILE || !pointer)
		return (uintptr_t)pointer;
	return letter == ARG_FREED_FILE || letter == ARG_NEW_FILE ? *(const uintptr_t *)pointer :
								    abi_handle_at(pointer, 0);
}

static void describe(struct call *call, struct comm *comm)
{
	call->comm = comm;
	call->op->comm = comm ? comm->id : 0;
	if (call->function->handler.begin)
		call->function->handler.begin(call);
}

ALWAYS_INLINE void begin(struct mpi_thread *thread, const struct origin *origin,
			 struct record_mpi_site *site, uint64_t now)
{
	const struct function *function = origin->function;
	struct record_mpi_thread *record = thread->record;
	struct call *call = &thread->call;

	call->function = function;
	call->arguments = (uintptr_t *)origin->stack;
	call->site = site;
	call->to = call->from = NULL;
	call->sent = 0;
	call->op = &record->latest[record->calls % MPI_LATEST_CALLS];
	*call->op = (struct record_mpi_op){ .began = now,
					    .site = site->id,
					    .call = function->code,
					    .destination = RANK_NONE,
					    .source = RANK_NONE };
	describe(call, function->object ? comms_find(object_handle(call, function->object)) : NULL);
	OWNER_ADD(site->count, 1);
	if (!call_is(call, CALL_POLLS))
		STORE(record->polling_since, 0);
	STORE_RELEASE(record->calls, record->calls + 1);
	if (likely(is_profiled(function)) && !threads_inside++)
		STORE(layer.record->inside_since, max_u64(now, last_left));
	thread->usage_outside = *thread->usage;
	*thread->usage = (struct fiscope_usage *)&site->fabric;
}

static void leave(struct mpi_thread *thread, uint64_t now)
{
	struct call *call = &thread->call;
	uint64_t since = layer.record->inside_since;

	if (unlikely(call->op->flags & OP_FAILED) && call->to && !call_is(call, CALL_PERSISTENT))
		channel_uncount_send(call->to, call->op->send_tag);
	if (likely(is_profiled(call->function))) {
		last_left = max_u64(last_left, now);
		if (!--threads_inside) {
			STORE(layer.record->inside_since, 0);
			OWNER_ADD(layer.record->inside_ns, elapsed(since, last_left));
		}
	}
	call->arguments = NULL;
}

/* An exception, a jump or a cancellation has left the call, at a time that is not known. */
static NOINLINE void abandon(struct mpi_thread *thread)
{
	struct record_mpi_op *op = thread->call.op;
	bool locked = layer_lock();

	if (thread->call.arguments) {
		STORE(op->flags, OP_FAILED);
		STORE(op->ended, op->began);
		OWNER_ADD(thread->call.site->errors, 1);
		leave(thread, op->began);
	}
	layer_unlock(locked);
}

static bool found_nothing(const struct call *call)
{
	const int *found = call_pointer(call, call_has(call, ARG_FLAG) ? ARG_FLAG : ARG_DONE_COUNT);

	return call_is(call, CALL_POLLS) && found && !*found;
}

static int32_t awaited_peer(const struct call *call)
{
	if (call->function->kind == MPI_KIND_COMPLETION)
		return completion_peer(call);
	if (call->function->kind == MPI_KIND_COLLECTIVE)
		return RANK_NONE;
	return call->op->source != RANK_NONE ? call->op->source : call->op->destination;
}

ALWAYS_INLINE void add_time(struct mpi_thread *thread, uint64_t ns)
{
	struct record_mpi_thread *record = thread->record;
	struct record_mpi_site *site = thread->call.site;
	const struct record_mpi_op *op = thread->call.op;

	OWNER_ADD(site->ns, ns);
	if (ns > site->longest_ns)
		STORE(site->longest_ns, ns);
	if (likely(thread->last_ended))
		OWNER_ADD(site->before_ns, elapsed(thread->last_ended, op->began));
	thread->last_ended = op->ended;
	if (unlikely(!is_profiled(thread->call.function)))
		return;
	if (unlikely(op->ended >= thread->series.next_instant))
		mpi_series_extend(&thread->series, record, op, awaited_peer(&thread->call));
	OWNER_ADD(record->ns, ns);
	if (!(op->flags & OP_EMPTY)) {
		thread->series.calls++;
		STORE(record->polling_since, 0);
		STORE(record->site_before_polling, op->site);
		return;
	}
	OWNER_ADD(site->empty, 1);
	STORE(record->polls, record->polling_since ? record->polls + 1 : 1);
	STORE(record->polling_ns, record->polling_since ? record->polling_ns + ns : ns);
	if (!record->polling_since)
		STORE(record->polling_since, op->began);
}

static NOINLINE void track_objects(const struct call *call)
{
	enum argument letter = call->function->creation;
	uintptr_t handle = letter ? object_handle(call, letter) : abi.comm_null;

	if (handle != abi.comm_null)
		comms_add(handle,
			  letter == ARG_NEW_COMM   ? COMM_INTRA :
			  letter == ARG_NEW_WINDOW ? COMM_WINDOW :
						     COMM_FILE,
			  call->comm, call->op);
	if (call->comm && is_freed(call->function->object))
		comms_free(call->comm);
}

static NOINLINE void count_error(const struct call *call, uint64_t errors_before)
{
	errors_add(call, call->op, call->result);
	STORE(call->site->errors, errors_before + 1);
}

ALWAYS_INLINE void end(struct mpi_thread *thread, int result, uint64_t now)
{
	struct call *call = &thread->call;
	const struct function *function = call->function;
	struct record_mpi_op *op = call->op;
	uint64_t errors_before = call->site->errors;

	call->result = result;
	/* The call has shown that a communicator whose creation we did not see is valid. */
	if (unlikely(!call->comm && function->object == ARG_COMM && !result))
		describe(call, comms_adopt(call_handle(call, ARG_COMM)));
	STORE(op->flags, unlikely(result) ? OP_FAILED : found_nothing(call) ? OP_EMPTY : 0);
	STORE(op->ended, now);
	add_time(thread, elapsed(op->began, now));
	if (function->handler.end)
		function->handler.end(call);
	if (unlikely(result)) {
		count_error(call, errors_before);
	} else {
		if (call_has(call, ARG_NEW_REQUEST))
			requests_add(call);
		if (unlikely(function->creation || is_freed(function->object)))
			track_objects(call);
	}
	leave(thread, now);
}

static NOINLINE void move_to_whole_site(struct mpi_thread *thread, const struct origin *origin,
					uint64_t now)
{
	struct call *call = &thread->call;
	struct record_mpi_site *site = sites_for_long_call(&thread->sites, origin, call->site,
							   elapsed(call->op->began, now));

	STORE(call->site->count, call->site->count - 1);
	OWNER_ADD(site->count, 1);
	STORE(call->op->site, site->id);
	call->site = site;
}

/* A signal handler that runs on this thread must see the flag and the state in this order. */
static void set_busy(struct mpi_thread *thread, bool is_busy)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	thread->is_busy = is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* NULL if the call is not to be recorded. */
static NOINLINE struct mpi_thread *thread_slowly(const struct function *function)
{
	if (LOAD_ACQUIRE(layer.phase) == PHASE_WAITING)
		lifetime_start(abandon);
	if (LOAD_ACQUIRE(layer.phase) == PHASE_OVER ||
	    (LOAD(layer.phase) == PHASE_RUNNING && function->kind == MPI_KIND_QUERY))
		return NULL;
	return own_mpi_thread ? own_mpi_thread : threads_arrive();
}

/* Deals with what may stand in the way of recording a call. Returns whether it is recorded. */
static NOINLINE bool admit(struct mpi_thread *thread, const struct origin *origin,
			   const struct record_mpi_site *site, uint64_t now)
{
	if (thread->call.arguments) {
		/* With no callers to tell, a deeper call is taken to be nested in the one in progress. */
		if (site->flags & SITE_LACKS_CALLERS &&
		    origin->stack < (const void *)thread->call.arguments)
			return false;
		*thread->usage = thread->usage_outside;
		abandon(thread);
	}
	if (origin->function->kind != MPI_KIND_INIT)
		lifetime_catch_up(now);
	return origin->function->kind != MPI_KIND_QUERY;
}

int intercept(const struct function *function, uintptr_t *arguments, uintptr_t return_address)
{
	const struct origin origin = { function, arguments, return_address };
	bool is_running = LOAD_ACQUIRE(layer.phase) == PHASE_RUNNING, locked;
	struct mpi_thread *thread = own_mpi_thread;
	struct record_mpi_site *site;
	uint64_t now;
	int result;

	if (unlikely(!thread || !is_running || function->kind == MPI_KIND_QUERY))
		thread = thread_slowly(function);
	if (unlikely(!thread || thread->is_busy))
		return call_original(function, arguments);
	now = fiscope_now();
	set_busy(thread, true);
	site = sites_find(&thread->sites, &origin);
	if (unlikely(!site) || (unlikely(thread->call.arguments || !is_running) &&
				!admit(thread, &origin, site, now))) {
		set_busy(thread, false);
		return call_original(function, arguments);
	}
	locked = layer_lock();
	begin(thread, &origin, site, now);
	layer_unlock(locked);
	set_busy(thread, false);

	result = call_original(function, arguments);

	/* Another coroutine of this thread may have taken the call for abandoned. */
	if (unlikely(thread->call.arguments != arguments))
		return result;
	now = fiscope_now();
	set_busy(thread, true);
	*thread->usage = thread->usage_outside;
	if (unlikely(site->flags & SITE_LACKS_CALLERS))
		move_to_whole_site(thread, &origin, now);
	locked = layer_lock();
	end(thread, result, now);
	layer_unlock(locked);
	set_busy(thread, false);
	if (unlikely(function->kind == MPI_KIND_FINALIZE))
		fiscope_release();
	return result;
}
