/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_CALL_H
#define PROV_MPI_CALL_H

/*
 * This header describes an MPI call in progress, and reads its arguments. channels.h defines a
 * channel.
 */

#include "prov/mpi/channels.h"
#include "prov/mpi/datatypes.h"
#include "prov/mpi/threads.h"

#define MAX_ARGUMENTS 13

/* These are the letters that mpi_calls.def uses for arguments. */
/* clang-format off */
#define ARGUMENTS(row, x) \
	row(x, SEND_BUFFER, "b") row(x, SEND_COUNT, "n") row(x, SEND_TYPE, "t") \
	row(x, SEND_COUNTS, "N") row(x, SEND_TYPES, "T") row(x, RECEIVE_COUNT, "m") \
	row(x, RECEIVE_TYPE, "u") row(x, RECEIVE_COUNTS, "M") row(x, RECEIVE_TYPES, "U") \
	row(x, PARTITIONS, "p") row(x, DESTINATION, "d") row(x, SEND_TAG, "g") \
	row(x, SOURCE, "s") row(x, RECEIVE_TAG, "h") row(x, ROOT, "r") row(x, REDUCTION, "o") \
	row(x, COMM, "c") row(x, WINDOW, "w") row(x, FILE, "f") row(x, FREED_COMM, "C") \
	row(x, FREED_WINDOW, "W") row(x, FREED_FILE, "F") row(x, NEW_COMM, "X") \
	row(x, NEW_WINDOW, "Y") row(x, NEW_FILE, "Z") row(x, NEW_REQUEST, "q") \
	row(x, REQUEST_COUNT, "k") row(x, REQUESTS, "Q") row(x, STATUS, "S") row(x, FLAG, "l") \
	row(x, DONE_COUNT, "O") row(x, INDICES, "I") row(x, DATATYPE, "D") row(x, GROUP, "G") \
	row(x, NAME, "a") row(x, NUMBER, "x") \
	row(x, HANDLER, "e") row(x, PEER_COMM, "P")
/* clang-format on */

#define ARGUMENT_NAME(unused, name, letter) ARG_##name,
enum argument { ARGUMENTS(ARGUMENT_NAME, ) ARG_COUNT };

/*
 * places[] holds each argument's position, which the compiler computes from the letters. An
 * argument that the call lacks gets the position after the last one.
 */
#define ARGUMENT_PLACE(letters, name, letter) (uint8_t) __builtin_strcspn(letters, letter),
#define ARGUMENT_PLACES(letters)                   \
	{                                          \
		ARGUMENTS(ARGUMENT_PLACE, letters) \
	}

/*
 * This is local to a wrapper, where the compiler knows the call and reads each argument directly.
 */
struct call {
	/* These come from the call's row of mpi_calls.def. */
	enum mpi_call code;
	enum mpi_kind kind;
	unsigned int traits;
	uint8_t arity;
	uint8_t places[ARG_COUNT];
	bool is_large; /* The call's counts are of type MPI_Count. */

	uintptr_t *arguments; /* A 0 follows the last argument. */
	struct mpi_thread *thread;
	struct record_mpi_op *op;
	struct record_mpi_site *site;
	int result;
	int error; /* The error is the result, or else what an error handler was given. */
	struct comm *comm; /* This is NULL if the call has no communicator, or an unknown one. */
	struct record_mpi_channel *to; /* This channel counts the send. */
	/* This channel will count a receive that has no wildcard. */
	struct record_mpi_channel *from;
	uint64_t sent; /* The send, or each start of a persistent request, moves this many bytes. */
};

static inline bool call_has(const struct call *call, enum argument letter)
{
	return call->places[letter] < call->arity;
}

static inline uintptr_t *call_place(const struct call *call, enum argument letter)
{
	return &call->arguments[call->places[letter]];
}

static inline bool call_is(const struct call *call, unsigned int traits)
{
	return call->traits & traits;
}

/* These return 0 or NULL for an argument that the call lacks. */

static inline int call_int(const struct call *call, enum argument letter)
{
	return (int)*call_place(call, letter);
}

static inline void *call_pointer(const struct call *call, enum argument letter)
{
	return (void *)*call_place(call, letter);
}

static inline uintptr_t call_handle(const struct call *call, enum argument letter)
{
	return *call_place(call, letter) & abi.handle_mask;
}

static inline int64_t call_count(const struct call *call, enum argument letter)
{
	return call->is_large ? (int64_t)*call_place(call, letter) : call_int(call, letter);
}

/* has_ended says that the call has succeeded, so that its datatypes are valid. */
static inline uint64_t call_bytes(const struct call *call, enum argument count, enum argument type,
				  bool has_ended)
{
	return datatypes_bytes(call_count(call, count), call_handle(call, type), has_ended);
}

static inline uint64_t known_bytes(uint64_t bytes)
{
	return bytes == SIZE_UNKNOWN ? 0 : bytes;
}

/* A send is counted before MPI is called, since the call may never return. */
static inline void call_count_send(const struct call *call)
{
	call->op->number = channel_count_send(call->to, call->op, call->op->site);
	call->thread->to = call->to;
}

/* Passes MPI our own statuses if the job ignores them, since they say what a receive got. */
static inline void call_ask_for_statuses(struct call *call, size_t count)
{
	uintptr_t *place = call_place(call, ARG_STATUS);
	void *statuses;

	if (call_has(call, ARG_STATUS) && *place == abi.status_ignore &&
	    (statuses = scratch_reserve(&call->thread->statuses, count * abi.status_size)))
		*place = (uintptr_t)statuses;
}

/* Returns NULL if MPI was given no statuses to fill in. */
static inline const void *call_status(const struct call *call, size_t index)
{
	uintptr_t statuses = *call_place(call, ARG_STATUS);

	return !statuses || statuses == abi.status_ignore ?
		       NULL :
		       (const void *)(statuses + index * abi.status_size);
}

#endif
