/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_SAMPLER_H
#define PROV_CORE_SAMPLER_H

/*
 * Chooses the calls to time. Each call is timed with probability 1/weight, fixed before the call
 * and independently of all others, so weighted sums are unbiased whatever the traffic's pattern.
 */

#include "src/base.h"

#define SAMPLER_TICKED (INT32_MIN / 2)

struct sampler {
	/* Calls to go before the next sample. Each tick sets it to SAMPLER_TICKED. */
	int32_t countdown;
	unsigned int flag; /* of chain.sampled: the one that lets these calls take the fast path */
	bool times_all; /* whatever the rate */
	bool holds_back; /* every call must take the full path, so skip counts down instead */
	uint32_t skip;
	uint32_t weight;
	uint32_t allowance; /* samples left at this weight */
	uint32_t credit; /* samples at weight 1 saved up from quiet ticks */
	uint64_t credited_at;
	uint64_t random;
	double skips_per_log;
	const struct budget *budget;
};

void sampler_init(struct sampler *sampler, uint64_t seed, unsigned int flag);

/* Every call starts with this. Returns whether it may go untimed and unseen. */
ALWAYS_INLINE bool sampler_skips(struct sampler *sampler)
{
#if FOLDED_ACCESS
	bool due;

	__asm__("subl $1, %0" : "+m"(sampler->countdown), "=@ccs"(due));
	return likely(!due);
#else
	int32_t countdown = LOAD(sampler->countdown) - 1;

	STORE(sampler->countdown, countdown);
	return likely(countdown >= 0);
#endif
}

static inline bool sampler_has_ticked(const struct sampler *sampler)
{
	return LOAD(sampler->countdown) <= SAMPLER_TICKED;
}

/* Sets the rate anew, and with it whether the present call is timed. */
void sampler_retune(struct sampler *sampler, uint64_t now, bool allow_fast_path);
uint32_t sampler_draw(struct sampler *sampler);

/* A refused call leaves no sample, so a storm of refusals must not use up the credit. */
static inline void sampler_refund(struct sampler *sampler)
{
	if (sampler->weight == 1)
		sampler->credit++;
}

/* After sampler_skips(): the call's weight, or 0 if it is not to be timed. */
ALWAYS_INLINE uint32_t sampler_weigh(struct sampler *sampler)
{
	if (sampler->times_all) {
		STORE(sampler->countdown, 0);
		return 1;
	}
	if (!sampler->holds_back)
		return LOAD(sampler->countdown) >= 0 ? 0 : sampler_draw(sampler);
	if (!sampler->skip || sampler_has_ticked(sampler))
		return sampler_draw(sampler);
	sampler->skip--;
	STORE(sampler->countdown, 0);
	return 0;
}

#endif
