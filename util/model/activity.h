/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_ACTIVITY_H
#define UTIL_MODEL_ACTIVITY_H

/* When each process was away from the fabric, and when it was there with nothing moving. */

#include "util/model/part.h"

/* Shorter gaps are within what a crowded host does to a healthy job. */
#define NOTABLE_GAP_NS NS_PER_S

struct span {
	uint64_t start; /* since 1970, like the other moments here */
	uint64_t end;
};

struct spans {
	struct span *list; /* in order */
	size_t count;
};

struct activity {
	struct spans gaps; /* with no poll */
	struct spans lulls; /* with polls but no transfer, and ended by one */
	uint64_t last_transmit; /* none came later */
	uint64_t last_receive;
	uint64_t receives;
	uint64_t polling_ns; /* in empty polls and blocking calls */
	uint64_t completion_ns; /* from post to completion, in all */
	uint64_t longest_completion;
};

#endif
