/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Builds the time profile of a program that uses libfabric directly. Each thread has one sample for
 * each slot of time (see src/record/samples.h), and to mark a slot is to set its sample. A tick is
 * a periodic look at the thread by fiscope's ticker thread. What it sees is biased, since the
 * ticker tends to run when a thread enters the kernel. So each thread derives its samples from its
 * timed calls: at its first call after a tick, it marks as many new slots as communicating as the
 * measured time fills. Ticks decide a slot's state only if two of them saw no call begin or end in
 * between, which is free of that bias.
 */

#include "prov/perf/profile.h"

#include "prov/mpi/mpi_layer.h"
#include "prov/perf/awaited.h"
#include "prov/perf/stacks.h"
#include "prov/perf/ticks.h"
#include "prov/perf/writer.h"
#include "src/job/settings.h"
#include "src/system/system.h"

#define BLOCKING_DEPTH_RESERVE 256
/*
 * This much measured time may carry over to later slots, since a call that spans a tick is added
 * after that tick's slots are marked.
 */
#define MAX_UNMARKED_NS (3 * (int64_t)FISCOPE_TICK_NS)

void profile_start(void)
{
	if (!setting_value(SETTING_PERF_PROFILE))
		return;
	ticks_start();
	stacks_start();
}

void profile_forked(void)
{
	ticks_forked();
	series_forked();
	stacks_forked();
}

static uint16_t fit_to_sample(uint32_t stack)
{
	return stack <= MAX_STACKS ? (uint16_t)stack : 0;
}

/*
 * Takes a stack that represents ns of the thread's time. Returns 0 if the CPU budget for unwinding
 * is used up.
 */
static uint32_t take_stack(struct profiled_thread *thread, enum fiscope_op_code code, uint64_t ns,
			   struct record_sample *awaited)
{
	struct record_thread *block = thread->series.thread;
	uint64_t now = fiscope_now(), cpu_before;
	uint32_t stack;

	OWNER_ADD(block->stacks_wanted, 1);
	if (ns <= 2ULL * FISCOPE_TICK_NS && !budget_allows(&thread->stack_budget, now))
		return 0;
	cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	stack = stacks_take_now(code, ns, &thread->spare);
	if (awaited)
		*awaited = awaited_transfer();
	budget_spend(&thread->stack_budget, now, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	if (stack) {
		OWNER_ADD(block->stacks_taken, 1);
		OWNER_ADD(block->stacks_dropped, stack > MAX_STACKS);
		STORE(block->latest_stack, stack);
		STORE(block->latest_time, now);
		STORE(block->latest_kind, LATEST_SAMPLED);
	}
	return stack;
}

static struct record_sample sample_of_call(const struct fiscope_op *op)
{
	if (op->empty || has_trait(op->code, FISCOPE_BLOCKS))
		return (struct record_sample){ .state = SAMPLE_WAITING };
	if (op->ret == -FI_EAGAIN)
		return (struct record_sample){ .state = SAMPLE_REFUSED,
					       .peer = op->peer ? op->peer->id : 0 };
	return (struct record_sample){ .state = SAMPLE_WORKING };
}

/* Samples calls in proportion to their time, at random intervals that no loop can alias with. */
static void consider_sampling(struct profiled_thread *thread, enum fiscope_op_code code,
			      struct record_sample sample, uint64_t ns)
{
	uint32_t stack;

	thread->until_next_sample_ns -= (int64_t)ns;
	if (thread->until_next_sample_ns >= 0)
		return;
	thread->until_next_sample_ns = (int64_t)(hash_u64(fiscope_now()) % FISCOPE_TICK_NS);
	stack = take_stack(thread, code, FISCOPE_TICK_NS / 2,
			   sample.state == SAMPLE_WAITING ? &sample : NULL);
	/*
	 * If the budget allowed no stack, the previous sample of the same operation stays in use.
	 */
	if (!stack && code == thread->sampled_code && thread->sampled.stack)
		return;
	sample.stack = fit_to_sample(stack);
	thread->sampled = sample;
	thread->sampled_code = code;
}

/* Returns the time in communication up to end, and begins the next period at now. */
static uint64_t end_period(struct profiled_thread *thread, uint64_t end, uint64_t now,
			   uint8_t cpu_wait_share)
{
	uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID), off_cpu, asleep = 0;
	struct call_period period = { .ns = elapsed(thread->period_start, end) };

