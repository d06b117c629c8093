/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The unwinder is libgcc's, linked statically. The job's own libgcc_s may be one that takes the
 * dynamic linker's lock, as conda's does, and so waits for any thread inside dl_iterate_phdr().
 */

#include "prov/perf/unwind.h"

#include <pthread.h>
#include <unwind.h>

#include "prov/perf/modules.h"
#include "prov/perf/stack_bounds.h"
#include "src/base/heap.h"
#include "src/system/signals.h"
#include "src/system/system.h"

/* The unwinder, realpath() and the dynamic linker's lazy binding together use well under this. */
#define STACK_HEADROOM (16 << 10)
#define FORK_TIMEOUT_NS (100 * NS_PER_MS)
#define FORK_STEP_NS (20 * NS_PER_US)
/* With pointer authentication, a saved return address has a signature above these bits. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

static bool enabled;
static unsigned int threads_unwinding, threads_forking;
static pthread_key_t bounds_key;

/* A child that is forked while we hold the dynamic linker's lock would hang in dlopen(). */
static void before_fork(void)
{
	__atomic_add_fetch(&threads_forking, 1, __ATOMIC_SEQ_CST);
	for (uint64_t waited = 0;
	     __atomic_load_n(&threads_unwinding, __ATOMIC_SEQ_CST) && waited < FORK_TIMEOUT_NS;
	     waited += FORK_STEP_NS)
		sleep_ns(FORK_STEP_NS);
}

static void after_fork(void)
{
	__atomic_sub_fetch(&threads_forking, 1, __ATOMIC_SEQ_CST);
}

void unwind_start(void)
{
	enabled = !pthread_key_create(&bounds_key, heap_free) &&
		  (MODULES_ARE_LOCK_FREE || !pthread_atfork(before_fork, after_fork, NULL));
}

/* The child may have inherited the dynamic linker's lock from a thread that no longer exists. */
void unwind_forked(void)
{
	enabled &= MODULES_ARE_LOCK_FREE;
	threads_unwinding = threads_forking = 0;
	modules_forked();
}

static const struct stack_bounds *own_bounds(void)
{
	struct stack_bounds *bounds = pthread_getspecific(bounds_key);

	if (bounds)
		return bounds;
	bounds = heap_alloc(sizeof(*bounds));
	if (!bounds || pthread_setspecific(bounds_key, bounds)) {
		heap_free(bounds);
		return NULL;
	}
	*bounds = stack_bounds_find();
	return bounds;
}

/* A coroutine's stack is of unknown size and may end in garbage, so it is not unwound. */
static bool is_on_own_stack_with_room(void)
{
	const struct stack_bounds *own = own_bounds();
	uintptr_t room = own ? (uintptr_t)__builtin_frame_address(0) - own->lowest : 0;

	return room >= STACK_HEADROOM && room < own->size;
}

struct walk {
	struct unwound_frame *frames;
	size_t depth;
	size_t most;
	const uintptr_t *callee_bottom;
};

/* Finds the return address in the callee's frame. Only on x86-64 is it always the top word. */
__attribute__((no_sanitize("address"))) static const uintptr_t *
find_slot(const uintptr_t *bottom, const uintptr_t *top, uintptr_t address)
{
	while (top > bottom)
		if ((*--top & ADDRESS_MASK) == address)
			return top;
	return NULL;
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *arg)
{
	struct walk *walk = arg;
	const uintptr_t *callee_top = (const uintptr_t *)_Unwind_GetCFA(context);
	int was_interrupted;
	uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);

	if (address && (walk->depth || !modules_is_fiscope(address)))
		walk->frames[walk->depth++] = (struct unwound_frame){
			.address = address,
			.located = modules_locate(address),
			.slot = was_interrupted ?
					NULL :
					find_slot(walk->callee_bottom, callee_top, address),
		};
	walk->callee_bottom = callee_top;
	return walk->depth < walk->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void unwind_if_safe(void (*unwind)(void *arg), void *arg)
{
	struct deferral signals;

	if (!enabled)
		return;
	signals_defer(&signals);
	__atomic_add_fetch(&threads_unwinding, 1, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&threads_forking, __ATOMIC_SEQ_CST) && is_on_own_stack_with_room())
		unwind(arg);
	__atomic_sub_fetch(&threads_unwinding, 1, __ATOMIC_SEQ_CST);
	signals_resume(&signals);
}

static void walk_stack(void *walk)
{
	_Unwind_Backtrace(take_frame, walk);
}

size_t unwind_stack(struct unwound_frame *frames, size_t most)
{
	struct walk walk = { frames, 0, most, __builtin_frame_address(0) };

	unwind_if_safe(walk_stack, &walk);
	return walk.depth;
}
