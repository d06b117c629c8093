/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_MPI_CALLS_H
#define SRC_RECORD_MPI_CALLS_H

/*
 * These are the MPI calls that are recorded. A large-count form counts as the call that it extends.
 */

#include "src/base/base.h"

enum mpi_call {
	CALL_NONE,
#define MPI_CALL(name, ...) CALL_##name,
#define MPI_CALL_C MPI_CALL
#include "src/record/mpi_calls.def"
	MPI_CALL_COUNT,
};

enum mpi_kind {
	MPI_KIND_OTHER,
	MPI_KIND_INIT,
	MPI_KIND_FINALIZE,
	MPI_KIND_ABORT,
	MPI_KIND_QUERY, /* The call only shows that MPI_Init has ended, and is never recorded. */
	MPI_KIND_MESSAGE,
	MPI_KIND_PROBE,
	MPI_KIND_START,
	MPI_KIND_COMPLETION, /* These are MPI_Wait, MPI_Test and their variants. */
	MPI_KIND_CANCEL,
	MPI_KIND_REQUEST_FREE,
	/* The call has a sequence number on its communicator, window or file. */
	MPI_KIND_COLLECTIVE,
	MPI_KIND_NAME,
	MPI_KIND_DATATYPE,
	MPI_KIND_ONE_SIDED,
	/* The call locks, flushes or otherwise synchronises a window, but is no fence. */
	MPI_KIND_EPOCH,
	MPI_KIND_FILE_ACCESS, /* The call reads or writes a file, and is not collective. */
	MPI_KIND_ERROR_HANDLER,
	MPI_KIND_COUNT,
};

enum mpi_call_trait {
	CALL_SENDS = 1 << 0,
	CALL_RECEIVES = 1 << 1,
	CALL_NONBLOCKING = 1 << 2, /* The call returns an active request. */
	CALL_PERSISTENT = 1 << 3, /* The call returns a request that MPI_Start makes active. */
	CALL_BUFFERED = 1 << 4, /* The call completes whether or not a receive is posted. */
	/* The call cannot complete before all of its peers have begun. */
	CALL_SYNCHRONISES = 1 << 5,
	CALL_MATCHED = 1 << 6, /* The probe takes the message, and the receive only copies it. */
	CALL_POLLS = 1 << 7, /* The call returns at once, and may have found nothing. */
	CALL_ANY = 1 << 8, /* The call returns when any one of its requests completes. */
	CALL_FROM_ROOT = 1 << 9,
	CALL_TO_ROOT = 1 << 10,
	CALL_NEIGHBOURS = 1 << 11,
	CALL_SCATTERS = 1 << 12, /* The send buffer has a part for each peer. */
	CALL_VARIES = 1 << 13, /* The ranks of a collective may give different sizes. */
};

struct mpi_call_info {
	const char *name; /* An example is "MPI_Send". */
	enum mpi_kind kind;
	unsigned int traits; /* The bits are those of enum mpi_call_trait. */
};

extern const struct mpi_call_info mpi_calls[MPI_CALL_COUNT];

static inline bool call_is_profiled(enum mpi_kind kind)
{
	return kind != MPI_KIND_INIT && kind != MPI_KIND_FINALIZE;
}

bool mpi_call_is_of_file(enum mpi_call call);

/* Returns whether such a call, or a loop of such tests, can wait for another rank. */
static inline bool mpi_call_can_wait(enum mpi_kind kind, unsigned int traits)
{
	return !(traits & (CALL_NONBLOCKING | CALL_PERSISTENT | CALL_BUFFERED)) &&
	       (kind == MPI_KIND_MESSAGE || kind == MPI_KIND_PROBE || kind == MPI_KIND_COMPLETION ||
		kind == MPI_KIND_COLLECTIVE || kind == MPI_KIND_EPOCH);
}

/* The record's codes for these operations are the same under every MPI. */
#define MPI_REDUCTIONS(row)                                                                       \
	row(MAX, max) row(MIN, min) row(SUM, sum) row(PROD, prod) row(LAND, land) row(BAND, band) \
		row(LOR, lor) row(BOR, bor) row(LXOR, lxor) row(BXOR, bxor) row(MINLOC, minloc)   \
			row(MAXLOC, maxloc) row(REPLACE, replace) row(NO_OP, no_op)

enum mpi_reduction {
	REDUCTION_NONE,
#define REDUCTION_ROW(name, lower_case) REDUCTION_##name,
	MPI_REDUCTIONS(REDUCTION_ROW)
#undef REDUCTION_ROW
		REDUCTION_USER,
};

/* Returns "MPI_SUM" or the like, "a user's operation", or "" for none. */
const char *mpi_reduction_name(uint32_t reduction);

#endif
