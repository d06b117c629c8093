/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A PMPI tool, which prints who called it and with what. */

#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
	Dl_info caller;

	dladdr(__builtin_return_address(0), &caller);
	printf("%s %s the status\n", basename(caller.dli_fname),
	       status == MPI_STATUS_IGNORE ? "ignores" : "wants");
	return PMPI_Wait(request, status);
}
