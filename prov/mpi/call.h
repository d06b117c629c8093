/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_CALL_H
#define PROV_MPI_CALL_H

/* An MPI call in progress, and the means to read its arguments. */

#include "prov/mpi/comm.h"
#include "prov/mpi/datatypes.h"

#define MOST_ARGUMENTS 13

/* The letters of mpi_calls.def. */
enum argument {
	ARG_SEND_BUFFER = 'b',
	ARG_SEND_COUNT = 'n',
	ARG_SEND_TYPE = 't',
	ARG_SEND_COUNTS = 'N',
	ARG_SEND_TYPES = 'T',
	ARG_RECEIVE_COUNT = 'm',
	ARG_RECEIVE_TYPE = 'u',
	ARG_RECEIVE_COUNTS = 'M',
	ARG_RECEIVE_TYPES = 'U',
	ARG_PARTITIONS = 'p',
	ARG_DESTINATION = 'd',
	ARG_SEND_TAG = 'g',
	ARG_SOURCE = 's',
	ARG_RECEIVE_TAG = 'h',
	ARG_ROOT = 'r',
	ARG_REDUCTION = 'o',
	ARG_COMM = 'c',
	ARG_WINDOW = 'w',
	ARG_FILE = 'f',
	ARG_FREED_COMM = 'C',
	ARG_FREED_WINDOW = 'W',
	ARG_FREED_FILE = 'F',
	ARG_NEW_COMM = 'X',
	ARG_NEW_WINDOW = 'Y',
	ARG_NEW_FILE = 'Z',
	ARG_NEW_REQUEST = 'q',
	ARG_REQUEST_COUNT = 'k',
	ARG_REQUESTS = 'Q',
	ARG_STATUS = 'S',
	ARG_FLAG = 'l',
	ARG_DONE_COUNT = 'O',
	ARG_INDICES = 'I',
	ARG_DATATYPE = 'D',
	ARG_GROUP = 'G',
	ARG_NAME = 'a',
	ARG_NUMBER = 'x',
	ARG_FIRST = 'A',
	ARG_LAST = 'z',
};

struct call;

/* What is recorded of one kind of call. Either function may be NULL. */
struct handler {
	void (*begin)(struct call *call);
	/* It is not called if an exception or a jump leaves the call. */
	void (*end)(struct call *call);
};

typedef int mpi_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			 uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			 uintptr_t);

/* A row of mpi_calls.def in one of its forms, as it is bound to the process's MPI. */
struct function {
	mpi_function *original;
	struct handler handler;
	uint16_t code; /* enum mpi_call */
	uint16_t traits;
	uint8_t kind;
	bool is_large; /* Its counts are MPI_Count. */
	uint8_t object; /* the letter of its communicator, window or file, or 0 */
	uint8_t creation; /* the same for one that it creates */
	uint8_t places[ARG_LAST - ARG_FIRST + 1]; /* by letter, from 1; 0 if it has none */
};

/* Memory for the length of a call. It is never freed, since MPI may still be writing to it. */
struct scratch {
	void *bytes;
	size_t size;
};

struct call {
	const struct function *function;
	/* The first is 0, and the arguments follow. It is NULL if no call is in progress. */
	uintptr_t *arguments;
	struct record_mpi_op *op;
	struct record_mpi_site *site;
	uint32_t thread; /* its id */
	int result;
	struct comm *comm; /* NULL if it has none, or one that is not known */
	struct record_mpi_channel *to; /* that counts its send */
	struct record_mpi_channel *from; /* that will count its receive, if it has no wildcard */
	uint64_t sent; /* the bytes of its send, or of each start of its persistent request */
	struct scratch statuses, requests;
};

static inline uintptr_t *call_place(const struct call *call, enum argument letter)
{
	return &call->arguments[call->function->places[letter - ARG_FIRST]];
}

static inline bool call_has(const struct call *call, enum argument letter)
{
	return call->function->places[letter - ARG_FIRST];
}

static inline bool call_is(const struct call *call, unsigned int traits)
{
	return call->function->traits & traits;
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
	return call->function->is_large ? (int64_t)*call_place(call, letter) :
					  call_int(call, letter);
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

/* NULL if there is no memory. */
static inline void *scratch_reserve(struct scratch *scratch, size_t size)
{
	if (unlikely(size > scratch->size)) {
		void *larger = layer_allocate(2 * size);

		if (!larger)
			return NULL;
		*scratch = (struct scratch){ larger, 2 * size };
	}
	return scratch->bytes;
}

/* Lends MPI statuses where the job ignores them, since they tell what a receive got. */
static inline void call_ask_for_statuses(struct call *call, size_t count)
{
	uintptr_t *place = call_place(call, ARG_STATUS);
	void *statuses;

	if (*place == abi.status_ignore && call_has(call, ARG_STATUS) &&
	    (statuses = scratch_reserve(&call->statuses, count * abi.status_size)))
		*place = (uintptr_t)statuses;
}

/* NULL if MPI was not asked for any. */
static inline const void *call_status(const struct call *call, size_t index)
{
	uintptr_t statuses = *call_place(call, ARG_STATUS);

	return !statuses || statuses == abi.status_ignore ?
		       NULL :
		       (const void *)(statuses + index * abi.status_size);
}

#endif
