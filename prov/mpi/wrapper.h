/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_WRAPPER_H
#define PROV_MPI_WRAPPER_H

/*
 * This is the body of every MPI wrapper. Its handlers are the begin and end functions that run
 * before and after MPI's own. It is inlined into the wrappers of frequent calls, with their
 * handlers, so that what does not apply to a call costs it nothing. Other calls share one copy.
 */

#include <stdarg.h>

#include "prov/mpi/comms.h"
#include "prov/mpi/errors.h"
#include "prov/mpi/intercept.h"
#include "prov/mpi/requests.h"

/* This is the handler for calls that have nothing to record before, or after, MPI runs them. */
static inline void nothing(struct call *call UNUSED)
{
}

static inline int call_original(const struct call *call)
{
	typedef int register_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
				      uintptr_t);
	const uintptr_t *a = call->arguments;
	mpi_function *original = originals[call->code][call->is_large];

	/* The first six arguments are passed in registers. */
	if (call->arity <= 6)
		return ((register_function *)(void *)original)(a[0], a[1], a[2], a[3], a[4], a[5]);
	return original(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
			a[12]);
}

static inline uintptr_t handle_behind(const struct call *call, enum argument letter)
{
	const void *pointer = call_pointer(call, letter);

	if (!pointer)
		return 0;
	return letter == ARG_FREED_FILE || letter == ARG_NEW_FILE ? *(const uintptr_t *)pointer :
								    abi_handle_at(pointer, 0);
}

static inline bool frees_object(const struct call *call)
{
	return call_has(call, ARG_FREED_COMM) || call_has(call, ARG_FREED_WINDOW) ||
	       call_has(call, ARG_FREED_FILE);
}

/* A call has at most one of these arguments, and the others read as 0. */
static inline struct comm *find_comm(const struct call *call)
{
	if (frees_object(call))
		return comms_find(handle_behind(call, ARG_FREED_COMM) |
				  handle_behind(call, ARG_FREED_WINDOW) |
				  handle_behind(call, ARG_FREED_FILE));
	if (call_has(call, ARG_COMM) || call_has(call, ARG_WINDOW))
		return comms_find(call_handle(call, ARG_COMM) | call_handle(call, ARG_WINDOW));
	return call_has(call, ARG_FILE) ? comms_find(*call_place(call, ARG_FILE)) : NULL;
}

static inline void track_creation(const struct call *call, enum argument letter,
				  enum mpi_comm_kind kind)
{
	if (call_has(call, letter) && handle_behind(call, letter) != abi.comm_null)
		comms_add(handle_behind(call, letter), kind, call->comm, call->op);
}

static inline void track_objects(const struct call *call)
{
	if (call_has(call, ARG_NEW_REQUEST))
		requests_add(call);
	/* The call has shown that a communicator whose creation we did not see is valid. */
	if (call_has(call, ARG_COMM) && unlikely(!call->comm))
		comms_adopt(call_handle(call, ARG_COMM));
	track_creation(call, ARG_NEW_COMM, COMM_INTRA);
	track_creation(call, ARG_NEW_WINDOW, COMM_WINDOW);
	track_creation(call, ARG_NEW_FILE, COMM_FILE);
	if (frees_object(call) && call->comm)
		comms_free(call->comm);
}

static inline enum mpi_op_flag outcome(const struct call *call)
{
	const int *found = call_pointer(call, call_has(call, ARG_FLAG) ? ARG_FLAG : ARG_DONE_COUNT);

	if (unlikely(call->error))
		return OP_FAILED;
	return call_is(call, CALL_POLLS) && found && !*found ? OP_EMPTY : 0;
}

/*
 * Returns whether the call ends an interval; see src/record/computing.h. A test that found nothing,
 * or that had no active request, has not synchronised with another rank.
 */
static inline bool ends_interval(const struct call *call)
{
	if (!call_is_profiled(call->kind))
		return true;
	if (call->kind == MPI_KIND_COMPLETION && !call->op->number && !call->op->untracked)
		return false;
	return mpi_call_can_wait(call->kind, call->traits) && outcome(call) != OP_EMPTY;
}