	period.running_ns = min_u64(cpu - thread->cpu_at_period_start, period.ns);
	period.preempted_ns = off_cpu = period.ns - period.running_ns;
	if (pauses_count_sleeps(&thread->pauses))
		period.preempted_ns = min_u64(off_cpu, period.ns * cpu_wait_share / UINT8_MAX);
	if (thread->period_had_descriptor_wait)
		asleep = off_cpu - period.preempted_ns;
	thread->period_had_descriptor_wait = false;
	thread->period_start = now;
	thread->cpu_at_period_start = cpu;
	return min_u64(asleep, elapsed(thread->call_time.exact_ns, period.ns)) +
	       call_time_end_period(&thread->call_time, period);
}

static void mark(struct series *series, size_t index, struct record_sample sample)
{
	struct record_sample before = series_get(series, index);

	sample.cpu_wait = before.cpu_wait;
	if (before.state != SAMPLE_NONE)
		series_set(series, index, sample);
}

/* This steps through level-0 slots, so that a downsampled series keeps an unbiased subset. */
static void mark_measured(struct profiled_thread *thread, uint64_t until, uint64_t ns,
			  struct record_sample inside, struct record_sample outside)
{
	struct series *series = &thread->series;

	/* Time that is left over from the period before keeps its own state and stack. */
	if ((int64_t)ns >= thread->unmarked_ns || thread->unmarked.state == SAMPLE_NONE)
		thread->unmarked = inside;
	thread->unmarked_ns += (int64_t)ns;
	for (uint64_t time = series_next_instant(thread->answered); time <= until;
	     time += FISCOPE_TICK_NS) {
		size_t index = series_index_after(series, time - 1);
		bool communicates = thread->unmarked_ns >= FISCOPE_TICK_NS / 2;

		thread->unmarked_ns -= communicates ? FISCOPE_TICK_NS : 0;
		if (index < series_index_after(series, time))
			mark(series, index, communicates ? thread->unmarked : outside);
	}
	if (thread->unmarked_ns > MAX_UNMARKED_NS)
		thread->unmarked_ns = MAX_UNMARKED_NS;
}

/* Marks the slots since first_tick, in which the ticks saw no call begin or end. */
static void mark_quiet(struct profiled_thread *thread, const struct fiscope_sample *tick,
		       uint64_t first_tick, uint64_t until, struct record_sample sample)
{
	size_t end = series_index_after(&thread->series, tick->time);

	for (size_t i = series_index_after(&thread->series, first_tick); i < end; i++)
		mark(&thread->series, i, sample);
	/* The rounding error between those slots and the call's true length is carried over. */
	if (sample.state != SAMPLE_OUTSIDE)
		thread->unmarked_ns +=
			(int64_t)(elapsed(first_tick, until) - (series_next_instant(tick->time) -
								series_next_instant(first_tick)));
}

/* A call that spans two ticks counts once and exactly, whether or not it was timed. */
static struct record_sample end_long_call(struct profiled_thread *thread,
					  const struct fiscope_op *op, uint64_t first_tick,
					  uint64_t now)
{
	struct record_sample sample = sample_of_call(op);

	/*
	 * The awaited transfer has completed by now, so the sample from the call's start is used.
	 */
	if (has_trait(op->code, FISCOPE_BLOCKS))
		sample = thread->blocked;
	sample.stack = fit_to_sample(take_stack(thread, op->code, elapsed(first_tick, now), NULL));
	if (op->start)
		call_time_add(&thread->call_time, elapsed(op->start, first_tick), 1);
	thread->sampled = sample;
	thread->sampled_code = op->code;
	thread->counted_until = op->end;
	return sample;
}

