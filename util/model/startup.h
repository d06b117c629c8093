/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_STARTUP_H
#define UTIL_MODEL_STARTUP_H

/* This part says how a process got from its start to being ready to communicate. */

#include "src/record/setup.h"
#include "util/model/part.h"

/* The phases follow one another. Under MPI, all but the first are parts of MPI_Init. */
enum startup_phase {
	PHASE_PROGRAM, /* This lasts until MPI_Init, or else until libfabric loads its providers. */
	PHASE_PROVIDERS, /* This lasts from that loading until a fabric is open. */
	PHASE_ENDPOINT, /* This lasts until an endpoint is open. */
	PHASE_MPI, /* This is the rest of MPI_Init. */
	PHASE_COUNT,
};

struct startup {
	uint64_t began; /* The time is since 1970. If it is 0, it and the phases are unknown. */
	uint64_t first_transfer; /* This is 0 if there was no transfer. */
	uint64_t phases[PHASE_COUNT];
	uint64_t ns; /* This is the sum of the phases. */
	bool has_mpi;
	bool is_over; /* The process became ready to communicate. */
	/* This is NULL unless a faster NIC was left unused. */
	struct record_unused_nic *unused_nic;
};

#endif
