/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_TICKS_H
#define PROV_PERF_TICKS_H

/*
 * At each tick, about every FISCOPE_TICK_NS, fiscope's ticker thread records each application
 * thread's current call and its use of the CPU. A slot is the span of time that one sample
 * represents (see src/record/samples.h), and a thread marks a slot by setting its sample (see
 * profile.c).
 */

#include <pthread.h>

#include "prov/perf/budget.h"
#include "prov/perf/call_time.h"
#include "prov/perf/pauses.h"
#include "prov/perf/series.h"

#define BLOCKING_DEPTHS 16

struct blocking_depth {
	const void *frame;
	uint32_t stack;
};

struct profiled_thread {
	const struct fiscope_slots *slots;

	/* The lock guards the members up to the next blank line, which the ticker thread shares. */
	pthread_mutex_t lock;
	struct series series;
	struct pauses pauses;
	bool is_sampled; /* The thread has called libfabric other than through MPI. */
	/* tid and observed are never read back from the record, which any writer can change. */
	int tid;
	uint64_t observed; /* This is the time of the latest tick. */
	uint64_t answered; /* The thread has marked its slots up to this tick. */
	uint64_t asked; /* This is the time of the first tick after answered, or 0. */
	/* cpu_time and cpu_wait were read at this time, or never if it is 0. */
	uint64_t cpu_read_at;
	uint64_t cpu_time;
	uint64_t cpu_wait;
	uint8_t cpu_wait_share;
	struct record_sample blocked; /* This sample describes the latest blocking call. */
	bool waits_on_descriptor; /* The latest call was a successful fi_trywait(). */

	struct call_time call_time;
	uint64_t period_start;
	uint64_t cpu_at_period_start;
	bool period_had_descriptor_wait;
	uint64_t counted_until; /* The latest call that the ticks accounted for ended here. */
	/* No slot represents this much measured time yet. It may be negative. */
	int64_t unmarked_ns;
	struct record_sample unmarked; /* This sample describes most of unmarked_ns. */
	int64_t until_next_sample_ns;
	/* This samples a recent call, chosen in proportion to its time. */
	struct record_sample sampled;
	enum fiscope_op_code sampled_code;

	struct budget stack_budget;
	struct budget blocking_budget;
	struct blocking_depth blocking_depths[BLOCKING_DEPTHS];
	unsigned int new_depths;
	struct record_stack *spare;
};

/* Without this call, no thread is recorded. */
void ticks_start(void);
void ticks_forked(void);

/* Finds or adds the thread. Returns NULL if it is not recorded. */
struct profiled_thread *profiled_thread_of(const struct fiscope_slots *slots);
/* The caller holds the thread's lock. Adding the same tick twice changes nothing. */
void ticks_add(struct profiled_thread *thread, const struct fiscope_sample *tick);
/* This is the hook's observe callback. */
void ticks_observe(const struct fiscope_sample *tick);

static inline bool has_trait(enum fiscope_op_code code, unsigned int trait)
{
	return fiscope_op_traits(code) & trait;
}

#endif
