/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_ACTIVITY_H
#define UTIL_MODEL_ACTIVITY_H

/* This finds when each process did not poll, and when it polled but nothing was transferred. */

#include "util/model/part.h"

/* An oversubscribed host can cause shorter gaps in a healthy job. */
#define NOTABLE_GAP_NS NS_PER_S

struct span {
	uint64_t start; /* All times in this header are in nanoseconds since 1970. */
	uint64_t end;
};

struct spans {
	struct span *list; /* The spans are sorted by time. */
	size_t count;
};

struct activity {
	struct spans gaps; /* The process did not poll in these spans. */
	struct spans idle_periods; /* In these it polled, and waited for the next transfer. */
	uint64_t last_transmit; /* Nothing was transmitted after this time. */
	uint64_t last_receive;
	uint64_t receives;
	uint64_t polling_ns; /* This is the time in empty polls and blocking calls. */
	uint64_t completion_ns; /* This is the sum of the times from post to completion. */
	uint64_t longest_completion;
};

#endif
