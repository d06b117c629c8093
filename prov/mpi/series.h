/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_SERIES_H
#define PROV_MPI_SERIES_H

/*
 * This holds a thread's totals over time, as points (see src/record/mpi.h) and marks (see marks.h).
 * The thread writes them itself, so they are exact.
 */

#include "prov/mpi/marks.h"
#include "prov/perf/pauses.h"

struct mpi_series {
	uint64_t next_instant; /* A point or a mark is due then. It is 0 before the first call. */
	/* This counts the finished calls, except tests and probes that found nothing. */
	uint32_t calls;
	struct record_mpi_series *blocks[MPI_SERIES_BLOCKS];
	struct marks marks;
	struct pauses pauses;
};

/* This is the rank that a call waited for, or RANK_NONE. */
struct mpi_awaited {
	int32_t peer;
	bool is_source;
};

/* Adds the points up to the end of a call, which the thread's totals do not yet include. */
void mpi_series_extend(struct mpi_series *series, struct record_mpi_thread *thread,
		       const struct record_mpi_op *op, struct mpi_awaited awaited);

#endif
