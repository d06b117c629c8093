/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_SERIES_H
#define PROV_PERF_SERIES_H

/*
 * One thread's samples over time, one for each slot of the wall clock. When they fill their room,
 * slots double in length and every second sample goes. Which one goes depends on the slot alone,
 * so that all ranks keep the same instants. Times here are those of fiscope_now().
 */

#include "src/record/samples.h"

struct series {
	struct record_thread *thread;
	uint64_t first_slot; /* these three are copied to the record, which anybody may damage */
	uint32_t level;
	uint32_t count;
	size_t block_count;
	struct record_samples *blocks[SAMPLE_BLOCKS_PER_THREAD];
};

/*
 * Add this to a time for that of the slots. It follows the wall clock as that drifts or is slewed,
 * so that ranks keep the same instants, but too slowly for a step of the clock to lose any time.
 */
uint64_t series_wall_offset(void);
/* At each tick. */
void series_follow_wall_clock(uint64_t now);
/* The first instant of a shortest slot after this time. */
uint64_t series_next_instant(uint64_t time);

/* Fills every slot that is still empty, up to this time, with the sample. */
void series_extend(struct series *series, uint64_t time, struct record_sample sample);
/* The index of the first sample that was taken after this time. */
size_t series_index_after(const struct series *series, uint64_t time);
struct record_sample series_get(const struct series *series, size_t index);
void series_set(struct series *series, size_t index, struct record_sample sample);
void series_forked(void);

#endif
