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

/* This suits events of any rate. Returns 0 if there is no stack, or the budget is used up. */
uint32_t stacks_take(enum fiscope_op_code code);
/*
 * This is for a caller with its own budget. The stack represents ns of the thread's time. If it is
 * not admitted, it overwrites *spare, which starts as NULL, and gets an id above MAX_STACKS.
 */
uint32_t stacks_take_now(enum fiscope_op_code code, uint64_t ns, struct record_stack **spare);

#endif
