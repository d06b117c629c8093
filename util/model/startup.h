/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_STARTUP_H
#define UTIL_MODEL_STARTUP_H

/* This part says how a process got from its start to being ready to communicate. */

#include "src/record/setup.h"
#include "util/model/part.h"

/* The phases follow one another. Under MPI, all but the first are parts of MPI_Init. */
enum startup_phase {
	PHASE_PROGRAM, /* until MPI_Init, or else until libfabric loads its providers */
	PHASE_PROVIDERS, /* from that loading until a fabric is open */
	PHASE_ENDPOINT, /* from then until an endpoint is open */
	PHASE_MPI, /* the rest of MPI_Init */
	PHASE_COUNT,
};

struct startup {
	uint64_t began; /* since 1970; if it is 0 for unknown, the phases are unknown too */
	uint64_t first_transfer; /* 0 if there was none */
	uint64_t phases[PHASE_COUNT];
	uint64_t ns; /* the sum of the above */
	bool has_mpi;
	bool is_over; /* The process got ready. */
	struct record_unused_nic *unused_nic; /* NULL if there is none */
};

#endif
