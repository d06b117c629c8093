/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_COMMS_H
#define PROV_MPI_COMMS_H

/* This holds the process's communicators, windows and files, by handle. */

#include "prov/mpi/comm.h"

extern struct table comms __attribute__((visibility("hidden")));

static inline struct comm *comms_find(uintptr_t handle)
{
	return table_find(&comms, handle);
}

void comms_add_predefined(void);
/* Adds a valid communicator whose creation was not seen. */
void comms_adopt(uintptr_t handle);
/* Adds the object that the call in op has created. parent is that call's communicator, or NULL. */
void comms_add(uintptr_t handle, enum mpi_comm_kind kind, const struct comm *parent,
	       const struct record_mpi_op *op);
void comms_free(struct comm *comm);

#endif
