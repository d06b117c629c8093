/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_LIFETIME_H
#define PROV_MPI_LIFETIME_H

/* The layer's way from the first wrapped call to the end of MPI_Finalize. */

#include "prov/mpi/threads.h"

/* Opens the record at the first call. ending is as in threads_start(). */
void lifetime_start(void (*ending)(struct mpi_thread *thread));
/* For the first call from outside MPI, when MPI_Init was not seen to end. */
void lifetime_catch_up(uint64_t now);

/* For the end of an MPI_Init, with the layer's lock held if it is shared. */
void lifetime_run_from(uint64_t now);

#endif
