/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/clock.h"

#include <string.h>

#include <fiscope/hook.h>

#include "src/job/settings.h"

#define PAIRING_TRIES 5
/* This much calibration leaves an error of about one part in 10,000. */
#define CALIBRATION_NS (250 * NS_PER_US)

uint64_t clock_scale;
static uint64_t wall_offset;

struct pairing {
	uint64_t ours;
	uint64_t theirs;
};

/* Reads two clocks at one instant; the tightest of a few tries rules out preemption. */
static struct pairing pair_clocks(uint64_t (*ours)(void), clockid_t theirs)
{
	uint64_t tightest = UINT64_MAX;
	struct pairing best = { 0 };

	for (int i = 0; i < PAIRING_TRIES; i++) {
		uint64_t before = ours();
		uint64_t between = clock_ns(theirs);
		uint64_t width = ours() - before;

		if (width < tightest) {
			tightest = width;
			best = (struct pairing){ before + width / 2, between };
		}
	}
	return best;
}

#ifdef CYCLE_COUNTER
/*
 * The kernel drops the cycle counter as its clock source if it drifts between CPUs or stops in
 * sleep.
 */
static bool kernel_trusts_cycle_counter(void)
{
	char source[32];

	read_small_file(source, sizeof(source),
			"/sys/devices/system/clocksource/clocksource0/current_clocksource");
	return !strcmp(source, CYCLE_COUNTER);
}

static void calibrate(void)
{
	struct pairing first = pair_clocks(read_cycles, CLOCK_MONOTONIC), last;

	do
		last = pair_clocks(read_cycles, CLOCK_MONOTONIC);
	while (last.theirs - first.theirs < CALIBRATION_NS);
	if (last.ours > first.ours)
		clock_scale = (uint64_t)(((__uint128_t)(last.theirs - first.theirs)
					  << CLOCK_FRACTION_BITS) /
					 (last.ours - first.ours));
}
#endif

void clock_start(void)
{
#ifdef CYCLE_COUNTER
	if (!setting_value(SETTING_SCOPE_CLOCK) && kernel_trusts_cycle_counter())
		calibrate();
#endif
	clock_anchor();
}

void clock_anchor(void)
{
	struct pairing pairing = pair_clocks(clock_now, CLOCK_REALTIME);

	STORE(wall_offset, pairing.theirs - pairing.ours);
}

uint64_t fiscope_clock_scale(void)
{
	return clock_scale;
}

uint64_t fiscope_now(void)
{
	return clock_now();
}

uint64_t fiscope_wall_time(uint64_t now)
{
	return now + LOAD(wall_offset);
}

const char *fiscope_clock_name(void)
{
#ifdef CYCLE_COUNTER
	if (clock_scale)
		return CYCLE_COUNTER;
#endif
	return "monotonic";
}
