/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_STORE_H
#define PROV_CORE_STORE_H

/* The store is the memory that the core counts in and saves pending transfers to. One hook lends it. */

#include <fiscope/hook.h>

#include "src/record/transfers.h"

/* It follows the record's format, so only perf, which is built with the core, can have one. */
struct fiscope_store {
	/* This comes first in every release, so that a hook of another format is refused. */
	uint32_t format;
	/* These two return zeroed memory, or NULL if there is no space. */
	void *(*totals)(const struct fiscope_op *op); /* It lasts until op->peer is removed. */
	void *(*transfers)(size_t count); /* It lasts as long as the process. */
	void (*time_call)(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight);
	/*
	 * No two calls for the same totals overlap. shorter_len is what a receive got, if that is
	 * less than it asked for, and otherwise SIZE_MAX.
	 */
	void (*time_completion)(struct fiscope_slots *thread, void *totals, uint64_t ns,
				uint32_t weight, size_t shorter_len);
	/*
	 * Counts an entry of a peer's RMA that no complete callback is given. account is the
	 * queue's.
	 */
	void (*count_remote)(struct fiscope_slots *account, const struct fiscope_obj *cq,
			     bool writes);
};

/* The store is all zeroes if no hook lends one. */
extern struct fiscope_store store __attribute__((visibility("hidden")));

static inline struct record_totals *store_totals(const struct fiscope_op *op)
{
	return store.totals ? store.totals(op) : NULL;
}

/* Falls back on the heap, so that hooks still get their completions matched. */
struct record_transfer *store_transfers(size_t count);

#endif
