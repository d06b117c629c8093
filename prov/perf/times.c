/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The histograms. Each thread has octaves of its own, so adding takes no atomic instruction. */

#include <stdlib.h>

#include "prov/perf/perf.h"

#define CACHE_BITS 8

/* A thread's shortcut past the writer's map. */
struct shortcut {
	uint64_t name;
	struct octave *octave;
};

/* The subject less its peer, and above it which of its octaves is meant. Never 0. */
ALWAYS_INLINE uint64_t name_of(struct subject subject, enum metric metric, unsigned int bucket)
{
	subject.peer = bucket / OCTAVE_BUCKETS * METRIC_COUNT + metric;
	return subject_bits(subject);
}

ALWAYS_INLINE struct shortcut *shortcut_for(struct shortcut *shortcuts, uint64_t name)
{
	return &shortcuts[name * 0x9e3779b97f4a7c15ULL >> (64 - CACHE_BITS)];
}

static NOINLINE void add_the_long_way(struct fiscope_slots *thread, uint64_t name, uint64_t ns,
				      uint32_t weight)
{
	void **shortcuts = &thread->data[perf_hook.slot];
	uint64_t key = block_key(BLOCK_OCTAVE, (uintptr_t)thread, name);
	struct record_octave *block = writer_find(key);

	if (!block) {
		struct record_octave fresh = { 0 };

		memcpy(&fresh.subject, &name, sizeof(name));
		fresh.metric = fresh.subject.peer % METRIC_COUNT;
		fresh.index = fresh.subject.peer / METRIC_COUNT;
		fresh.subject.peer = 0;
		block = writer_intern(key, DRAFT(BLOCK_OCTAVE, fresh));
	}
	if (!block)
		return;
	octave_add(&block->octave, histogram_bucket(ns), ns, weight);
	if (!*shortcuts)
		*shortcuts = calloc(1 << CACHE_BITS, sizeof(struct shortcut));
	if (*shortcuts)
		*shortcut_for(*shortcuts, name) = (struct shortcut){ name, &block->octave };
}

ALWAYS_INLINE void add(struct fiscope_slots *thread, struct subject subject, enum metric metric,
		       uint64_t ns, uint32_t weight)
{
	struct shortcut *shortcuts = thread->data[perf_hook.slot];
	unsigned int bucket = histogram_bucket(ns);
	uint64_t name = name_of(subject, metric, bucket);

	if (likely(shortcuts && shortcut_for(shortcuts, name)->name == name))
		octave_add(shortcut_for(shortcuts, name)->octave, bucket, ns, weight);
	else
		add_the_long_way(thread, name, ns, weight);
}

void times_call(struct fiscope_slots *thread, struct fiscope_tally *tally, uint64_t ns,
		uint32_t weight)
{
	add(thread, cell_of(tally)->subject, METRIC_CALL, ns, weight);
}

void times_completion(struct fiscope_slots *thread, struct fiscope_tally *tally, uint64_t ns,
		      uint32_t weight, size_t len)
{
	struct record_cell *cell = cell_of(tally);
	struct subject subject = cell->subject;

	cell_add_latency(cell, ns, weight);
	subject.size_class = (uint8_t)size_class_of(len);
	add(thread, subject, METRIC_COMPLETION, ns, weight);
}
