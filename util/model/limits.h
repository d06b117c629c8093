/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LIMITS_H
#define UTIL_MODEL_LIMITS_H

/*
 * This part has the sizes that fi_info gave the processes, and how close they came to filling their
 * queues.
 */

#include "src/record/setup.h"
#include "util/model/job.h"

/* This is the peak number of one process's pending transfers in one direction. */
struct queue_peak {
	size_t process;
	uint64_t pending;
	/* This is the size of its queues in the domains that carried traffic; 0 if unknown. */
	uint64_t room;
	bool was_refused; /* Some post in this direction got -FI_EAGAIN. */
	const struct stack *stack; /* The stack is NULL if unknown. */
};

/*
 * This groups the processes that were given the same sizes by the provider that carried their
 * traffic.
 */
struct limit_set {
	/* The domain and the numbers of queues are those of the set's first process. */
	struct record_limits given;
	struct queue_peak *peaks[QUEUE_COUNT];
	size_t counts[QUEUE_COUNT];
};

struct limits {
	struct map by_sizes;
	struct limit_set **list;
	size_t count;
};

#endif
