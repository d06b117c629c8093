/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/command/pipeline.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "util/command/memory.h"

/* More threads would only wait at the serial steps, and a login node is shared with others. */
#define MAX_THREADS 8
/* A thread takes this many items at a time, so that it seldom has to wake another. */
#define BATCH_SIZE 4
#define MIN_ITEMS_OF_THREAD 32
#define HEAP_STEP (64 << 20)
#define LARGEST_REUSED_SIZE (16 << 20)

struct run {
	const struct pipeline *pipeline;
	size_t item_count;
	void *arg;
	size_t next_item;
	size_t *turns; /* For each step, this is the item whose turn it is. */
	pthread_mutex_t lock;
	pthread_cond_t turn_passed;
};

static void await_turn(struct run *run, size_t step, size_t item)
{
	pthread_mutex_lock(&run->lock);
	while (run->turns[step] != item)
		pthread_cond_wait(&run->turn_passed, &run->lock);
	pthread_mutex_unlock(&run->lock);
}

static void pass_turn(struct run *run, size_t step, size_t item)
{
	pthread_mutex_lock(&run->lock);
	run->turns[step] = item;
	pthread_cond_broadcast(&run->turn_passed);
	pthread_mutex_unlock(&run->lock);
}

static void *work(void *arg)
{
	struct run *run = arg;
	const struct pipeline *pipeline = run->pipeline;
	char *states = must_calloc(BATCH_SIZE, pipeline->state_size);
	size_t first;

	while ((first = __atomic_fetch_add(&run->next_item, BATCH_SIZE, __ATOMIC_RELAXED)) <
	       run->item_count) {
		size_t end = min_u64(first + BATCH_SIZE, run->item_count);

		memset(states, 0, BATCH_SIZE * pipeline->state_size);
		for (size_t i = 0; i < pipeline->step_count; i++) {
			const struct pipeline_step *step = &pipeline->steps[i];

			if (step->takes_turns)
				await_turn(run, i, first);
			for (size_t item = first; item < end; item++)
				step->run(item, states + (item - first) * pipeline->state_size,
					  run->arg);
			if (step->takes_turns)
				pass_turn(run, i, end);
		}
	}
	free(states);
	return NULL;
}

static size_t count_cpus(void)
{
	cpu_set_t cpus;

	/* The call fails on a host that has more CPUs than the set can hold. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_THREADS : (size_t)CPU_COUNT(&cpus);
}

void pipeline_run(const struct pipeline *pipeline, size_t item_count, void *arg)
{
	size_t wanted =
		min_u64(min_u64(count_cpus(), MAX_THREADS), item_count / MIN_ITEMS_OF_THREAD);
	struct run run = { .pipeline = pipeline,
			   .item_count = item_count,
			   .arg = arg,
			   .turns = must_calloc(pipeline->step_count, sizeof(size_t)),
			   .lock = PTHREAD_MUTEX_INITIALIZER,
			   .turn_passed = PTHREAD_COND_INITIALIZER };
	pthread_t helpers[MAX_THREADS];
	size_t count = 0;

	/*
	 * Each item should reuse the pages of the one before. Heaps grow in large steps, since each
	 * change to the address space interrupts all threads.
	 */
	if (wanted) {
		mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_SIZE);
		mallopt(M_TOP_PAD, HEAP_STEP);
	}
	/* If no more threads can be created, the existing ones do all the work. */
	while (count + 1 < wanted && !pthread_create(&helpers[count], NULL, work, &run))
		count++;
	work(&run);
	while (count)
		pthread_join(helpers[--count], NULL);
	/*
	 * What the other threads freed lies in their own arenas, where this thread cannot use it.
	 */
	if (wanted > 1)
		malloc_trim(0);
	free(run.turns);
}