void profile_sample(const struct fiscope_sample *tick, const struct fiscope_op *op)
{
	struct profiled_thread *thread = op->obj->inner ? NULL : profiled_thread_of(tick->thread);
	uint64_t now = op->end ? op->end : op->start, first_tick, ns;
	struct record_sample outside = { .state = SAMPLE_OUTSIDE }, quiet, inside;
	bool is_quiet, was_in_call = tick->activity == FISCOPE_IN_CALL;
	uint8_t cpu_wait_share;

	if (!thread)
		return;
	pthread_mutex_lock(&thread->lock);
	ticks_add(thread, tick);
	first_tick = thread->asked ? thread->asked : tick->time;
	cpu_wait_share = thread->cpu_wait_share;
	thread->waits_on_descriptor = false;
	pthread_mutex_unlock(&thread->lock);

	is_quiet = tick->quiet_ticks && (was_in_call || !thread->period_had_descriptor_wait);
	if (mpi_layer_has_thread()) {
		quiet = outside;
	} else if (is_quiet && was_in_call) {
		quiet = op->end ? end_long_call(thread, op, first_tick, now) : thread->sampled;
	} else {
		outside.stack = fit_to_sample(take_stack(thread, op->code, 0, NULL));
		quiet = outside;
	}
	inside = thread->period_had_descriptor_wait ? thread->blocked : thread->sampled;
	ns = thread->is_sampled ?
		     end_period(thread, is_quiet ? first_tick : now, now, cpu_wait_share) :
		     0;

	pthread_mutex_lock(&thread->lock);
	mark_measured(thread, is_quiet ? first_tick : tick->time, ns, inside, outside);
	if (is_quiet)
		mark_quiet(thread, tick, first_tick, op->end ? now : tick->time, quiet);
	thread->answered = tick->time;
	/* Another tick may have come while the stack was being taken. */
	thread->asked = thread->observed > tick->time ? thread->observed : 0;
	STORE(thread->series.thread->in_call_since, 0);
	pthread_mutex_unlock(&thread->lock);
}

/*
 * Saves the stack of a blocking call, in case it never returns. Such calls can come faster than the
 * CPU budget for unwinding allows, so a stack is reused for calls at the same stack depth. A new
 * depth means a new call site, which is unwound even beyond the budget.
 */
