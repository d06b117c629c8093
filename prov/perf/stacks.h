/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_STACKS_H
#define PROV_PERF_STACKS_H

/*
 * These take the calling thread's stack, within a libfabric call, and return its id in the record.
 */

#include "src/record/samples.h"

/* Ids up to this one fit in a sample, and are never reused. */
#define MAX_STACKS UINT16_MAX

/* Without this call, no stack is taken. */
void stacks_start(void);
void stacks_forked(void);

/* Limits its own CPU time, so it may be called at any rate. Returns 0 if it took no stack. */
uint32_t stacks_take(enum fiscope_op_code code);
/*
 * This is for a caller that limits the CPU time itself. The stack represents ns of the thread's
 * time. If the record's quota for stacks excludes it, it overwrites *spare, which starts as NULL,
 * and gets an id above MAX_STACKS.
 */
uint32_t stacks_take_now(enum fiscope_op_code code, uint64_t ns, struct record_stack **spare);

#endif
