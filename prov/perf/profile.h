/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PROFILE_H
#define PROV_PERF_PROFILE_H

/*
 * The time profile records what each thread was doing, and where in its code, about every
 * FISCOPE_TICK_NS.
 */

#include "src/record/format.h"

void profile_start(void);
void profile_forked(void);

/* This is the hook's sample callback. */
void profile_sample(const struct fiscope_sample *tick, const struct fiscope_op *op);

/* The hook's post() and done() call these, at least for each timed poll and each blocking call. */
void profile_call_begins(const struct fiscope_op *op);
void profile_call_ends(const struct fiscope_op *op);
/*
 * This is called for each timed call that succeeds. It counts transfers, which post() may not see.
 */
void profile_transfer_timed(const struct fiscope_slots *slots, struct category category,
			    uint64_t ns, uint32_t weight);
void profile_call_left(const struct fiscope_slots *slots);

#endif
