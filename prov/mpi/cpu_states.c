/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/cpu_states.h"

#include <string.h>
#include <sys/resource.h>

#include "prov/perf/parts.h"
#include "src/system/system.h"

/* A shorter time off the CPU is not worth the system calls that would explain it. */
#define MIN_OFF_CPU_NS (100 * NS_PER_US)
#define OTHERS_PERIOD_NS (20 * NS_PER_MS)

/* Returns the growth of a total, and updates it. */
static uint64_t advance(uint64_t *total, uint64_t value)
{
	uint64_t growth = elapsed(*total, value);

	*total = value;
	return growth;
}

/*
 * Returns how much of off_cpu_ns the thread was blocked. That is 0 if it never slept, even if a
 * hypervisor stole time that no kernel total shows. The wait for a CPU after a sleep counts as
 * blocked.
 */
static uint64_t blocked_part(struct cpu_totals *totals, uint64_t off_cpu_ns)
{
	uint64_t sleeps, preemptions, run_queue_ns = 0;
	struct rusage usage;

	if (getrusage(RUSAGE_THREAD, &usage))
		return 0;
	sleeps = advance(&totals->sleeps, (uint64_t)usage.ru_nvcsw);
	preemptions = advance(&totals->preemptions, (uint64_t)usage.ru_nivcsw);
	if (preemptions)
		run_queue_ns = advance(&totals->run_queue_ns, cpu_wait_of_this_thread()) /
			       (preemptions + sleeps) * preemptions;
	return sleeps ? elapsed(run_queue_ns, off_cpu_ns) : 0;
}

/* Returns the other threads' CPU time since the previous call. */
static uint64_t read_others(struct cpu_totals *totals)
{
	totals->others_time = totals->time;
	totals->own_cpu_ns = totals->cpu_ns;
	totals->denied_ns = 0;
	return advance(&totals->others_cpu_ns,
		       elapsed(totals->cpu_ns, clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
}

/*
 * Returns whether the other threads' CPU time exceeds half of sleep_ns, after subtracting what they
 * usually use while this thread runs.
 */
static bool have_others_run(struct cpu_totals *totals, uint64_t sleep_ns)
{
	uint64_t own_ns = elapsed(totals->own_cpu_ns, totals->cpu_ns);
	uint64_t usual_ns = mul_div(own_ns, totals->others_ns_per_ms, NS_PER_MS);

	return elapsed(usual_ns, read_others(totals)) > sleep_ns / 2;
}

/* Threads that share this one's core run while it lacks a CPU, and not while it runs. */
static void follow_others(struct cpu_totals *totals)
{
	uint64_t own_ns = elapsed(totals->own_cpu_ns, totals->cpu_ns),
		 denied_ns = totals->denied_ns;

	if (elapsed(totals->others_time, totals->time) >= OTHERS_PERIOD_NS && own_ns)
		totals->others_ns_per_ms =
			mul_div(elapsed(denied_ns, read_others(totals)), NS_PER_MS, own_ns);
}

void cpu_states_start(struct cpu_totals *totals, uint64_t now)
{
	*totals = (struct cpu_totals){ .time = now, .cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) };
	blocked_part(totals, 0);
	read_others(totals);
}

void cpu_states_read(struct cpu_totals *totals, uint64_t now, uint64_t ns[CPU_STATE_COUNT])
{
	uint64_t span = advance(&totals->time, now), blocked;
	uint64_t off_cpu =
		elapsed(advance(&totals->cpu_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID)), span);

	memset(ns, 0, CPU_STATE_COUNT * sizeof(*ns));
	if (off_cpu < MIN_OFF_CPU_NS) {
		ns[CPU_COMPUTING] = span;
		follow_others(totals);
		return;
	}
	blocked = blocked_part(totals, off_cpu);
	ns[CPU_COMPUTING] = span - off_cpu;
	ns[CPU_DENIED] = off_cpu - blocked;
	totals->denied_ns += ns[CPU_DENIED];
	if (blocked)
		ns[have_others_run(totals, blocked) ? CPU_IN_OTHER_THREADS : CPU_BLOCKED] = blocked;
	else
		follow_others(totals);
}
