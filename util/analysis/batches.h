/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_BATCHES_H
#define UTIL_ANALYSIS_BATCHES_H

/*
 * This analysis finds queues whose last transmit was posted with FI_MORE and is still pending. A
 * batch is the run of such transmits that ends the queue.
 */

#include "util/model/job.h"

struct batch {
	size_t process;
	unsigned int code; /* code, peer and age describe the last transmit. */
	struct peer peer;
	uint64_t age; /* The age is as of when the process was last seen. */
	size_t count; /* The batch has this many transmits. */
};

struct batches {
	struct batch *list;
	size_t count;
};

#endif
