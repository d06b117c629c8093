/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_LIFETIME_H
#define PROV_MPI_LIFETIME_H

/*
 * These functions move the MPI layer through enum phase (see layer.h), from the first wrapped call
 * to MPI_Finalize.
 */

#include "prov/mpi/threads.h"

/* Opens the record at the first call. ending is passed to threads_start(). */
void lifetime_start(void (*ending)(struct mpi_thread *thread));
/* Starts recording at the job's first call, if the end of MPI_Init was not seen. */
void lifetime_catch_up(uint64_t now);

/* Starts recording as MPI_Init ends. The caller holds the layer's lock if the layer is shared. */
void lifetime_run_from(uint64_t now);

#endif
