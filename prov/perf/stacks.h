/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_STACKS_H
#define PROV_PERF_STACKS_H

/* The calling thread's stack, as an id in the record. Call these from within a libfabric call. */

#include "src/record/samples.h"

/* Ids up to this one fit a sample, and always name the same stack. */
#define MOST_STACKS UINT16_MAX

/* Without this call, no stack is taken. */
void stacks_start(void);
void stacks_forked(void);

/* For events that may come at any rate. Returns 0 if there is no stack, or no time for one. */
uint32_t stacks_take(enum fiscope_op_code code);
/*
 * For a caller that keeps its own budget. The stack stands for ns of the thread's time. One that
 * finds no room overwrites *spare, which starts as NULL, and gets an id above MOST_STACKS.
 */
uint32_t stacks_take_now(enum fiscope_op_code code, uint64_t ns, struct record_stack **spare);

#endif
