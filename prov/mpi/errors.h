/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_ERRORS_H
#define PROV_MPI_ERRORS_H

#include "prov/mpi/layer.h"

/*
 * Counts an error at a call site, and records the details of its first. op is the call, or the
 * request that failed in it.
 */
void errors_add(struct record_mpi_site *site, const struct record_mpi_op *op, int error);
/* A receive whose buffer was too small has still consumed its message. */
bool error_is_truncation(int error);

#endif
