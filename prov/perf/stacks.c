/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/stacks.h"

#include "prov/perf/budget.h"
#include "prov/perf/unwind.h"
#include "prov/perf/writer.h"
#include "src/job/settings.h"
#include "src/system/system.h"

/*
 * Every new stack is stored until the first quota of bytes is used up. A second, equal quota admits
 * only stacks that have accumulated enough time. That threshold doubles with each sixteenth of the
 * quota, so that the longest waits always find space.
 */
#define MAX_QUOTA (512 << 10)
#define QUOTAS_IN_LIMIT 64
#define RESERVE_STEPS 16
#define FIRST_ADMISSION_NS (20 * NS_PER_MS)
#define CANDIDATES 1024

/*
 * These sum the time of stacks that are not yet stored. Threads share them with no lock, and a lost
 * update only delays a stack.
 */
static struct candidate {
	uint64_t key;
	uint64_t ns;
} candidates[CANDIDATES];

static bool enabled;
static uint32_t stack_count, spare_count;
static size_t bytes_used, quota;
static struct budget event_budget = { .per_mille = 1 };

void stacks_start(void)
{
	enabled = true;
	quota = min_u64(setting_value(SETTING_PERF_LIMIT) / QUOTAS_IN_LIMIT, MAX_QUOTA);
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
		struct record_stack fresh = { .id = MAX_STACKS + ATOMIC_ADD(spare_count, 1) };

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

/*
 * Returns the time that the stack has accumulated. Stacks that share a hash bucket compete in a
 * majority vote, weighted by time.
 */
static uint64_t add_to_candidate(uint64_t key, uint64_t ns)
{
	struct candidate *place = &candidates[key % CANDIDATES];
	uint64_t held = LOAD(place->ns);

	if (LOAD(place->key) == key) {
		ns += held;
	} else if (held > ns) {
		STORE(place->ns, held - ns);
		return ns;
	}
	STORE(place->key, key);
	STORE(place->ns, ns);
	return ns;
}

static bool is_admitted(uint64_t key, uint64_t ns)
{
	size_t used = LOAD(bytes_used), step = elapsed(quota, used) * RESERVE_STEPS / quota;

	if (!writer_is_under(75))
		return false;
	return used < quota ||
	       (step < RESERVE_STEPS && add_to_candidate(key, ns) >= FIRST_ADMISSION_NS << step);
}

static uint32_t add_stack(uint64_t key, enum fiscope_op_code code, const uint64_t *frames,
			  size_t depth)
{
	struct record_stack fresh = { .code = (uint16_t)code, .depth = (uint16_t)depth }, *stack;

	fresh.id = ATOMIC_ADD(stack_count, 1);
	stack = writer_intern(key, NEW_BLOCK(BLOCK_STACK, fresh, .tail = frames,
					     .tail_size = depth * sizeof(*frames)));
	if (!stack)
		return 0;
	ATOMIC_ADD(bytes_used, stack->block.size);
	return stack->id;
}

uint32_t stacks_take_now(enum fiscope_op_code code, uint64_t ns, struct record_stack **spare)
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
	if (stack)
		return stack->id;
	if (is_admitted(key, ns))
		return add_stack(key, code, frames, depth);
	return spare ? overwrite_spare(spare, code, frames, depth) : 0;
}

uint32_t stacks_take(enum fiscope_op_code code)
{
	uint64_t now = fiscope_now(), cpu_before;
	uint32_t id;

	if (!enabled || !budget_allows(&event_budget, now))
		return 0;
	cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	id = stacks_take_now(code, 0, NULL);
	budget_spend(&event_budget, now, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	return id;
}