/* Returns false if the call is only to be passed on. */
static inline bool wrapper_enter(struct call *call, struct origin origin)
{
	if (call->kind == MPI_KIND_QUERY && likely(LOAD(layer.phase) >= PHASE_RUNNING))
		return false;
	call->thread = intercept_enter(origin);
	if (unlikely(!call->thread))
		return false;
	call->op = call->thread->op;
	call->comm = find_comm(call);
	if (call->comm)
		call->op->comm = call->comm->id;
	return true;
}

/* Returns false if nothing more is to be recorded of the call. */
static inline bool wrapper_call(struct call *call, struct origin origin)
{
	intercept_publish(call->thread, call_is_profiled(call->kind), call_is(call, CALL_POLLS));
	call->result = call_original(call);
	if (unlikely(!intercept_return(call->thread, origin)))
		return false;
	/* Meanwhile, other threads may have reused the handle and then our struct comm. */
	if (frees_object(call) && call->comm && call->comm->id != call->op->comm)
		call->comm = NULL;
	call->site = call->thread->site;
	call->error = call->result ? call->result : call->thread->raised;
	intercept_count_time(call->thread, call_is_profiled(call->kind), call_is(call, CALL_POLLS),
			     outcome(call));
	if (call->kind == MPI_KIND_FILE_ACCESS)
		intercept_set_file_access_apart(call->thread);
	else if (ends_interval(call))
		intercept_end_interval(call->thread, call_is_profiled(call->kind));
	return true;
}

static inline void wrapper_leave(const struct call *call)
{
	/* A wait or test has counted its own error, since it knows which request failed. */
	if (likely(!call->error))
		track_objects(call);
	else if (call->kind != MPI_KIND_COMPLETION)
		errors_add(call->site, call->op, call->error);
	intercept_leave(call->thread, call_is_profiled(call->kind), call->error);
}

/* This is a macro because compilers do not inline handlers that are called through pointers. */
#define RETURN_WRAPPED(call, origin, begin, end)    \
	do {                                        \
		if (!wrapper_enter(call, origin))   \
			return call_original(call); \
		begin(call);                        \
		if (wrapper_call(call, origin)) {   \
			end(call);                  \
			wrapper_leave(call);        \
		}                                   \
		return (call)->result;              \
	} while (0)

int wrap_infrequent(struct call *call, struct origin origin, void (*begin)(struct call *call),
		    void (*end)(struct call *call));

/*
 * No job creates objects, or passes arrays of counts, so often that a few nanoseconds would matter.
 */
#define IS_FREQUENT(kind, traits, letters)                \
	(!((traits) & (CALL_PERSISTENT | CALL_VARIES)) && \
	 !__builtin_strpbrk(letters, "XYZCWFGe") && (kind) != MPI_KIND_OTHER)

/*
 * A sanitizer prevents constant folding, so that each inlined copy would take a second to compile.
 */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FLATTEN
#else
#define FLATTEN __attribute__((flatten))
#endif

/*
 * A wrapper is variadic, since one with more parameters than the call may overwrite its caller's
 * frame.
 */
/* clang-format off */
#define WRAPPER(kind, name, code, traits, letters, is_large, begin, end) \
FLATTEN int name(uintptr_t first, ...) \
{ \
	struct origin origin = { code, __builtin_dwarf_cfa(), \
				 (uintptr_t)__builtin_return_address(0) }; \
	uintptr_t arguments[MAX_ARGUMENTS + 1] = { sizeof(letters) > 1 ? first : 0 }; \
	struct call call = { code, kind, traits, sizeof(letters) - 1, ARGUMENT_PLACES(letters), \
			     is_large, .arguments = arguments }; \
	va_list rest; \
\
	va_start(rest, first); \
	_Pragma("GCC unroll 13") \
	for (size_t i = 1; i + 1 < sizeof(letters); i++) \
		arguments[i] = va_arg(rest, uintptr_t); \
	va_end(rest); \
	if (!IS_FREQUENT(kind, traits, letters)) \
		return wrap_infrequent(&call, origin, begin, end); \
	RETURN_WRAPPED(&call, origin, begin, end); \
}
/* clang-format on */

#endif
