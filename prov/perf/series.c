/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* src/record/samples.h defines a slot and its level. */
#include "prov/perf/series.h"

#include <string.h>

#include "prov/perf/writer.h"

/* Once the process has BLOCKS_TO_GROW_IN blocks, only a thread with none gets another. */
#define BLOCKS_TO_GROW_IN 96
#define MAX_BLOCKS 192

/* NTP slews the clock by at most half of this. */
#define FASTEST_SLEW_PER_MILLE 1

static unsigned int process_blocks;
static uint64_t wall_offset;

uint64_t series_wall_offset(void)
{
	uint64_t unset = 0;

	if (!LOAD(wall_offset))
		__atomic_compare_exchange_n(&wall_offset, &unset, fiscope_wall_time(0), false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return LOAD(wall_offset);
}

void series_follow_wall_clock(uint64_t now)
{
	static uint64_t latest;
	uint64_t most = latest ? elapsed(latest, now) * FASTEST_SLEW_PER_MILLE / 1000 : 0;
	uint64_t offset = series_wall_offset(), wanted = fiscope_wall_time(0);

	latest = now;
	STORE(wall_offset, (int64_t)(wanted - offset) < 0 ?
				   offset - min_u64(offset - wanted, most) :
				   offset + min_u64(wanted - offset, most));
}

uint64_t series_next_instant(uint64_t time)
{
	return time + slot_length(0) - (time + series_wall_offset()) % slot_length(0);
}

/* Returns the first slot whose sample is taken after this time. */
static uint64_t slot_after(uint64_t time, uint32_t level)
{
	uint64_t slot = time / slot_length(level);

	return slot + (slot_instant(slot, level) <= time);
}

static uint64_t *word_of(const struct series *series, size_t index)
{
	return (void *)&series->blocks[index / SAMPLES_PER_BLOCK]
		->samples[index % SAMPLES_PER_BLOCK];
}

struct record_sample series_get(const struct series *series, size_t index)
{
	struct record_sample sample;

	memcpy(&sample, word_of(series, index), sizeof(sample));
	return sample;
}

void series_set(struct series *series, size_t index, struct record_sample sample)
{
	uint64_t word;

	memcpy(&word, &sample, sizeof(word));
	STORE(*word_of(series, index), word);
}

static bool grow(struct series *series)
{
	struct record_samples *block;
	struct {
		struct block block;
		uint32_t thread;
		uint32_t index;
	} fresh = { .thread = series->thread->id, .index = (uint32_t)series->block_count };

	if (series->block_count == SAMPLE_BLOCKS_PER_THREAD ||
	    LOAD(process_blocks) >= (series->block_count ? BLOCKS_TO_GROW_IN : MAX_BLOCKS) ||
	    !writer_is_under(50))
		return false;
	block = writer_append(NEW_BLOCK(BLOCK_SAMPLES, fresh, .zeroes = sizeof(block->samples)));
	if (!block)
		return false;
	ATOMIC_ADD(process_blocks, 1);
	series->blocks[series->block_count++] = block;
	return true;
}

static void halve(struct series *series)
{
	uint32_t level = series->level + 1, count = 0;
	uint64_t first = first_kept_slot(series->first_slot, level), index;

	while ((index = kept_half(first + count, level) - series->first_slot) < series->count)
		series_set(series, count++, series_get(series, index));
	series->count = count;
	series->first_slot = first;
	series->level = level;
}

void series_extend(struct series *series, uint64_t time, struct record_sample sample)
{
	uint64_t offset = series_wall_offset();

	time += offset;
	if (!series->block_count) {
		if (!grow(series))
			return;
		series->first_slot = time / slot_length(0);
	}
	while (series->first_slot + series->count < slot_after(time, series->level)) {
		if (series->count < series->block_count * SAMPLES_PER_BLOCK || grow(series))
			series_set(series, series->count++, sample);
		else if (series->level < SLOT_LEVEL_MAX)
			halve(series);
		else
			break;
	}
	STORE(series->thread->wall_offset, offset);
	STORE(series->thread->first_slot, series->first_slot);
	STORE(series->thread->level, series->level);
	STORE_RELEASE(series->thread->sample_count, series->count);
}

size_t series_index_after(const struct series *series, uint64_t time)
{
	uint64_t slot = slot_after(time + series_wall_offset(), series->level);

	return min_u64(elapsed(series->first_slot, slot), series->count);
}

void series_forked(void)
{
	process_blocks = 0;
}
