/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file unwinds the stack to tell a nested call from a call that follows a longjmp(). */
#include "prov/core/jump.h"

#include <signal.h>
#include <unwind.h>

#include "prov/core/libfabric.h"
#include "src/base/map.h"

#define CALLERS_KEPT 512
#define CALLERS_PROBED 8

/* The linker defines these at the start of this library and the end of its code. */
extern const char library_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char library_code_end[] __asm__("etext") __attribute__((visibility("hidden")));

/* These return addresses are known to make nested calls, so each is unwound only once. */
static uintptr_t nested_callers[CALLERS_KEPT];

struct walk {
	bool left_core;
	bool met_signal;
	/* The walk reached the true end of the stack, and not a frame that cannot be unwound. */
	bool ended;
};

static bool is_in_core(uintptr_t address)
{
	return address >= (uintptr_t)library_start && address < (uintptr_t)library_code_end;
}

/* Stops the walk at an outer intercepted call, if the stack still holds one. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *arg)
{
	struct walk *walk = arg;
	int was_interrupted;
	uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);

	walk->met_signal |= was_interrupted;
	walk->ended = !address;
	if (walk->left_core && is_in_core(address))
		return _URC_END_OF_STACK;
	walk->left_core |= !is_in_core(address);
	return _URC_NO_REASON;
}

/* An alternate stack may be too small for the unwinder, and only a handler runs on one. */
static struct walk check_stack(void)
{
	struct walk walk = { 0 };
	stack_t alternate;

	if (!threads_sandboxed && !sigaltstack(NULL, &alternate) && alternate.ss_flags & SS_ONSTACK)
		return (struct walk){ .met_signal = true };
	_Unwind_Backtrace(visit_frame, &walk);
	if (walk.ended)
		thread_leave_call(this_thread);
	return walk;
}

void jump_check_stack(void)
{
	if (thread_is_watched(this_thread) && thread_is_in_call(this_thread))
		check_stack();
}

void jump_check(const void *caller)
{
	uintptr_t address = (uintptr_t)caller;

	if (libfabric_contains(address) || is_in_core(address) || !thread_is_watched(this_thread))
		return;
	for (size_t i = 0; i < CALLERS_PROBED; i++) {
		uintptr_t *known = &nested_callers[(hash_u64(address) + i) % CALLERS_KEPT];
		struct walk walk;

		if (LOAD(*known) == address)
			return;
		if (LOAD(*known))
			continue;
		/*
		 * A caller inside a signal handler is not remembered as nested, since the
		 * application may run the same code again after a jump.
		 */
		walk = check_stack();
		if (!walk.ended && !walk.met_signal)
			STORE(*known, address);
		return;
	}
}
