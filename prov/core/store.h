/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_STORE_H
#define PROV_CORE_STORE_H

/* The memory that the core counts in and saves pending transfers to, which one hook lends. */

#include <fiscope/hook.h>

#include "src/record/transfers.h"

/* It follows the record's format, so only perf, which is built with the core, can have one. */
struct fiscope_store {
	uint32_t format; /* first in every release, so that a hook of another is refused */
	/* These two return zeroed memory, or NULL if there is no room. */
	void *(*totals)(const struct fiscope_op *op); /* lasts until peer_removed for op->peer */
	void *(*transfers)(size_t count); /* lasts as long as the process */
	void (*time_call)(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight);
	/* Never overlaps another for the same totals. shorter_len is SIZE_MAX, or what a receive got. */
	void (*time_completion)(struct fiscope_slots *thread, void *totals, uint64_t ns,
				uint32_t weight, size_t shorter_len);
	/* For an entry of a peer's RMA that no complete callback is given. account is the queue's. */
	void (*count_remote)(struct fiscope_slots *account, const struct fiscope_obj *cq,
			     bool writes);
};

/* Zeroes if no hook lends any. */
extern struct fiscope_store store __attribute__((visibility("hidden")));

static inline struct record_totals *store_totals(const struct fiscope_op *op)
{
	return store.totals ? store.totals(op) : NULL;
}

/* Falls back on the heap, so that hooks still get their completions matched. */
struct record_transfer *store_transfers(size_t count);

#endif
