/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_INTERCEPT_H
#define PROV_MPI_INTERCEPT_H

#include "prov/mpi/call.h"

/*
 * Makes a call to MPI and records it. arguments is laid out as in struct call, and lies in the
 * wrapper's frame.
 */
int intercept(const struct function *function, uintptr_t *arguments, uintptr_t return_address);

#endif
