/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* ticks.h defines a tick, and src/record/samples.h a slot. */
#include "prov/perf/ticks.h"

#include "prov/perf/parts.h"
#include "src/system/system.h"

#define STACK_BUDGET_PER_MILLE 3
#define BLOCKING_BUDGET_PER_MILLE 1
#define CPU_REFRESH_NS (200 * NS_PER_MS)

static bool enabled;
static pthread_mutex_t arrival_lock = PTHREAD_MUTEX_INITIALIZER;
static struct profiled_thread threads[MAX_SAMPLED_THREADS];
static size_t thread_count;

void ticks_start(void)
{
	enabled = true;
}

void ticks_forked(void)
{
	arrival_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	/* A signal handler that forks may return to a wait for a lock that a tick held. */
	for (size_t i = 0; i < thread_count; i++)
		threads[i].lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	thread_count = 0;
}

static struct profiled_thread *find_thread(const struct fiscope_slots *slots)
{
	for (size_t i = 0, count = LOAD_ACQUIRE(thread_count); i < count; i++)
		if (threads[i].slots == slots)
			return &threads[i];
	return NULL;
}

static struct profiled_thread *add_thread(const struct fiscope_slots *slots)
{
	struct record_thread fresh = { .id = (uint32_t)thread_count + 1 }, *block;

	if (thread_count == MAX_SAMPLED_THREADS ||
	    !(block = writer_append(NEW_BLOCK(BLOCK_THREAD, fresh))))
		return NULL;
	threads[thread_count] = (struct profiled_thread){
		.slots = slots,
		.lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
		.series.thread = block,
		.blocked.state = SAMPLE_WAITING,
		.sampled.state = SAMPLE_WORKING,
		.stack_budget.per_mille = STACK_BUDGET_PER_MILLE,
		.blocking_budget.per_mille = BLOCKING_BUDGET_PER_MILLE,
	};
	STORE_RELEASE(thread_count, thread_count + 1);
	return &threads[thread_count - 1];
}

struct profiled_thread *profiled_thread_of(const struct fiscope_slots *slots)
{
	struct profiled_thread *thread = find_thread(slots);

	if (thread || !enabled)
		return thread;
	pthread_mutex_lock(&arrival_lock);
	thread = find_thread(slots);
	if (!thread)
		thread = add_thread(slots);
	pthread_mutex_unlock(&arrival_lock);
	return thread;
}

/*
 * A tick's slots hold this sample until the thread corrects it at its next call, which may never
 * come.
 */
static struct record_sample provisional_sample(const struct profiled_thread *thread,
					       const struct fiscope_sample *tick)
{
	bool in_call = tick->activity == FISCOPE_IN_CALL;
	struct record_sample sample = { .state = SAMPLE_OUTSIDE };

	if (in_call ? has_trait(tick->code, FISCOPE_BLOCKS) : thread->waits_on_descriptor)
		sample = thread->blocked;
	else if (in_call && tick->quiet_ticks)
		sample.state = SAMPLE_WORKING;
	sample.cpu_wait = thread->cpu_wait_share;
	return sample;
}

void ticks_add(struct profiled_thread *thread, const struct fiscope_sample *tick)
{
	struct record_thread *block = thread->series.thread;
	bool in_call = tick->activity == FISCOPE_IN_CALL;

	if (tick->time <= thread->observed)
		return;
	if (thread->tid != tick->tid) {
		if (thread->is_sampled && thread->tid)
			series_extend(&thread->series, tick->time - tick->interval,
				      (struct record_sample){ .state = SAMPLE_NONE });
		thread->tid = tick->tid;
		STORE(block->tid, tick->tid);
		STORE(block->cpu_span_ns, 0);
		STORE(block->cpu_ns, 0);
		STORE(block->cpu_wait_ns, 0);
		thread->asked = thread->cpu_read_at = 0;
		thread->answered = tick->time - tick->interval;
	}
	if (thread->is_sampled)
		series_extend(&thread->series, tick->time, provisional_sample(thread, tick));
	if (thread->is_sampled && !in_call && !thread->waits_on_descriptor)
		pauses_add_sample(&thread->pauses, tick->tid,
				  tick->activity == FISCOPE_AFTER_EMPTY_POLL);
	if (!in_call || !tick->quiet_ticks || !block->in_call_since)
		STORE(block->in_call_since, in_call ? tick->time : 0);
	STORE(block->in_call_code, in_call ? tick->code : 0);
	thread->observed = tick->time;
	STORE(block->observed, tick->time);
	if (!thread->asked)
		thread->asked = tick->time;
}

/*
 * Builds the kernel's CPU clock id from a tid, since pthread_getcpuclockid() needs a live thread.
 */
static uint64_t cpu_time_of(int tid)
{
	struct timespec time;

	if (clock_gettime((clockid_t)(~(unsigned int)tid << 3 | 6), &time))
		return 0;
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* The kernel keeps only totals, so each reading is spread over the time since the last. */
static void add_cpu_reading(struct profiled_thread *thread, uint64_t span, uint64_t ran,
			    uint64_t waited)
{
	struct series *series = &thread->series;

	OWNER_ADD(series->thread->cpu_span_ns, span);
	OWNER_ADD(series->thread->cpu_ns, ran);
	OWNER_ADD(series->thread->cpu_wait_ns, waited);
	thread->cpu_wait_share = (uint8_t)((waited * UINT8_MAX + span / 2) / span);
	for (size_t i = series_index_after(series, thread->cpu_read_at); i < series->count; i++) {
		struct record_sample sample = series_get(series, i);

		sample.cpu_wait = thread->cpu_wait_share;
		series_set(series, i, sample);
	}
}

static void read_cpu(struct profiled_thread *thread, const struct fiscope_sample *tick)
{
	uint64_t time = cpu_time_of(tick->tid), wait = cpu_wait_of(tick->tid), span;

	pthread_mutex_lock(&thread->lock);
	span = elapsed(thread->cpu_read_at, tick->time);
	if (thread->cpu_read_at && span)
		add_cpu_reading(thread, span, min_u64(elapsed(thread->cpu_time, time), span),
				min_u64(elapsed(thread->cpu_wait, wait), span));
	thread->cpu_read_at = tick->time;
	thread->cpu_time = time;
	thread->cpu_wait = wait;
	pthread_mutex_unlock(&thread->lock);
}

void ticks_observe(const struct fiscope_sample *tick)
{
	struct profiled_thread *thread = profiled_thread_of(tick->thread);
	bool cpu_is_stale;

	if (!thread)
		return;
	pthread_mutex_lock(&thread->lock);
	ticks_add(thread, tick);
	cpu_is_stale = elapsed(thread->cpu_read_at, tick->time) >= CPU_REFRESH_NS;
	pthread_mutex_unlock(&thread->lock);
	if (cpu_is_stale)
		read_cpu(thread, tick);
}
