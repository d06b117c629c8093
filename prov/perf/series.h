/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_SERIES_H
#define PROV_PERF_SERIES_H

/*
 * A series holds one thread's samples, one for each slot of the wall clock (see
 * src/record/samples.h). When it is full, its level rises: slots double in length and every second
 * sample is dropped. The choice depends on the slot alone, so that all ranks keep the same
 * instants. Times here are those of fiscope_now().
 */

#include "src/record/samples.h"

struct series {
	struct record_thread *thread;
	/*
	 * first_slot, level and count are never read back from *thread, since any writer of the
	 * file can change them there.
	 */
	uint64_t first_slot;
	uint32_t level;
	uint32_t count;
	size_t block_count;
	struct record_samples *blocks[SAMPLE_BLOCKS_PER_THREAD];
};

/*
 * Returns the offset from fiscope_now() to slot time. It follows the wall clock's drift and slew,
 * so that ranks keep the same instants, but too slowly for a step of the clock to lose any time.
 */
uint64_t series_wall_offset(void);
/* Call this from the hook's tick callback. */
void series_follow_wall_clock(uint64_t now);
/* Returns the start of the first level-0 slot after this time. */
uint64_t series_next_instant(uint64_t time);

/* Fills every slot that is still empty, up to this time, with the sample. */
void series_extend(struct series *series, uint64_t time, struct record_sample sample);
/* Returns the index of the first sample that was taken after this time. */
size_t series_index_after(const struct series *series, uint64_t time);
struct record_sample series_get(const struct series *series, size_t index);
void series_set(struct series *series, size_t index, struct record_sample sample);
void series_forked(void);

#endif
