/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_UNWIND_H
#define PROV_PERF_UNWIND_H

/* Unwinds the calling thread's stack. fiscope does so in ordinary calls, never from a signal. */

#include "src/base/base.h"

struct unwound_frame {
	uintptr_t address; /* This is the return address. */
	uint64_t located; /* This is the same address as a record's frame; see frame_module(). */
	const uintptr_t *slot; /* The stack holds the address here, or this is NULL. */
};

/* Without this call, no stack is taken. */
void unwind_start(void);
void unwind_forked(void);

/*
 * Calls unwind(arg), which may look up loaded objects, unless a fork is under way or the thread is
 * on a foreign or nearly full stack. It preserves errno.
 */
void unwind_if_safe(void (*unwind)(void *arg), void *arg);
/*
 * Fills frames from the first caller outside fiscope outwards, and adds their modules to the
 * record. Returns their number, which is 0 if unwinding would not be safe. It preserves errno.
 */
size_t unwind_stack(struct unwound_frame *frames, size_t most);

#endif