static void note_blocking_call(struct profiled_thread *thread, const struct fiscope_op *op)
{
	const void *frame = __builtin_frame_address(0);
	struct blocking_depth *depth =
		&thread->blocking_depths[hash_u64((uintptr_t)frame + op->code) % BLOCKING_DEPTHS];
	uint64_t now = op->start ? op->start : fiscope_now(), cpu_before;
	enum latest_stack kind = LATEST_PRESUMED;
	struct record_sample awaited = { 0 };

	if (budget_allows(&thread->blocking_budget, now) ||
	    (depth->frame != frame && thread->new_depths++ < BLOCKING_DEPTH_RESERVE)) {
		cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		*depth = (struct blocking_depth){ frame,
						  stacks_take_now(op->code, 0, &thread->spare) };
		awaited = awaited_transfer();
		budget_spend(&thread->blocking_budget, now,
			     clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
		kind = LATEST_BLOCKED;
	}
	if (depth->frame != frame || !depth->stack)
		return;
	STORE(thread->series.thread->latest_stack, depth->stack);
	STORE(thread->series.thread->latest_time, now);
	STORE(thread->series.thread->latest_kind, kind);
	pthread_mutex_lock(&thread->lock);
	if (awaited.state)
		thread->blocked = awaited;
	thread->blocked.stack = fit_to_sample(depth->stack);
	pthread_mutex_unlock(&thread->lock);
}

static void set_descriptor_wait(struct profiled_thread *thread, bool waits)
{
	if (thread->waits_on_descriptor == waits)
		return;
	pthread_mutex_lock(&thread->lock);
	thread->waits_on_descriptor = waits;
	pthread_mutex_unlock(&thread->lock);
	thread->period_had_descriptor_wait |= waits;
}

/* Returns NULL if the MPI layer accounts for this thread's time, or the thread is not recorded. */
static struct profiled_thread *own_caller(const struct fiscope_slots *slots)
{
	struct profiled_thread *thread = mpi_layer_has_thread() ? NULL : profiled_thread_of(slots);

	if (thread && !thread->is_sampled) {
		thread->period_start = fiscope_now();
		thread->cpu_at_period_start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		pthread_mutex_lock(&thread->lock);
		thread->is_sampled = true;
		pthread_mutex_unlock(&thread->lock);
	}
	return thread;
}

static struct profiled_thread *caller_of(const struct fiscope_op *op)
{
	bool matters =
		op->weight || op->code == FISCOPE_OP_TRYWAIT || has_trait(op->code, FISCOPE_BLOCKS);

	return matters && !op->obj->inner ? own_caller(op->thread) : NULL;
}

void profile_call_begins(const struct fiscope_op *op)
{
	struct profiled_thread *thread = caller_of(op);

	if (!thread)
		return;
	set_descriptor_wait(thread, false);
	if (has_trait(op->code, FISCOPE_BLOCKS))
		note_blocking_call(thread, op);
}

static void add_call(struct profiled_thread *thread, const struct fiscope_op *op)
{
	bool blocks = has_trait(op->code, FISCOPE_BLOCKS);
	uint64_t ns = elapsed(op->start, op->end);
	uint32_t weight = blocks ? 1 : op->weight;

	/* Under MPI, op->totals also counts MPI's own polls, so it cannot scale the estimate. */
	if (!blocks && op->totals && !op->failed && has_trait(op->code, FISCOPE_POLL) &&
	    !mpi_layer_is_recording())
		call_time_add_poll(&thread->call_time, op);
	else
		call_time_add(&thread->call_time, ns, weight);
	consider_sampling(thread, op->code, sample_of_call(op), ns * weight);
}

void profile_call_ends(const struct fiscope_op *op)
{
	struct profiled_thread *thread;

	if ((fiscope_op_is_transfer(op->code) && !op->failed) || !(thread = caller_of(op)))
		return;
	if (op->start && op->end > thread->counted_until)
		add_call(thread, op);
	/* After a successful fi_trywait(), the thread sleeps on a descriptor, outside libfabric. */
	if (op->code == FISCOPE_OP_TRYWAIT && !op->ret) {
		note_blocking_call(thread, op);
		set_descriptor_wait(thread, true);
	}
	STORE(thread->series.thread->latest_kind, LATEST_SAMPLED);
}

/* If two ticks fell within the current call, profile_sample() accounts for its time. */
static bool has_missed_two_ticks(struct profiled_thread *thread)
{
	bool missed;

	pthread_mutex_lock(&thread->lock);
	missed = thread->asked && thread->observed > thread->asked;
	pthread_mutex_unlock(&thread->lock);
	return missed;
}

void profile_transfer_timed(const struct fiscope_slots *slots, struct category category,
			    uint64_t ns, uint32_t weight)
{
	struct profiled_thread *thread =
		fiscope_op_is_transfer(category.code) && !(category.flags & CATEGORY_INNER) ?
			own_caller(slots) :
			NULL;

	if (!thread || (ns > NS_PER_MS && has_missed_two_ticks(thread)))
		return;
	call_time_add(&thread->call_time, ns, weight);
	consider_sampling(thread, category.code, (struct record_sample){ .state = SAMPLE_WORKING },
			  ns * weight);
}

void profile_call_left(const struct fiscope_slots *slots)
{
	struct profiled_thread *thread = profiled_thread_of(slots);

	if (!thread)
		return;
	/*
	 * If longjmp() left this error-checking mutex locked, the lock fails and the unlock frees
	 * it.
	 */
	pthread_mutex_lock(&thread->lock);
	STORE(thread->series.thread->in_call_since, 0);
	pthread_mutex_unlock(&thread->lock);
	STORE(thread->series.thread->latest_kind, LATEST_SAMPLED);
}
