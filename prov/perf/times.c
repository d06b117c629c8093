/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file fills the latency histograms. Each thread has its own, so adding takes no atomic
 * instruction. An octave is one power of two of a histogram, and a kind is a struct category
 * without its peer.
 */

#include "prov/perf/parts.h"
#include "src/base/heap.h"

#define CACHE_BITS 9

/* A shortcut caches one thread's writer_find() of an octave, under its name_of(). */
struct shortcut {
	uint64_t name;
	struct octave *octave;
};

struct shortcuts {
	struct shortcut slots[1 << CACHE_BITS];
	struct shortcuts *next;
};

/* This list only keeps the parent's caches reachable in a forked child, where they may be in use. */
static struct shortcuts *all_shortcuts;

static struct shortcuts *new_shortcuts(void)
{
	struct shortcuts *shortcuts = heap_alloc(sizeof(*shortcuts));

	if (shortcuts)
		shortcuts->next = __atomic_exchange_n(&all_shortcuts, shortcuts, __ATOMIC_RELAXED);
	return shortcuts;
}

/* Returns the first word of a category, which leaves out its peer. */
ALWAYS_INLINE uint32_t kind_of(const struct category *category)
{
	uint32_t kind;

	memcpy(&kind, category, sizeof(kind));
	return kind;
}

/*
 * Octaves count from 1 here, so that no name is 0, which marks an empty shortcut. A damaged record
 * can have kind 0.
 */
ALWAYS_INLINE uint64_t name_of(uint32_t kind, enum metric metric, unsigned int bucket)
{
	return (uint64_t)((bucket / OCTAVE_BUCKETS + 1) * OCTAVE_BUCKETS + metric) << 32 | kind;
}

ALWAYS_INLINE struct shortcut *shortcut_for(struct shortcuts *shortcuts, uint64_t name)
{
	return &shortcuts->slots[name * 0x9e3779b97f4a7c15ULL >> (64 - CACHE_BITS)];
}

static NOINLINE void add_the_long_way(struct fiscope_slots *thread, uint64_t name, uint64_t ns,
				      uint32_t weight)
{
	void **shortcuts = &thread->data[perf_slot];
	uint64_t key = block_key(BLOCK_OCTAVE, (uintptr_t)thread, name);
	struct record_octave *block = writer_find(key);

	if (!block) {
		struct record_octave fresh = { .metric = (name >> 32) % OCTAVE_BUCKETS,
					       .index = (name >> 32) / OCTAVE_BUCKETS - 1 };
		uint32_t kind = (uint32_t)name;

		memcpy(&fresh.category, &kind, sizeof(kind));
		block = writer_intern(key, NEW_BLOCK(BLOCK_OCTAVE, fresh));
	}
	if (!block)
		return;
	octave_add(&block->octave, histogram_bucket(ns), ns, weight);
	if (!*shortcuts)
		*shortcuts = new_shortcuts();
	if (*shortcuts)
		*shortcut_for(*shortcuts, name) = (struct shortcut){ name, &block->octave };
}

ALWAYS_INLINE void add(struct fiscope_slots *thread, uint32_t kind, enum metric metric, uint64_t ns,
		       unsigned int bucket, uint32_t weight)
{
	struct shortcuts *shortcuts = thread->data[perf_slot];
	uint64_t name = name_of(kind, metric, bucket);

	if (likely(shortcuts && shortcut_for(shortcuts, name)->name == name))
		octave_add(shortcut_for(shortcuts, name)->octave, bucket, ns, weight);
	else
		add_the_long_way(thread, name, ns, weight);
}

void times_call(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight)
{
	add(thread, kind_of(&counts_of(totals)->category), METRIC_CALL, ns, histogram_bucket(ns),
	    weight);
}

static NOINLINE void add_by_arrival(struct fiscope_slots *thread, struct category category,
				    uint64_t ns, uint32_t weight, size_t len)
{
	category.size_class = (uint8_t)size_class_of(len);
	add(thread, kind_of(&category), METRIC_COMPLETION, ns, histogram_bucket(ns), weight);
}

void times_completion(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight,
		      size_t shorter_len)
{
	struct record_counts *counts = counts_of(totals);
	unsigned int bucket = histogram_bucket(ns);

	counts_add_latency(counts, ns, (uint16_t)bucket, weight);
	if (shorter_len == SIZE_MAX)
		add(thread, kind_of(&counts->category), METRIC_COMPLETION, ns, bucket, weight);
	else
		add_by_arrival(thread, counts->category, ns, weight, shorter_len);
}
