/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/meter.h"

/* This exceeds any bucket or debt, and is far from overflow. */
#define MAX_TOKENS (1ULL << 60)

static uint64_t second_size(const struct rule_meter *profile)
{
	return profile->pir ? profile->pbs : profile->ebs;
}

void meter_start(struct meter *meter, const struct rule_meter *profile, uint64_t now)
{
	*meter = (struct meter){ .profile = profile, .filled_at = now };
	meter->committed.tokens = (int64_t)profile->cbs;
	meter->second.tokens = (int64_t)second_size(profile);
}

static int64_t accrue(struct meter_bucket *bucket, uint64_t rate, uint64_t ns)
{
	uint64_t rest = ns % NS_PER_S, billionths = rate % NS_PER_S * rest + bucket->part, tokens;

	bucket->part = billionths % NS_PER_S;
	if (__builtin_mul_overflow(rate, ns / NS_PER_S, &tokens) || tokens > MAX_TOKENS)
		return MAX_TOKENS;
	return (int64_t)(tokens + rate / NS_PER_S * rest + billionths / NS_PER_S);
}

/* Adds tokens to a bucket, and returns those that overflow it. */
static int64_t add_tokens(struct meter_bucket *bucket, uint64_t size, int64_t tokens)
{
	int64_t overflow = bucket->tokens + tokens - (int64_t)size;

	bucket->tokens = overflow > 0 ? (int64_t)size : bucket->tokens + tokens;
	return overflow > 0 ? overflow : 0;
}

static void fill(struct meter *meter, uint64_t now)
{
	const struct rule_meter *profile = meter->profile;
	uint64_t ns = elapsed(meter->filled_at, now);
	int64_t overflow = add_tokens(&meter->committed, profile->cbs,
				      accrue(&meter->committed, profile->cir, ns));

	add_tokens(&meter->second, second_size(profile),
		   profile->pir ? accrue(&meter->second, profile->pir, ns) : overflow);
	meter->filled_at += ns;
}

static enum meter_colour mark_single_rate(const struct meter *meter, int64_t cost,
					  struct meter_charge *charge)
{
	const struct rule_meter *profile = meter->profile;
	bool oversized = (uint64_t)cost > max_u64(profile->cbs, profile->ebs);

	if (meter->committed.tokens >= (oversized ? (int64_t)profile->cbs : cost)) {
		charge->committed = cost;
		return COLOUR_GREEN;
	}
	if (meter->second.tokens < cost)
		return COLOUR_RED;
	charge->second = cost;
	return COLOUR_YELLOW;
}

static enum meter_colour mark_two_rates(const struct meter *meter, int64_t cost,
					struct meter_charge *charge)
{
	if (meter->second.tokens < (int64_t)min_u64((uint64_t)cost, meter->profile->pbs))
		return COLOUR_RED;
	charge->second = cost;
	if (meter->committed.tokens < cost)
		return COLOUR_YELLOW;
	charge->committed = cost;
	return COLOUR_GREEN;
}

enum meter_colour meter_mark(struct meter *meter, uint64_t now, uint64_t len,
			     struct meter_charge *charge)
{
	int64_t cost = meter->profile->counts_bytes ? (int64_t)min_u64(len, MAX_TOKENS) : 1;
	enum meter_colour colour;

	*charge = (struct meter_charge){ 0 };
	if (meter->profile->off)
		return COLOUR_GREEN;
	fill(meter, now);
	colour = meter->profile->pir ? mark_two_rates(meter, cost, charge) :
				       mark_single_rate(meter, cost, charge);
	meter->committed.tokens -= charge->committed;
	meter->second.tokens -= charge->second;
	return colour;
}

void meter_refund(struct meter *meter, const struct meter_charge *charge)
{
	add_tokens(&meter->committed, meter->profile->cbs, charge->committed);
	add_tokens(&meter->second, second_size(meter->profile), charge->second);
}
