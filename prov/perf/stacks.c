/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/stacks.h"

#include "prov/perf/budget.h"
#include "prov/perf/unwind.h"
#include "prov/perf/writer.h"
#include "src/system/system.h"

#define ROOM_FOR_STACKS (768 << 10)

static bool enabled;
static uint32_t stack_count, spare_count;
static size_t bytes_used;
static struct budget event_budget = { .per_mille = 1 };

void stacks_start(void)
{
	enabled = true;
	unwind_start();
}

void stacks_forked(void)
{
	stack_count = spare_count = 0;
	bytes_used = 0;
	unwind_forked();
}

static uint32_t overwrite_spare(struct record_stack **spare, enum fiscope_op_code code,
				const uint64_t *frames, size_t depth)
{
	if (!*spare) {
		struct record_stack fresh = { .id = MOST_STACKS + ATOMIC_ADD(spare_count, 1) };

		*spare = writer_append(
			NEW_BLOCK(BLOCK_STACK, fresh, .zeroes = STACK_DEPTH_MAX * sizeof(*frames)));
	}
	if (!*spare)
		return 0;
	for (size_t i = 0; i < depth; i++)
		STORE((*spare)->frames[i], frames[i]);
	STORE((*spare)->code, (uint16_t)code);
	STORE((*spare)->depth, (uint16_t)depth);
	return (*spare)->id;
}

static uint32_t add_stack(uint64_t key, enum fiscope_op_code code, const uint64_t *frames,
			  size_t depth, struct record_stack **spare)
{
	struct record_stack fresh = { .code = (uint16_t)code, .depth = (uint16_t)depth }, *stack;

	if (LOAD(bytes_used) >= ROOM_FOR_STACKS || !writer_is_under(75))
		return spare ? overwrite_spare(spare, code, frames, depth) : 0;
	fresh.id = ATOMIC_ADD(stack_count, 1);
	stack = writer_intern(key, NEW_BLOCK(BLOCK_STACK, fresh, .tail = frames,
					     .tail_size = depth * sizeof(*frames)));
	if (!stack)
		return 0;
	ATOMIC_ADD(bytes_used, stack->block.size);
	return stack->id;
}

uint32_t stacks_take_now(enum fiscope_op_code code, struct record_stack **spare)
{
	struct unwound_frame unwound[STACK_DEPTH_MAX];
	size_t depth = unwind_stack(unwound, STACK_DEPTH_MAX);
	const struct record_stack *stack;
	uint64_t frames[STACK_DEPTH_MAX], key;

	if (!depth)
		return 0;
	for (size_t i = 0; i < depth; i++)
		frames[i] = unwound[i].located;
	key = block_key(BLOCK_STACK, code, hash_bytes(frames, depth * sizeof(*frames)));
	stack = writer_find(key);
	return stack ? stack->id : add_stack(key, code, frames, depth, spare);
}

uint32_t stacks_take(enum fiscope_op_code code)
{
	uint64_t now = fiscope_now(), cpu_before;
	uint32_t id;

	if (!enabled || !budget_allows(&event_budget, now))
		return 0;
	cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	id = stacks_take_now(code, NULL);
	budget_spend(&event_budget, now, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	return id;
}
