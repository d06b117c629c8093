/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_STACK_BOUNDS_H
#define PROV_PERF_STACK_BOUNDS_H

#include "src/base/base.h"

struct stack_bounds {
	uintptr_t lowest;
	size_t size; /* 0 if unknown */
};

/*
 * Of the stack that the calling thread was started on. pthread_getattr_np() would call malloc(),
 * which the job's signal handler may have interrupted in order to poll.
 */
struct stack_bounds stack_bounds_find(void);

#endif
