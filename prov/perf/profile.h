/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PROFILE_H
#define PROV_PERF_PROFILE_H

/* The time profile: what each thread was doing at each tick, and where in its code. */

#include "src/record/format.h"

void profile_start(void);
void profile_forked(void);

/* The hook's callback of the same name. */
void profile_sample(const struct fiscope_sample *tick, const struct fiscope_op *op);

/* From post and done, for at least every poll that is timed and every call that can block. */
void profile_call_begins(const struct fiscope_op *op);
void profile_call_ends(const struct fiscope_op *op);
/* For every call that was timed and did not fail. It counts the transfers, which post may not see. */
void profile_transfer_timed(const struct fiscope_slots *slots, struct category category,
			    uint64_t ns, uint32_t weight);
void profile_call_left(const struct fiscope_slots *slots);

#endif
