/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_CPU_STATES_H
#define PROV_MPI_CPU_STATES_H

/* Divides the calling thread's time among the states of enum cpu_state, by the kernel's totals. */

#include "src/record/computing.h"

/* Each total is as it was when last read. "Others" are the process's other threads. */
struct cpu_totals {
	uint64_t time;
	uint64_t cpu_ns;
	uint64_t sleeps;
	uint64_t preemptions;
	uint64_t run_queue_ns;
	uint64_t others_time;
	uint64_t others_cpu_ns;
	uint64_t own_cpu_ns; /* This was the thread's own total at others_time. */
	uint64_t denied_ns; /* The thread has lacked a CPU for this long since others_time. */
	/* While the thread runs, the others use this much CPU time for each ms of its own. */
	uint64_t others_ns_per_ms;
};

void cpu_states_start(struct cpu_totals *totals, uint64_t now);
/* Fills ns[] with the time in each state since the previous call. */
void cpu_states_read(struct cpu_totals *totals, uint64_t now, uint64_t ns[CPU_STATE_COUNT]);

#endif
