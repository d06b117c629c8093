/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_BENCH_PIN_H
#define FABTESTS_BENCH_PIN_H

#include <sched.h>

/* Binds the calling thread to the nth of these CPUs from the last, or to the first of them. */
static inline void pin(const cpu_set_t *allowed, int n)
{
	cpu_set_t chosen;

	CPU_ZERO(&chosen);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && n >= 0; cpu--) {
		if (CPU_ISSET(cpu, allowed)) {
			CPU_ZERO(&chosen);
			CPU_SET(cpu, &chosen);
			n--;
		}
	}
	sched_setaffinity(0, sizeof(chosen), &chosen);
}

#endif
