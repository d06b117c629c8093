/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LIMITS_H
#define UTIL_MODEL_LIMITS_H

/* What fi_info promised the processes, and how close they came to the sizes of their queues. */

#include "src/record/setup.h"
#include "util/model/job.h"

/* One process's pending transfers of one direction, at their most. */
struct queue_peak {
	size_t process;
	uint64_t pending;
	uint64_t room; /* in all its queues in the domains that carried traffic; 0 if unknown */
	bool was_refused; /* some post of this direction got -FI_EAGAIN */
	const struct stack *stack; /* NULL if unknown */
};

/* The processes that were given the same sizes by the provider that carried their traffic. */
struct limit_set {
	struct record_limits given; /* The domain and the numbers of queues are the first one's. */
	struct queue_peak *peaks[QUEUE_COUNT];
	size_t counts[QUEUE_COUNT];
};

struct limits {
	struct map by_sizes;
	struct limit_set **list;
	size_t count;
};

#endif
