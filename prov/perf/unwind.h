/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_UNWIND_H
#define PROV_PERF_UNWIND_H

/* Takes the calling thread's stack, in an ordinary call and never in a handler of ours. */

#include "src/base/base.h"

struct unwound_frame {
	uintptr_t address; /* the return address */
	uint64_t located; /* as a record holds it; see frame_module() */
	const uintptr_t *slot; /* where the stack holds that address, or NULL */
};

/* Without this call, no stack is taken. */
void unwind_start(void);
void unwind_forked(void);

/*
 * Fills frames from the first caller outside fiscope outwards, and adds their modules to the record.
 * Returns their number, which is 0 where taking a stack would not be safe. It leaves errno alone.
 */
size_t unwind_stack(struct unwound_frame *frames, size_t most);

#endif
