/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_MPI_LAYER_H
#define PROV_MPI_MPI_LAYER_H

/* This is the interface of the MPI layer, which wraps MPI calls, to the rest of the perf hook. */

#include "src/base/base.h"

/* Interposes on the process's MPI, if one is loaded. It calls no MPI and opens no record. */
void mpi_layer_attach(void);
/* Notes in the record whether the layer is attached. It is called for each fabric that opens. */
void mpi_layer_fabric_opened(void);
void mpi_layer_tick(void);
void mpi_layer_forked(void);

/* Returns whether the process uses an MPI whose calls are recorded. */
bool mpi_layer_is_recording(void);
bool mpi_thread_is_in_call(void);
/*
 * Returns whether the layer accounts for the calling thread's time: in an MPI call or in MPI_Init.
 */
bool mpi_layer_has_thread(void);
/* Returns the id of the record_mpi_site of the calling thread's MPI call, or 0. */
uint32_t mpi_current_site(void);

#endif
