/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_STACK_BOUNDS_H
#define PROV_PERF_STACK_BOUNDS_H

#include "src/base/base.h"

struct stack_bounds {
	uintptr_t lowest;
	size_t size; /* The size is 0 if unknown. */
};

/*
 * Returns the bounds of the stack on which the calling thread started. pthread_getattr_np() would
 * call malloc(), which is unsafe if the job polls from a signal handler.
 */
struct stack_bounds stack_bounds_find(void);

#endif
