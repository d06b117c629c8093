/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_STORE_H
#define PROV_CORE_STORE_H

/* The memory that the core counts in and saves pending transfers to, which one hook lends. */

#include <fiscope/hook.h>

#include "src/record/transfers.h"

/* Zeroes if no hook lends any. */
extern struct fiscope_store store __attribute__((visibility("hidden")));

static inline struct record_totals *store_totals(const struct fiscope_op *op)
{
	return store.totals ? store.totals(op) : NULL;
}

/* Falls back on the heap, so that hooks still get their completions matched. */
struct record_transfer *store_transfers(size_t count);

#endif
