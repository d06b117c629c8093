/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_MPI_LAYER_H
#define PROV_MPI_MPI_LAYER_H

/* The MPI layer, as the rest of perf sees it. */

#include "src/base/base.h"

/* Interposes on the process's MPI, if it has one by now. It calls no MPI and opens no record. */
void mpi_layer_attach(void);
/* For each fabric that opens: says in the record what became of the layer. */
void mpi_layer_fabric_opened(void);
void mpi_layer_tick(void);
void mpi_layer_forked(void);

/* Whether the process uses an MPI whose calls are recorded. */
bool mpi_layer_is_recording(void);
bool mpi_thread_is_in_call(void);
/* Whether the layer accounts for the calling thread's time now: in an MPI call, or in MPI_Init. */
bool mpi_layer_has_thread(void);
/* The id of the site of the calling thread's MPI call, or 0. */
uint32_t mpi_current_site(void);

#endif
