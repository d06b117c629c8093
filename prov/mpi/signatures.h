/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_SIGNATURES_H
#define PROV_MPI_SIGNATURES_H

/*
 * This numbers a communicator's collectives, and keeps a count for each signature: the
 * function, size, root and reduction, on which the ranks must agree.
 */

#include "prov/mpi/comm.h"

/* Records the collective that op describes as the next one, and returns its number. */
uint64_t signatures_begin(struct comm *comm, const struct record_mpi_op *op, uint32_t counts_sum);
void signatures_retire(struct comm *comm);

static inline void signatures_end(struct comm *comm, uint64_t number, uint64_t now)
{
	if (comm->record->collectives - number < MPI_LATEST_COLLECTIVES)
		comm->record->latest[number % MPI_LATEST_COLLECTIVES].ended = now;
}

#endif
