/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_STORE_H
#define PROV_CORE_STORE_H

/*
 * The store is the memory in which the core keeps its counters and saves pending transfers. The
 * perf hook provides it from the record, the mapped file that the command reads.
 */

#include <fiscope/hook.h>

#include "src/record/transfers.h"

/*
 * The layout depends on the record's format, so only perf, which is built with the core, can
 * provide a store.
 */
struct fiscope_store {
	/* This comes first in every release, so that a hook of another format is refused. */
	uint32_t format;
	/* totals() and transfers() return zeroed memory, or NULL if there is no space. */
	/* The memory lasts until op->peer is removed. */
	void *(*totals)(const struct fiscope_op *op);
	void *(*transfers)(size_t count); /* The memory lasts as long as the process. */
	void (*time_call)(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight);
	/*
	 * No two calls for the same totals overlap. shorter_len is what a receive got, if that is
	 * less than it asked for, and otherwise SIZE_MAX.
	 */
	void (*time_completion)(struct fiscope_slots *thread, void *totals, uint64_t ns,
				uint32_t weight, size_t shorter_len);
	/*
	 * Counts a CQ entry for a peer's RMA that is given to no complete callback. account is the
	 * CQ's own set of per-hook pointers.
	 */
	void (*count_remote)(struct fiscope_slots *account, const struct fiscope_obj *cq,
			     bool writes);
};

/* The store is all zeroes if no hook provides one. */
extern struct fiscope_store store __attribute__((visibility("hidden")));

static inline struct record_totals *store_totals(const struct fiscope_op *op)
{
	return store.totals ? store.totals(op) : NULL;
}

/*
 * Allocates from the store, or else from the heap, so that hooks still get their completions
 * matched.
 */
struct record_transfer *store_transfers(size_t count);

#endif
