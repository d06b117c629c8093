/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/cpu_states.h"

#include <string.h>
#include <sys/resource.h>

#include "prov/perf/parts.h"
#include "src/system/system.h"

/* A shorter time off the CPU is not worth the system calls that would explain it. */
#define MIN_OFF_CPU_NS (100 * NS_PER_US)

/* Returns the growth of a total, and updates it. */
static uint64_t advance(uint64_t *total, uint64_t value)
{
	uint64_t growth = elapsed(*total, value);

	*total = value;
	return growth;
}

/*
 * A thread that never slept was not blocked, though a hypervisor's steal time is in no total. The
 * wait for a CPU that follows a sleep is part of the cost of blocking.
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

/* Returns whether the other threads have used half a CPU or more since the previous call. */
static bool have_others_run(struct cpu_totals *totals)
{
	uint64_t cpu_ns = elapsed(totals->cpu_ns, clock_ns(CLOCK_PROCESS_CPUTIME_ID));

	return advance(&totals->others_cpu_ns, cpu_ns) >
	       advance(&totals->others_time, totals->time) / 2;
}

void cpu_states_start(struct cpu_totals *totals, uint64_t now)
{
	*totals = (struct cpu_totals){ .time = now, .cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) };
	blocked_part(totals, 0);
	have_others_run(totals);
}

void cpu_states_read(struct cpu_totals *totals, uint64_t now, uint64_t ns[CPU_STATE_COUNT])
{
	uint64_t span = advance(&totals->time, now), blocked;
	uint64_t off_cpu =
		elapsed(advance(&totals->cpu_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID)), span);

	memset(ns, 0, CPU_STATE_COUNT * sizeof(*ns));
	if (off_cpu < MIN_OFF_CPU_NS) {
		ns[CPU_COMPUTING] = span;
		return;
	}
	blocked = blocked_part(totals, off_cpu);
	ns[CPU_COMPUTING] = span - off_cpu;
	ns[CPU_DENIED] = off_cpu - blocked;
	ns[blocked && have_others_run(totals) ? CPU_IN_OTHER_THREADS : CPU_BLOCKED] = blocked;
}
