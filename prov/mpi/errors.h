/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_ERRORS_H
#define PROV_MPI_ERRORS_H

#include "prov/mpi/call.h"

/* Records the first error of a call's site. op is the call, or the request that failed in it. */
void errors_add(const struct call *call, const struct record_mpi_op *op, int error);
/* A receive that was too short has still taken its message. */
bool error_is_truncation(int error);

#endif
