/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/sampler.h"

#include <math.h>

#include <fiscope/hook.h>

/*
 * Under FI_PERF_SAMPLE=auto a thread times every call until its credit, a number of calls that
 * accrues with time, runs out. It then halves the rate after each few timed calls, and starts over
 * at the next tick of the ticker thread (ticker.h).
 */
#define MAX_CREDIT 4096

struct budget {
	uint32_t credit_per_tick;
	uint32_t samples_per_weight;
	uint32_t heaviest_weight;
};

static const struct budget call_budget = { 32, 4, 4096 };
/* Polls have a smaller budget, because they are many and much alike. */
static const struct budget poll_budget = { 16, 4, 4096 };

static uint32_t fixed_weight;

void fiscope_set_sampling(uint32_t n)
{
	fixed_weight = n;
}

void sampler_init(struct sampler *sampler, uint64_t seed, bool polls)
{
	*sampler = (struct sampler){
		.countdown = SAMPLER_TICKED,
		.budget = polls ? &poll_budget : &call_budget,
		.weight = 1,
		.credit = MAX_CREDIT,
		.random = seed | 1,
	};
}

/*
 * The number of calls to skip is geometric, and so memoryless: choosing it afresh at a tick favours
 * no call.
 */
static int32_t draw_skip(struct sampler *sampler)
{
	double uniform;

	if (sampler->weight == 1)
		return 0;
	sampler->random = sampler->random * 6364136223846793005ULL + 1442695040888963407ULL;
	uniform = (double)((sampler->random >> 11) + 1) * 0x1p-53;
	return (int32_t)(log(uniform) * sampler->skips_per_log);
}

static void set_weight(struct sampler *sampler, uint32_t weight)
{
	sampler->weight = weight;
	if (weight > 1)
		sampler->skips_per_log = 1 / log1p(-1.0 / weight);
}

/* A fixed rate does not apply to polls, since a loop that spins on a queue would pay for every one. */
static bool is_fixed(const struct sampler *sampler)
{
	return fixed_weight && sampler->budget != &poll_budget;
}

void sampler_retune(struct sampler *sampler, uint64_t now)
{
	uint64_t earned = elapsed(sampler->credited_at, now) /
			  (FISCOPE_TICK_NS / sampler->budget->credit_per_tick);

	sampler->credit = (uint32_t)min_u64(sampler->credit + earned + 1, MAX_CREDIT);
	sampler->credited_at = now;
	set_weight(sampler, is_fixed(sampler) ? fixed_weight : 1);
	STORE(sampler->countdown, draw_skip(sampler));
}

static void spend_sample(struct sampler *sampler)
{
	uint32_t *left = sampler->weight == 1 ? &sampler->credit : &sampler->allowance;

	if (is_fixed(sampler) || sampler->weight == sampler->budget->heaviest_weight || --*left)
		return;
	set_weight(sampler, 2 * sampler->weight);
	sampler->allowance = sampler->budget->samples_per_weight;
}

uint32_t sampler_draw(struct sampler *sampler)
{
	uint32_t weight = sampler->weight;

	spend_sample(sampler);
	STORE(sampler->countdown, draw_skip(sampler));
	return weight;
}
