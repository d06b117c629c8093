/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_COUNTER_H
#define PROV_CORE_COUNTER_H

/* Completion counters: whether a read finds one moved, and whether the hooks must see that. */

#include "prov/core/obj.h"

struct counter {
	struct obj obj;
	uint64_t latest[2]; /* that a read returned; [errors] */
	uint64_t reached; /* the threshold of the latest wait that succeeded */
};

/* A timed transfer may complete on a counter, so the next read that moves takes the full path. */
extern bool counter_move_is_awaited __attribute__((visibility("hidden")));

/* The flag stays set in a job without counters, whose threads then only read it. */
ALWAYS_INLINE void counter_await_move(void)
{
	if (!LOAD(counter_move_is_awaited))
		STORE(counter_move_is_awaited, true);
}

/* For a read on the full path. Leaves the value of the read before in op->data. */
bool counter_has_moved(struct fiscope_op *read);

#endif
