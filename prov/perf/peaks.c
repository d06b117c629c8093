/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records the most transfers that were pending at once. The fast path keeps no such count, so the
 * arrays of pending transfers (rings) are scanned when one is added, when a post fails, and
 * periodically.
 */

#include "prov/perf/budget.h"
#include "prov/perf/setup_parts.h"
#include "prov/perf/stacks.h"

#define MAX_RINGS 1024
#define COUNT_STEP_NS (100 * NS_PER_MS)

static struct {
	struct ring {
		const struct record_transfer *entries; /* The pointer is NULL until count is set. */
		size_t count;
	} rings[MAX_RINGS];
	size_t ring_count;
	bool has_grown;
	uint64_t due;
	/*
	 * The CPU budgets are separate, so that endless -FI_EAGAINs leave time to scan at a new
	 * ring.
	 */
	struct budget at_growth, otherwise;
} watch = { .at_growth.per_mille = 1, .otherwise.per_mille = 1 };

void peaks_add_ring(const struct record_transfer *entries, size_t count)
{
	size_t index = ATOMIC_ADD(watch.ring_count, 1) - 1;

	if (index >= MAX_RINGS)
		return;
	watch.rings[index].count = count;
	STORE_RELEASE(watch.rings[index].entries, entries);
	STORE(watch.has_grown, index > 0);
}

static void count_ring(const struct ring *ring, uint64_t pending[QUEUE_COUNT])
{
	const struct record_transfer *entries = LOAD_ACQUIRE(ring->entries);

	for (size_t i = 0; entries && i < ring->count; i++) {
		struct record_transfer entry = { .stamp = LOAD_ACQUIRE(entries[i].stamp),
						 .description = LOAD(entries[i].description) };

		if (transfer_state(&entry) == TRANSFER_PENDING &&
		    entry.code <= FISCOPE_OP_TRANSFER_MAX &&
		    !(entry.flags & (TRANSFER_INNER | TRANSFER_SILENT | TRANSFER_PROBE)))
			pending[queue_of(entry.code)]++;
	}
}

/* Returns NULL if the budget allows no scan now. */
static struct record_peaks *count_pending(struct budget *budget, uint64_t now,
					  uint64_t pending[QUEUE_COUNT])
{
	static const struct record_peaks empty;
	size_t ring_count = min_u64(LOAD(watch.ring_count), MAX_RINGS);
	uint64_t key = block_key(BLOCK_PEAKS, 0, 0);
	struct record_peaks *peaks = writer_find(key);

	if (!ring_count || !budget_allows(budget, now) ||
	    (!peaks && !(peaks = writer_intern(key, NEW_BLOCK(BLOCK_PEAKS, empty)))))
		return NULL;
	for (size_t i = 0; i < ring_count; i++)
		count_ring(&watch.rings[i], pending);
	for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
		atomic_raise(&peaks->peak[queue], pending[queue]);
	/* The charge is capped, or one preemption would use up the budget of many seconds. */
	budget_spend(budget, now, min_u64(elapsed(now, fiscope_now()), ring_count * NS_PER_US));
	return peaks;
}

void peaks_transfer_ends(struct fiscope_op *op)
{
	bool grew = LOAD(watch.has_grown) &&
		    __atomic_exchange_n(&watch.has_grown, false, __ATOMIC_RELAXED);
	enum queue queue = queue_of(op->code);
	uint64_t pending[QUEUE_COUNT] = { 0 };
	struct record_peaks *peaks;
	uint32_t stack;

	if (!grew && !op->failed)
		return;
	peaks = count_pending(grew ? &watch.at_growth : &watch.otherwise, fiscope_op_end(op),
			      pending);
	/* A stack is kept only if this queue is the fuller one and is at its peak. */
	if (peaks && pending[queue] > pending[!queue] &&
	    pending[queue] >= LOAD(peaks->peak[queue]) && (grew || !LOAD(peaks->stack[queue])) &&
	    (stack = stacks_take(op->code)))
		STORE(peaks->stack[queue], stack);
}

void peaks_tick(uint64_t now)
{
	if (now < watch.due)
		return;
	watch.due = now + COUNT_STEP_NS;
	count_pending(&watch.otherwise, fiscope_now(), (uint64_t[QUEUE_COUNT]){ 0 });
}

void peaks_forked(void)
{
	memset(watch.rings, 0, min_u64(watch.ring_count, MAX_RINGS) * sizeof(*watch.rings));
	watch.ring_count = 0;
	watch.has_grown = false;
}
