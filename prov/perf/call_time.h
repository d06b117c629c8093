/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_CALL_TIME_H
#define PROV_PERF_CALL_TIME_H

/*
 * How long one thread was inside libfabric during a period of about one tick. The core times all
 * calls while they are few, and a random choice of them, each with a weight, when they are many.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"
#include "src/record/transfers.h"

#define POLL_KINDS 8

/* Polls are counted exactly, so only their mean length is an estimate. */
struct poll_time {
	const struct record_totals *totals; /* of one operation, either empty or productive */
	uint64_t count; /* of those totals, when the period began */
	uint64_t weight; /* of the period's timed polls, like the next */
	uint64_t weighted_ns;
	struct timed_poll {
		uint64_t count; /* of the totals; 0 if the period has timed none */
		uint64_t end;
	} first, last;
	uint64_t mean_ns; /* of the latest period that timed one */
};

struct call_time {
	uint64_t exact_ns;
	uint64_t estimated_ns;
	struct poll_time polls[POLL_KINDS];
};

struct call_period {
	uint64_t ns;
	uint64_t running_ns; /* the thread's CPU time */
	uint64_t preempted_ns; /* it could have run, and had no CPU */
};

void call_time_add(struct call_time *time, uint64_t ns, uint32_t weight);
/* For a timed poll that cannot block. Its totals must be the thread's own, and count it already. */
void call_time_add_poll(struct call_time *time, const struct fiscope_op *op);
/* Returns the time inside libfabric, and begins the next period. */
uint64_t call_time_end_period(struct call_time *time, struct call_period period);

#endif
