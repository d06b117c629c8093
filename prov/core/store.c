/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/store.h"

#include "src/base/heap.h"

struct fiscope_store store;

struct record_transfer *store_transfers(size_t count)
{
	struct record_transfer *lent = store.transfers ? store.transfers(count) : NULL;

	return lent ? lent : heap_alloc(count * sizeof(*lent));
}
