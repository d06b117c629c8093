/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_SAMPLER_H
#define PROV_CORE_SAMPLER_H

/*
 * Chooses the calls to time. Each call is timed with probability 1/weight, fixed before the call
 * and independently of all others, so weighted sums are unbiased whatever the traffic's pattern.
 */

#include "src/base.h"

#define SAMPLER_TICKED (-1)

struct sampler {
	/* Calls that may take the fast path. Each tick sets it to SAMPLER_TICKED. */
	int32_t countdown;
	bool counting_down; /* countdown, not skip, says when the next sample is due */
	uint32_t skip;
	uint32_t weight;
	uint32_t allowance; /* samples left at this weight */
	uint32_t credit; /* samples at weight 1 saved up from quiet ticks */
	uint64_t credited_at;
	uint64_t random;
};

void sampler_init(struct sampler *sampler, uint64_t seed);

/* Whether the call may go untimed and unseen; if so, it has been accounted for. */
ALWAYS_INLINE bool sampler_skips(struct sampler *sampler)
{
	int32_t countdown = LOAD(sampler->countdown);

	if (unlikely(countdown <= 0))
		return false;
	STORE(sampler->countdown, countdown - 1);
	return true;
}

static inline bool sampler_has_ticked(const struct sampler *sampler)
{
	return LOAD(sampler->countdown) == SAMPLER_TICKED;
}

void sampler_retune(struct sampler *sampler, uint64_t now);
/* The weight of a call on the full path, or 0 if it is not to be timed. */
uint32_t sampler_next(struct sampler *sampler, bool allow_fast_path);

#endif
