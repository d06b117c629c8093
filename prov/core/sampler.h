/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_SAMPLER_H
#define PROV_CORE_SAMPLER_H

/*
 * Chooses the calls to time. Each call is timed with probability 1/weight, fixed before the call
 * and independently of all others, so weighted sums are unbiased whatever the traffic's pattern.
 */

#include "src/base/base.h"

#define SAMPLER_TICKED (INT32_MIN / 2)

struct sampler {
	/* Calls to skip before the next timed one. Each tick sets it to SAMPLER_TICKED. */
	int32_t countdown;
	uint32_t weight;
	uint32_t allowance; /* samples left at this weight */
	uint32_t credit; /* samples at weight 1 saved up from quiet ticks */
	uint64_t credited_at;
	uint64_t random;
	double skips_per_log;
	const struct budget *budget;
};

void sampler_init(struct sampler *sampler, uint64_t seed, bool polls);

/* On the fast path: whether the call may go untimed. */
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

/* What the latest sampler_skips() returned, unless a tick has come since. */
static inline bool sampler_has_skipped(const struct sampler *sampler)
{
	return LOAD(sampler->countdown) >= 0;
}

/* Undoes sampler_skips(), for a call that takes the full path after all. */
static inline void sampler_unskip(struct sampler *sampler)
{
	OWNER_ADD(sampler->countdown, 1);
}

static inline bool sampler_has_ticked(const struct sampler *sampler)
{
	return LOAD(sampler->countdown) < SAMPLER_TICKED / 2;
}

/* Sets the rate anew after a tick. */
void sampler_retune(struct sampler *sampler, uint64_t now);
/* Returns the weight of the call that is due, and chooses the next. */
uint32_t sampler_draw(struct sampler *sampler);

/* On the full path: the call's weight, or 0 if it is not to be timed. */
ALWAYS_INLINE uint32_t sampler_weigh(struct sampler *sampler)
{
	int32_t countdown = LOAD(sampler->countdown);

	if (countdown > 0)
		STORE(sampler->countdown, countdown - 1);
	/* A tick that came since the caller looked has hidden whose turn it was. */
	else if (countdown >= SAMPLER_TICKED / 2 || sampler->weight == 1)
		return sampler_draw(sampler);
	return 0;
}

/* A refused call leaves no sample, so a storm of refusals must not use up the credit. */
static inline void sampler_refund(struct sampler *sampler)
{
	if (sampler->weight == 1)
		sampler->credit++;
}

#endif
