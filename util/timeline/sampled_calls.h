/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_SAMPLED_CALLS_H
#define UTIL_TIMELINE_SAMPLED_CALLS_H

/* The library calls that threads were in, from the time profile in a job's records. */

#include "src/base/base.h"

/* A run of samples at one call site. It may be many calls in a row. */
struct sampled_call {
	const char *host;
	int pid;
	size_t thread; /* from 0, within the process */
	int tid;
	uint64_t start; /* since 1970 */
	uint64_t end;
	uint64_t waiting_ns;
	const char *name; /* "MPI_Allreduce at solve.c:41" */
	const char *function; /* the caller; NULL if unknown */
};

/* Visits each thread's in order of time. A directory without records has none. */
void sampled_calls_each(const char *dir, void (*visit)(const struct sampled_call *call, void *arg),
			void *arg);

#endif
