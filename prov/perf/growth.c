/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Detects leaks: open objects or posted receives whose number keeps rising. */

#include "prov/perf/stacks.h"
#include "prov/perf/symptom_parts.h"

#define MIN_LEVEL 16
/*
 * A pool fills quickly, so a stack is taken only once growth_note() has seen this many new peaks.
 */
#define RISES_PER_STACK 8
/* Growth has ended once more than 1/FALL_SHARE of the rise has been released. */
#define FALL_SHARE 4

static struct kind {
	struct record_growth *block;
	bool wants_stack;
} kinds[GROWTH_OF_RECEIVES + 1];

static void restart(struct record_growth *block, uint64_t level, uint64_t now)
{
	STORE(block->rises, 0);
	STORE(block->start, now);
	STORE(block->start_level, level);
	STORE(block->peak_time, now);
	STORE(block->peak, level);
}

static void note_level(unsigned int kind, uint64_t level, uint64_t now)
{
	struct record_growth *block = kinds[kind].block, fresh = { .kind = kind };

	if (!block) {
		restart(&fresh, level, now);
		if (level >= MIN_LEVEL)
			STORE_RELEASE(kinds[kind].block,
				      writer_append(NEW_BLOCK(BLOCK_GROWTH, fresh)));
	} else if (level > block->peak) {
		STORE(block->peak, level);
		STORE(block->peak_time, now);
		OWNER_ADD(block->rises, 1);
		if (block->rises >= RISES_PER_STACK && !(block->rises & (block->rises - 1)))
			STORE(kinds[kind].wants_stack, true);
	} else if (block->peak - level > (block->peak - block->start_level) / FALL_SHARE) {
		restart(block, level, now);
		STORE(kinds[kind].wants_stack, false);
	}
}

void growth_note(uint64_t posted_receives, uint64_t now)
{
	const struct record_layer *layer = &writer_header()->layers[false];

	for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_COUNT; fclass++)
		note_level(fclass,
			   elapsed(LOAD(layer->closed[fclass]), LOAD(layer->opened[fclass])), now);
	note_level(GROWTH_OF_RECEIVES, posted_receives, now);
}

void growth_raised(unsigned int kind, const struct fiscope_op *op)
{
	struct record_growth *block = LOAD_ACQUIRE(kinds[kind].block);
	uint32_t stack;

	if (!block || !LOAD(kinds[kind].wants_stack) || op->obj->inner ||
	    !(stack = stacks_take(op->code)))
		return;
	STORE(block->stack, stack);
	STORE(kinds[kind].wants_stack, false);
}

void growth_forked(void)
{
	memset(kinds, 0, sizeof(kinds));
}
