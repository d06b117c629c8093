/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/sampler.h"

#include <math.h>

#include <fiscope/hook.h>

/*
 * The budget of auto: a thread times every call until its credit runs out, then halves the rate
 * after each few samples, and starts over at the next tick.
 */
#define CREDIT_PER_TICK 128
#define MOST_CREDIT 4096
#define SAMPLES_PER_WEIGHT 32
#define HEAVIEST_WEIGHT 512

static uint32_t fixed_weight;

void fiscope_set_sampling(uint32_t n)
{
	fixed_weight = n;
}

void sampler_init(struct sampler *sampler, uint64_t seed)
{
	*sampler = (struct sampler){
		.countdown = SAMPLER_TICKED,
		.weight = 1,
		.credit = MOST_CREDIT,
		.random = seed | 1,
	};
}

/* Geometric, and so without memory: drawing afresh at a tick favours no call. */
static uint32_t draw_skip(struct sampler *sampler)
{
	double uniform;

	if (sampler->weight == 1)
		return 0;
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	uniform = (double)((sampler->random >> 11) + 1) * 0x1p-53;
	return (uint32_t)(log(uniform) / log1p(-1.0 / sampler->weight));
}

void sampler_retune(struct sampler *sampler, uint64_t now)
{
	uint64_t earned = elapsed(sampler->credited_at, now) / (FISCOPE_TICK_NS / CREDIT_PER_TICK);

	sampler->credit = (uint32_t)min_u64(sampler->credit + earned + 1, MOST_CREDIT);
	sampler->credited_at = now;
	sampler->weight = fixed_weight ? fixed_weight : 1;
	sampler->skip = draw_skip(sampler);
	sampler->counting_down = false;
}

static void spend_sample(struct sampler *sampler)
{
	uint32_t *budget = sampler->weight == 1 ? &sampler->credit : &sampler->allowance;

	if (fixed_weight || sampler->weight == HEAVIEST_WEIGHT || --*budget)
		return;
	sampler->weight *= 2;
	sampler->allowance = SAMPLES_PER_WEIGHT;
}

uint32_t sampler_next(struct sampler *sampler, bool allow_fast_path)
{
	int32_t countdown = LOAD(sampler->countdown);
	uint32_t weight = 0;

	if (sampler->counting_down)
		sampler->skip = countdown >= 0 ? (uint32_t)countdown : draw_skip(sampler);
	if (sampler->skip) {
		sampler->skip--;
	} else {
		weight = sampler->weight;
		spend_sample(sampler);
		sampler->skip = draw_skip(sampler);
	}
	sampler->counting_down = allow_fast_path;
	STORE(sampler->countdown, allow_fast_path ? (int32_t)sampler->skip : 0);
	return weight;
}
