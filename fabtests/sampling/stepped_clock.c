/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded, it steps the wall clock by WALL_CLOCK_STEP seconds, 0.8 s after its first reading. The
 * monotonic clock runs MONOTONIC_CLOCK_LEAD seconds ahead of the kernel's.
 */

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_S 1000000000
#define STEP_AFTER_NS 800000000

static int (*real_clock_gettime)(clockid_t clock, struct timespec *time);
static int64_t step_at, step_ns, lead_s;

static int64_t ns_of(const struct timespec *time)
{
	return time->tv_sec * NS_PER_S + time->tv_nsec;
}

static void start(void)
{
	const char *step = getenv("WALL_CLOCK_STEP"), *lead = getenv("MONOTONIC_CLOCK_LEAD");
	struct timespec now;

	real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
	real_clock_gettime(CLOCK_REALTIME, &now);
	step_at = ns_of(&now) + STEP_AFTER_NS;
	step_ns = step ? (int64_t)(strtod(step, NULL) * NS_PER_S) : 0;
	lead_s = lead ? strtol(lead, NULL, 10) : 0;
}

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
	int64_t ns;

	if (!real_clock_gettime)
		start();
	if (real_clock_gettime(clock, time))
		return -1;
	if (clock == CLOCK_REALTIME && (ns = ns_of(time)) >= step_at)
		*time = (struct timespec){ (ns + step_ns) / NS_PER_S, (ns + step_ns) % NS_PER_S };
	if (clock == CLOCK_MONOTONIC)
		time->tv_sec += lead_s;
	return 0;
}
