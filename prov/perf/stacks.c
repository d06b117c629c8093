/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stacks come from the C library's backtrace(), at an ordinary call and never in a handler. */

#include "prov/perf/stacks.h"

#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "prov/perf/budget.h"
#include "prov/perf/modules.h"
#include "prov/perf/writer.h"
#include "src/system/signals.h"
#include "src/system/system.h"

#define ROOM_FOR_STACKS (768 << 10)
/* The unwinder, realpath() and the loader's lazy binding together use well under this. */
#define STACK_HEADROOM (16 << 10)
#define FORK_PATIENCE_NS (100 * NS_PER_MS)
#define FORK_STEP_NS (20 * NS_PER_US)

enum unwinder { UNWINDER_OFF, UNWINDER_UNTRIED, UNWINDER_ON_TRIAL, UNWINDER_READY };

static enum unwinder unwinder;
static unsigned int threads_unwinding, threads_forking;
static uint32_t stack_count, spare_count;
static size_t bytes_used;
static struct budget event_budget = { .per_mille = 1 };
static pthread_key_t bounds_key;

/* A child that is forked while we hold the loader's lock would hang in its first dlopen(). */
static void before_fork(void)
{
	__atomic_add_fetch(&threads_forking, 1, __ATOMIC_SEQ_CST);
	for (uint64_t waited = 0;
	     __atomic_load_n(&threads_unwinding, __ATOMIC_SEQ_CST) && waited < FORK_PATIENCE_NS;
	     waited += FORK_STEP_NS)
		sleep_ns(FORK_STEP_NS);
}

static void after_fork(void)
{
	__atomic_sub_fetch(&threads_forking, 1, __ATOMIC_SEQ_CST);
}

static int stop_at_once(struct dl_phdr_info *module UNUSED, size_t size UNUSED, void *arg UNUSED)
{
	return 1;
}

/* The first backtrace() loads libgcc, which must not happen while another thread's dlopen() waits. */
static void try_unwinder(void *arg UNUSED)
{
	void *addresses[2];

	dl_iterate_phdr(stop_at_once, NULL);
	if (backtrace(addresses, ARRAY_SIZE(addresses)) > 0)
		STORE_RELEASE(unwinder, UNWINDER_READY);
}

void stacks_start(void)
{
	if (!pthread_key_create(&bounds_key, free) &&
	    !pthread_atfork(before_fork, after_fork, NULL))
		try_unwinder(NULL);
}

void stacks_forked(void)
{
	if (unwinder != UNWINDER_OFF)
		unwinder = UNWINDER_UNTRIED;
	threads_unwinding = threads_forking = 0;
	stack_count = spare_count = 0;
	bytes_used = 0;
	modules_forked();
}

/* A forked child may have inherited the loader's lock held. Then only a thread of ours hangs. */
static bool unwinder_is_ready(void)
{
	enum unwinder untried = UNWINDER_UNTRIED;

	if (LOAD(unwinder) == UNWINDER_UNTRIED &&
	    __atomic_compare_exchange_n(&unwinder, &untried, UNWINDER_ON_TRIAL, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		fiscope_spawn("fiscope-unwind", try_unwinder, NULL);
	return LOAD_ACQUIRE(unwinder) == UNWINDER_READY;
}

struct stack_bounds {
	void *lowest;
	size_t size;
};

static const struct stack_bounds *own_bounds(void)
{
	struct stack_bounds *bounds = pthread_getspecific(bounds_key);
	pthread_attr_t attributes;

	if (bounds)
		return bounds;
	bounds = calloc(1, sizeof(*bounds));
	if (!bounds || pthread_setspecific(bounds_key, bounds)) {
		free(bounds);
		return NULL;
	}
	if (!pthread_getattr_np(pthread_self(), &attributes)) {
		pthread_attr_getstack(&attributes, &bounds->lowest, &bounds->size);
		pthread_attr_destroy(&attributes);
	}
	return bounds;
}

/* A coroutine's stack is of unknown size and may end in garbage, so it is left alone. */
static bool is_on_own_stack_with_room(void)
{
	const struct stack_bounds *own = own_bounds();
	uintptr_t room = own ? (uintptr_t)__builtin_frame_address(0) - (uintptr_t)own->lowest : 0;

	return room >= STACK_HEADROOM && room < own->size;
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

static uint32_t add_stack(uint64_t key, enum fiscope_op_code code, void *const *addresses,
			  size_t count, struct record_stack **spare)
{
	uint64_t frames[STACK_DEPTH_MAX];
	size_t depth = modules_locate(addresses, count, frames);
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

static NOINLINE uint32_t unwind(enum fiscope_op_code code, struct record_stack **spare)
{
	void *addresses[STACK_DEPTH_MAX];
	size_t count = (size_t)backtrace(addresses, STACK_DEPTH_MAX);
	uint64_t key = block_key(BLOCK_STACK, code, hash_bytes(addresses, count * sizeof(void *)));
	const struct record_stack *stack = writer_find(key);

	return stack ? stack->id : add_stack(key, code, addresses, count, spare);
}

uint32_t stacks_take_now(enum fiscope_op_code code, struct record_stack **spare)
{
	int saved_errno = errno, cancel_state;
	sigset_t signals;
	uint32_t id = 0;

	signals_defer(&signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	__atomic_add_fetch(&threads_unwinding, 1, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&threads_forking, __ATOMIC_SEQ_CST) && unwinder_is_ready() &&
	    is_on_own_stack_with_room())
		id = unwind(code, spare);
	__atomic_sub_fetch(&threads_unwinding, 1, __ATOMIC_SEQ_CST);
	pthread_setcancelstate(cancel_state, NULL);
	signals_resume(&signals);
	errno = saved_errno;
	return id;
}

uint32_t stacks_take(enum fiscope_op_code code)
{
	uint64_t now = fiscope_now(), cpu_before;
	uint32_t id;

	if (LOAD(unwinder) == UNWINDER_OFF || !budget_allows(&event_budget, now))
		return 0;
	cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	id = stacks_take_now(code, NULL);
	budget_spend(&event_budget, now, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	return id;
}
