/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PAUSES_H
#define PROV_PERF_PAUSES_H

/*
 * This records what a thread does between its MPI or libfabric calls, which shows whether it sleeps
 * between polls.
 */

#include "src/record/progress.h"

struct pauses {
	struct record_pauses *block; /* The block is NULL until a sample follows an empty poll. */
	uint64_t samples;
	long switches; /* This is the thread's ru_nvcsw + 1 at the latest reading, or 0. */
	uint64_t sleeps;
};

/* Counts an instant at which the thread was between calls. Two threads must not do so at once. */
void pauses_add_sample(struct pauses *pauses, int tid, bool follows_empty_poll);
/* Only the thread itself may call this. Returns whether it may have slept since it last did. */
bool pauses_count_sleeps(struct pauses *pauses);

#endif
