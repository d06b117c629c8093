/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CLOCK_H
#define PROV_CORE_CLOCK_H

#include "src/system/system.h"

#if defined(__x86_64__)
#define CYCLE_COUNTER "tsc"
static inline uint64_t read_cycles(void)
{
	return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define CYCLE_COUNTER "arch_sys_counter"
static inline uint64_t read_cycles(void)
{
	uint64_t cycles;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles));
	return cycles;
}
#endif

#define CLOCK_FRACTION_BITS 32

/* The scale is nanoseconds per cycle in fixed point, or 0 where the cycle counter is not used. */
extern uint64_t clock_scale __attribute__((visibility("hidden")));

/* The MPI layer needs the scale to read the clock inline. This header is not installed. */
__attribute__((visibility("default"))) uint64_t fiscope_clock_scale(void);

static inline uint64_t clock_read(uint64_t scale)
{
#ifdef CYCLE_COUNTER
	if (likely(scale))
		return (uint64_t)((__uint128_t)read_cycles() * scale >> CLOCK_FRACTION_BITS);
#endif
	return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t clock_now(void)
{
	return clock_read(clock_scale);
}

void clock_start(void);
/* Pairs this clock with the wall clock again, so that drift never adds up. */
void clock_anchor(void);

#endif
