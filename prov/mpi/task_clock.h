/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_TASK_CLOCK_H
#define PROV_MPI_TASK_CLOCK_H

/*
 * The kernel samples a thread's registers and stack as it uses CPU time, through a perf event on
 * the task clock. It sends no signal, and the event needs no descriptor once its ring is mapped.
 */

#include <linux/perf_event.h>
#include <pthread.h>

#include "prov/mpi/cfi.h"
#include "src/record/computing.h"

struct task_clock {
	const struct perf_event_mmap_page *page; /* Without an event, the page stays empty. */
	pthread_mutex_t lock; /* The thread and fiscope's ticker thread both empty the ring. */
	struct perf_event_mmap_page *ring; /* The ring is NULL without an event. */
	/*
	 * held[] has samples that were copied out of the ring: one for every 2^level of the count
	 * that were read.
	 */
	struct stack_copy *held;
	uint64_t count;
	uint32_t level;
	uint32_t period_level; /* The event's period is COMPUTING_PERIOD_NS << period_level. */
	uint32_t wanted_level; /* This is higher if a longer period could not be had. */
	struct task_clock *next;
};

/* The clock must never be freed, since task_clocks_tick() visits it. */
void task_clock_init(struct task_clock *clock);
/* These functions start and stop the sampling of the calling thread. */
enum function_sampling task_clock_start(struct task_clock *clock);
void task_clock_stop(struct task_clock *clock);
/* The calling thread is sampled less often from now on. Samples not yet taken are discarded. */
void task_clock_lengthen(struct task_clock *clock, uint32_t period_level);
/* A child does not inherit the ring. */
void task_clock_forked(struct task_clock *clock);

static inline bool task_clock_has_samples(const struct task_clock *clock)
{
	return LOAD(clock->page->data_head) != LOAD(clock->page->data_tail);
}

/*
 * Passes take each sample since the last call, with its weight in units of COMPUTING_PERIOD_NS. If
 * take is NULL, they are discarded.
 */
void task_clock_take(struct task_clock *clock,
		     void (*take)(const struct stack_copy *copy, uint64_t weight, void *arg),
		     void *arg);
/* Keeps the rings from overflowing while their threads make no call. */
void task_clocks_tick(void);

#endif
