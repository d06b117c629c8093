/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_CALL_TIME_H
#define PROV_PERF_CALL_TIME_H

/*
 * Estimates how long one thread was inside libfabric during a period of about FISCOPE_TICK_NS. At
 * low call rates fiscope's core times every call. At high rates it times a random sample, in which
 * a call's weight is the number of calls that it represents.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"
#include "src/record/transfers.h"

#define POLL_KINDS 8

/* Polls are counted exactly, so only their mean length is an estimate. */
struct poll_time {
	/* These count one operation's empty or non-empty polls. */
	const struct record_totals *totals;
	uint64_t count; /* The totals had this count when the period began. */
	uint64_t weight; /* weight and weighted_ns cover the period's timed polls. */
	uint64_t weighted_ns;
	struct timed_poll {
		/* This is the totals' count, or 0 if no poll was timed in the period. */
		uint64_t count;
		uint64_t end;
	} first, last;
	uint64_t mean_ns; /* The mean comes from the latest period that timed a poll. */
};

struct call_time {
	uint64_t exact_ns;
	uint64_t estimated_ns;
	struct poll_time polls[POLL_KINDS];
};

struct call_period {
	uint64_t ns;
	uint64_t running_ns; /* This is the thread's CPU time. */
	uint64_t preempted_ns; /* The thread was runnable for this long, but had no CPU. */
};

void call_time_add(struct call_time *time, uint64_t ns, uint32_t weight);
/* Adds a timed non-blocking poll. Its totals must be the thread's own, and already include it. */
void call_time_add_poll(struct call_time *time, const struct fiscope_op *op);
/* Returns the time inside libfabric, and begins the next period. */
uint64_t call_time_end_period(struct call_time *time, struct call_period period);

#endif
