/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_BATCHES_H
#define UTIL_ANALYSIS_BATCHES_H

/*
 * This analysis finds queues whose last transmit promised more with FI_MORE, and is still pending.
 */

#include "util/model/job.h"

struct batch {
	size_t process;
	unsigned int code; /* This, the peer and the age are of the last transmit. */
	struct peer peer;
	uint64_t age; /* The age is as of when the process was last seen. */
	size_t count; /* The batch has this many transmits. */
};

struct batches {
	struct batch *list;
	size_t count;
};

#endif
