/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_SAMPLER_H
#define PROV_CORE_SAMPLER_H

/*
 * A sampler chooses the calls to time. Each is timed with probability 1/weight, fixed before the
 * call and independently of all others, so weighted sums are unbiased whatever the traffic's
 * pattern. A sample is a timed call. ticker.h explains ticks, and full_path.h the full path.
 */

#include "src/base/base.h"

#define SAMPLER_TICKED (-1)

struct sampler {
	/* This many calls precede the next timed one. Each tick sets it to SAMPLER_TICKED. */
	int32_t countdown;
	uint32_t weight;
	uint32_t allowance; /* This many samples are left at this weight. */
	/* This many more calls may be timed at weight 1. Unused credit carries over ticks. */
	uint32_t credit;
	uint64_t credited_at;
	uint64_t random;
	double skips_per_log;
	const struct budget *budget;
};

void sampler_init(struct sampler *sampler, uint64_t seed, bool polls);

/* Returns whether the call may go untimed. If not, it must take the full path. */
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

/* Sets the rate anew after a tick. */
void sampler_retune(struct sampler *sampler, uint64_t now);
/* Returns the weight of the call that is now to be timed, and chooses the next such call. */
uint32_t sampler_draw(struct sampler *sampler);

/* Returns the weight of a call on the full path, or 0 if it is not to be timed. */
ALWAYS_INLINE uint32_t sampler_weigh(struct sampler *sampler)
{
	if (sampler_skips(sampler))
		return 0;
	/* A tick that came since the caller looked has overwritten the countdown. */
	return sampler_has_ticked(sampler) && sampler->weight > 1 ? 0 : sampler_draw(sampler);
}

/* A call that fails leaves no sample, so a run of -FI_EAGAIN must not use up the credit. */
static inline void sampler_refund(struct sampler *sampler)
{
	if (sampler->weight == 1)
		sampler->credit++;
}

#endif
