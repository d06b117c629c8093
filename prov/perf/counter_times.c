/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Measures the completion time of transfers that are bound to a counter. A counter does not say
 * which transfer has ended, so a transfer is timed only if it is the only one outstanding: the
 * counter's first change after the post must bring it level with the number of posts.
 */

#include <pthread.h>

#include "prov/perf/symptom_parts.h"

/* sum_posts() takes a few nanoseconds for each block. This pause keeps it under 1% of the time. */
#define PAUSE_PER_BLOCK_NS 500
#define BLOCKS_WITHOUT_PAUSE 32

struct timed_transfer {
	const struct fiscope_slots *thread;
	void *totals;
	uint64_t posted;
	uint32_t weight;
	int32_t pid; /* A forked child must not use its parent's totals. */
};

/* A thread that finds this lock taken skips its sample, and does not wait. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct timed_transfer latest;
static uint64_t sum_due;

static bool has_counters;
static uint64_t last_move;

void counter_times_enable(void)
{
	STORE(has_counters, true);
}

void counter_times_posted(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	/* An injected send increments the counter at once, so it has no completion time. */
	if (!LOAD(has_counters) || !op->totals || op->obj->inner ||
	    (traits & FISCOPE_INJECT && traits & FISCOPE_SEND) || pthread_mutex_trylock(&lock))
		return;
	latest = (struct timed_transfer){ op->thread, op->totals, op->start, op->weight,
					  writer_header()->pid };
	pthread_mutex_unlock(&lock);
}

static uint64_t sum_posts(uint64_t events, uint64_t now)
{
	uint64_t posted = 0, blocks = 0;

	WRITER_EACH (record_counts, counts, BLOCK_COUNTS) {
		blocks++;
		if (!(counts->category.flags & CATEGORY_INNER) &&
		    counter_event_of(counts->category.code) & events)
			posted += LOAD(counts->totals.count);
	}
	sum_due = now + elapsed(BLOCKS_WITHOUT_PAUSE, blocks) * PAUSE_PER_BLOCK_NS;
	return posted;
}

void counter_times_moved(const struct record_cntr *counter, struct fiscope_op *op, uint64_t from,
			 uint64_t to)
{
	uint64_t now = fiscope_op_end(op), events = LOAD(counter->flags);
	uint64_t move_before = __atomic_exchange_n(&last_move, now, __ATOMIC_RELAXED);

	if (to != from + 1 || events & COUNTER_REMOTE_EVENTS || LOAD(counter->was_reset) ||
	    pthread_mutex_trylock(&lock))
		return;
	if (latest.thread == op->thread && latest.posted > move_before && now >= sum_due &&
	    latest.pid == writer_header()->pid &&
	    counter_event_of(counts_of(latest.totals)->category.code) & events &&
	    sum_posts(events, now) == to)
		times_completion(op->thread, latest.totals, elapsed(latest.posted, now),
				 latest.weight, SIZE_MAX);
	pthread_mutex_unlock(&lock);
}
