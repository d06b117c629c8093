/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_COUNTER_H
#define PROV_CORE_COUNTER_H

/* This file tells whether a completion counter has changed, and whether the hooks must see that. */

#include "prov/core/obj.h"

struct counter {
	struct obj obj;
	/* These are the latest values that were read: successes, then errors. */
	uint64_t latest[2];
	uint64_t reached; /* This is the threshold of the latest wait that succeeded. */
};

/*
 * This is set when a timed transfer may complete on a counter. The next read of a new value then
 * takes the full path (full_path.h), where the hooks see it.
 */
extern bool counter_move_is_awaited __attribute__((visibility("hidden")));

/* The flag stays set in a job without counters, whose threads then only read it. */
ALWAYS_INLINE void counter_await_move(void)
{
	if (!LOAD(counter_move_is_awaited))
		STORE(counter_move_is_awaited, true);
}

/* The full path calls this for each read. It leaves the previous read's value in read->data. */
bool counter_has_moved(struct fiscope_op *read);

#endif
