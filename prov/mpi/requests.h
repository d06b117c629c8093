/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_REQUESTS_H
#define PROV_MPI_REQUESTS_H

/* The requests that the job holds. */

#include "prov/mpi/call.h"

struct request {
	struct node node; /* Its key is the handle. */
	struct record_mpi_request *record;
	struct comm *comm;
	struct record_mpi_channel *to, *from; /* as in struct call */
	struct record_mpi_site *site; /* that its received bytes go to */
	uint64_t sent; /* as in struct call */
	const struct call *waiter; /* the last to be given it */
	uint16_t traits;
	uint8_t kind;
	/* MPI gives one handle to all sends that complete at once, and each is waited for. */
	uint32_t holders;
};

extern struct table requests __attribute__((visibility("hidden")));

static inline struct request *requests_find(uintptr_t handle)
{
	return table_find(&requests, handle);
}

/* For the request that a call has just returned. */
void requests_add(const struct call *call);
/* Ends a request's transfer. status is NULL if MPI gave none. */
void request_complete(struct request *request, const void *status, uint64_t now);
void request_free(struct request *request);

#endif
