/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_TICKS_H
#define PROV_PERF_TICKS_H

/* The application's threads, and what the ticks record of each: its call and its use of the CPU. */

#include <pthread.h>

#include "prov/perf/budget.h"
#include "prov/perf/call_time.h"
#include "prov/perf/series.h"

#define BLOCKING_DEPTHS 16

struct blocking_depth {
	const void *frame;
	uint32_t stack;
};

struct profiled_thread {
	const struct fiscope_slots *slots;

	/* The thread and the ticks share the members up to the next gap. */
	pthread_mutex_t lock;
	struct series series;
	bool is_sampled; /* It has called libfabric other than through MPI. */
	int tid; /* This and the next are copied to the record, which anybody may damage. */
	uint64_t observed; /* the latest tick */
	uint64_t answered; /* the latest tick whose slots the thread has marked */
	uint64_t asked; /* the first tick after that one, or 0 */
	uint64_t cpu_read_at; /* when the kernel gave the next two totals, or 0 */
	uint64_t cpu_time;
	uint64_t cpu_wait;
	uint8_t cpu_wait_share;
	struct record_sample blocked; /* of its latest blocking call */
	bool waits_on_descriptor; /* its latest call was a successful fi_trywait() */

	struct call_time call_time;
	uint64_t period_start;
	uint64_t cpu_at_period_start;
	long sleeps;
	bool period_had_descriptor_wait;
	uint64_t counted_until; /* the end of the latest call that ticks accounted for */
	int64_t unmarked_ns; /* measured time that no slot stands for yet; negative if too many do */
	struct record_sample unmarked; /* what most of that time was */
	int64_t until_next_draw_ns;
	struct record_sample drawn; /* of a recent call, chosen in proportion to its time */
	enum fiscope_op_code drawn_code;

	struct budget stack_budget;
	struct budget blocking_budget;
	struct blocking_depth blocking_depths[BLOCKING_DEPTHS];
	unsigned int new_depths;
	struct record_stack *spare;
};

/* Without this call, no thread is recorded. */
void ticks_start(void);
void ticks_forked(void);

/* Adds the thread if it is new. NULL if it is not recorded. */
struct profiled_thread *profiled_thread_of(const struct fiscope_slots *slots);
/* Needs the thread's lock. A tick that has been added already changes nothing. */
void ticks_add(struct profiled_thread *thread, const struct fiscope_sample *tick);
/* The hook's observe callback. */
void ticks_observe(const struct fiscope_sample *tick);

static inline bool has_trait(enum fiscope_op_code code, unsigned int trait)
{
	return fiscope_op_traits(code) & trait;
}

#endif
