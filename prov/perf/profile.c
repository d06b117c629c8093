/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A tick finds a thread inside a libfabric call or outside, and that goes into its samples at
 * once. The thread answers the tick as that call returns, or at its next one. The answer adds the
 * stack, and tells computing from the gap between two polls by how much was done in the meantime.
 */

#include "prov/perf/profile.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "prov/perf/awaited.h"
#include "prov/perf/budget.h"
#include "prov/perf/parts.h"
#include "prov/perf/series.h"
#include "prov/perf/stacks.h"
#include "prov/perf/writer.h"
#include "src/job/settings.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define TICK_BUDGET_PER_MILLE 3
#define BLOCKING_BUDGET_PER_MILLE 1
#define BLOCKING_DEPTHS 16
#define BLOCKING_DEPTH_RESERVE 256

/* The most that a library does between two polls of one wait, before another poll, and before a call. */
#define BETWEEN_POLLS_NS (20 * NS_PER_US)
#define BEFORE_POLL_NS (10 * NS_PER_US)
#define BEFORE_CALL_NS (3 * NS_PER_US)
/* Intel MPI's collectives poll only a few times a millisecond. */
#define BETWEEN_RARE_POLLS_NS (2 * NS_PER_MS)
/* A poll that comes this soon is taken to be from the same place as the one before. */
#define SAME_PLACE_NS (100 * NS_PER_US)
/* The CPU time that a thread is charged for losing its CPU and getting it back. */
#define USUAL_SWITCH_NS (8 * NS_PER_US)
#define LONGEST_SWITCH_NS (30 * NS_PER_US)
#define CPU_WAIT_REFRESH_NS (200 * NS_PER_MS)
#define WALL_CLOCK_STEP_NS NS_PER_S

struct blocking_depth {
	const void *frame;
	uint32_t stack;
};

struct profiled_thread {
	const struct fiscope_slots *slots;

	/* The thread and the ticks share the members up to the next gap. */
	pthread_mutex_t lock;
	struct series series;
	uint64_t wall_offset;
	uint64_t answered; /* the latest tick that has its answer */
	uint64_t asked; /* the first that has none, or 0 */
	uint64_t cpu_when_asked; /* 0 if unknown */
	uint64_t switch_ns;
	uint64_t cpu_wait; /* the kernel's total, as read at the next member's time */
	uint64_t cpu_wait_time;
	uint8_t cpu_wait_share;
	uint16_t usual_stacks[SAMPLE_STATE_COUNT]; /* stand in where none could be taken */
	struct record_sample awaited;
	uint32_t refused_peer;

	struct budget tick_budget;
	struct budget blocking_budget;
	struct blocking_depth blocking_depths[BLOCKING_DEPTHS];
	unsigned int new_depths;
	struct record_stack *spare;
	long sleeps;
	bool may_wait_on_descriptor;
};

static bool enabled, polls_rarely;
static pthread_mutex_t arrival_lock = PTHREAD_MUTEX_INITIALIZER;
static struct profiled_thread threads[MOST_SAMPLED_THREADS];
static size_t thread_count;

void profile_start(void)
{
	enabled = setting_value(SETTING_PERF_PROFILE);
	if (!enabled)
		return;
	polls_rarely = dlsym(RTLD_DEFAULT, "I_MPI_Check_image_status");
	dlerror();
	stacks_start();
}

void profile_forked(void)
{
	arrival_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	/* A signal handler that forks may return to a wait for a lock that a tick held. */
	for (size_t i = 0; i < thread_count; i++)
		threads[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	thread_count = 0;
	series_forked();
	stacks_forked();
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

	if (thread_count == MOST_SAMPLED_THREADS ||
	    !(block = writer_append(NEW_BLOCK(BLOCK_THREAD, fresh))))
		return NULL;
	threads[thread_count] = (struct profiled_thread){
		.slots = slots,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.series.thread = block,
		.awaited.state = SAMPLE_WAITING,
		.switch_ns = USUAL_SWITCH_NS,
		.wall_offset = fiscope_wall_time(0),
		.tick_budget.per_mille = TICK_BUDGET_PER_MILLE,
		.blocking_budget.per_mille = BLOCKING_BUDGET_PER_MILLE,
	};
	STORE_RELEASE(thread_count, thread_count + 1);
	return &threads[thread_count - 1];
}

static struct profiled_thread *thread_of(const struct fiscope_slots *slots)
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

/* Follows the wall clock as it is slewed, but not when it is set. */
static void follow_wall_clock(struct profiled_thread *thread)
{
	uint64_t offset = fiscope_wall_time(0);

	if (offset - thread->wall_offset + WALL_CLOCK_STEP_NS < 2 * WALL_CLOCK_STEP_NS)
		thread->wall_offset = offset;
}

static size_t index_after(const struct profiled_thread *thread, uint64_t time)
{
	return series_index_after(&thread->series, time + thread->wall_offset);
}

static bool has_trait(enum fiscope_op_code code, unsigned int trait)
{
	return fiscope_op_traits(code) & trait;
}

static void set_usual_stack(struct profiled_thread *thread, enum sample_state state, uint32_t stack)
{
	thread->usual_stacks[state] = stack <= MOST_STACKS ? (uint16_t)stack : 0;
}

/* With what was last learnt in that state, which stands for many ticks where stacks are dear. */
static struct record_sample usual_sample(const struct profiled_thread *thread,
					 enum sample_state state)
{
	struct record_sample sample = { .state = (uint8_t)state };

	if (state == SAMPLE_WAITING)
		sample = thread->awaited;
	else if (state == SAMPLE_BETWEEN_RARE_POLLS)
		sample.peer = thread->awaited.peer;
	else if (state == SAMPLE_REFUSED)
		sample.peer = thread->refused_peer;
	sample.stack = thread->usual_stacks[state];
	return sample;
}

static void add_tick(struct profiled_thread *thread, const struct fiscope_sample *tick)
{
	struct record_thread *block = thread->series.thread;
	struct record_sample sample = { .state = SAMPLE_OUTSIDE };
	bool in_call = tick->activity == FISCOPE_IN_CALL;

	if (tick->time <= block->observed)
		return;
	follow_wall_clock(thread);
	if (block->tid != tick->tid) {
		if (block->tid)
			series_extend(&thread->series,
				      tick->time - tick->interval + thread->wall_offset,
				      (struct record_sample){ .state = SAMPLE_NONE });
		STORE(block->tid, tick->tid);
		thread->asked = thread->cpu_wait_time = 0;
		thread->answered = block->observed;
	}
	if (in_call)
		sample = usual_sample(thread, has_trait(tick->code, FISCOPE_POLL) ? SAMPLE_WAITING :
										    SAMPLE_WORKING);
	sample.cpu_wait = thread->cpu_wait_share;
	series_extend(&thread->series, tick->time + thread->wall_offset, sample);
	if (!in_call || !tick->quiet_ticks || !block->in_call_since)
		STORE(block->in_call_since, in_call ? tick->time : 0);
	STORE(block->in_call_code, in_call ? tick->code : 0);
	STORE(block->observed, tick->time);
	if (!thread->asked) {
		thread->asked = tick->time;
		thread->cpu_when_asked = 0;
	}
}

/* The kernel's number for a thread's CPU clock; pthread_getcpuclockid() needs a live pthread_t. */
static uint64_t cpu_time_of(int tid)
{
	struct timespec time;

	if (clock_gettime((clockid_t)(~(unsigned int)tid << 3 | 6), &time))
		return 0;
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* The kernel keeps only a total, so each reading is spread over the time since the last. */
static void spread_cpu_wait(struct profiled_thread *thread, uint64_t now, uint64_t total)
{
	if (thread->cpu_wait_time) {
		uint64_t span = now - thread->cpu_wait_time;
		uint64_t waited = min_u64(elapsed(thread->cpu_wait, total), span);

		thread->cpu_wait_share = (uint8_t)((waited * UINT8_MAX + span / 2) / span);
		for (size_t i = index_after(thread, thread->cpu_wait_time);
		     i < thread->series.count; i++) {
			struct record_sample sample = series_get(&thread->series, i);

			sample.cpu_wait = thread->cpu_wait_share;
			series_set(&thread->series, i, sample);
		}
	}
	thread->cpu_wait = total;
	thread->cpu_wait_time = now;
}

static void read_cpu_wait(struct profiled_thread *thread, const struct fiscope_sample *tick)
{
	uint64_t total = cpu_wait_of(tick->tid);

	pthread_mutex_lock(&thread->lock);
	spread_cpu_wait(thread, tick->time, total);
	pthread_mutex_unlock(&thread->lock);
}

void profile_observe(const struct fiscope_sample *tick)
{
	struct profiled_thread *thread = thread_of(tick->thread);
	bool cpu_wait_is_stale;

	if (!thread)
		return;
	pthread_mutex_lock(&thread->lock);
	add_tick(thread, tick);
	if (thread->asked == tick->time)
		thread->cpu_when_asked = cpu_time_of(tick->tid);
	cpu_wait_is_stale = elapsed(thread->cpu_wait_time, tick->time) >= CPU_WAIT_REFRESH_NS;
	pthread_mutex_unlock(&thread->lock);
	if (cpu_wait_is_stale)
		read_cpu_wait(thread, tick);
}

/* What a thread knows when it answers a tick. */
struct answer {
	const struct fiscope_sample *tick;
	const struct fiscope_op *op;
	uint64_t time;
	uint64_t cpu_time;
	uint32_t stack; /* 0 if none could be afforded, like the next one's state */
	struct record_sample awaited;
	bool slept; /* since its previous answer */
	bool slept_in_wait; /* between two polls from one place, or on the provider's descriptor */
};

static bool only_spun(const struct answer *answer)
{
	return answer->tick->activity == FISCOPE_AFTER_EMPTY_POLL && !answer->slept &&
	       has_trait(answer->op->code, FISCOPE_POLL);
}

/*
 * How long the thread ran from the tick to the call. The tick itself often takes its CPU, and the
 * switch is charged to the thread. A thread that only spun shows what that costs. One that did
 * more still shows the most that it can cost, which is all that a busy rank has to go by.
 */
static uint64_t work_since_tick(struct profiled_thread *thread, const struct answer *answer)
{
	uint64_t passed = elapsed(thread->asked, answer->time);
	uint64_t ran = elapsed(thread->cpu_when_asked, answer->cpu_time);

	if (!thread->cpu_when_asked || passed < ran + BEFORE_CALL_NS ||
	    (answer->slept && !answer->slept_in_wait))
		return passed;
	if (ran < (only_spun(answer) ? LONGEST_SWITCH_NS : thread->switch_ns))
		thread->switch_ns = (7 * thread->switch_ns + ran) / 8;
	return elapsed(thread->switch_ns, ran);
}

static enum sample_state state_before_call(const struct answer *answer, uint64_t work)
{
	enum fiscope_activity after = answer->tick->activity;
	bool polls = has_trait(answer->op->code, FISCOPE_POLL);

	if (after == FISCOPE_AFTER_REFUSAL && work < BETWEEN_POLLS_NS)
		return SAMPLE_REFUSED;
	if (polls && answer->slept_in_wait && work < SAME_PLACE_NS)
		return SAMPLE_WAITING;
	if (polls && after == FISCOPE_AFTER_EMPTY_POLL && work < BETWEEN_POLLS_NS)
		return SAMPLE_WAITING;
	if (polls && after == FISCOPE_AFTER_EMPTY_POLL && polls_rarely &&
	    work < BETWEEN_RARE_POLLS_NS)
		return SAMPLE_BETWEEN_RARE_POLLS;
	return work < (polls ? BEFORE_POLL_NS : BEFORE_CALL_NS) ? SAMPLE_WORKING : SAMPLE_OUTSIDE;
}

static enum sample_state state_in_call(const struct fiscope_op *op)
{
	if (op->empty || has_trait(op->code, FISCOPE_BLOCKS))
		return SAMPLE_WAITING;
	return op->ret == -FI_EAGAIN ? SAMPLE_REFUSED : SAMPLE_WORKING;
}

/* Says whether the answer's stack is that of the sample, and not of some later call. */
static bool settle_state(struct record_sample *sample, const struct answer *answer, uint64_t work)
{
	if (answer->op->end && (sample->state != SAMPLE_OUTSIDE || !answer->tick->quiet_ticks)) {
		sample->state = (uint8_t)state_in_call(answer->op);
		return true;
	}
	if (sample->state != SAMPLE_OUTSIDE)
		return work < SAME_PLACE_NS && has_trait(answer->op->code, FISCOPE_POLL);
	sample->state = (uint8_t)state_before_call(answer, work);
	return true;
}

static void apply_answer(struct profiled_thread *thread, const struct answer *answer)
{
	uint64_t work = work_since_tick(thread, answer);
	size_t end = index_after(thread, answer->tick->time);

	if (answer->awaited.state)
		thread->awaited = answer->awaited;
	if (answer->op->end && answer->op->peer && answer->op->ret == -FI_EAGAIN)
		thread->refused_peer = answer->op->peer->id;
	for (size_t i = index_after(thread, thread->answered); i < end; i++) {
		struct record_sample sample = series_get(&thread->series, i);
		uint8_t cpu_wait = sample.cpu_wait;

		if (sample.state == SAMPLE_NONE)
			continue;
		sample.state = (uint8_t)min_u64(sample.state, SAMPLE_WAITING);
		if (settle_state(&sample, answer, work) && answer->stack)
			set_usual_stack(thread, sample.state, answer->stack);
		sample = usual_sample(thread, sample.state);
		sample.cpu_wait = cpu_wait;
		series_set(&thread->series, i, sample);
	}
	thread->answered = answer->tick->time;
	/* Another tick may have come while the stack was being taken. */
	thread->asked = thread->series.thread->observed > thread->answered ?
				thread->series.thread->observed :
				0;
	thread->cpu_when_asked = 0;
}

static void set_latest(struct record_thread *block, uint32_t stack, uint64_t time,
		       enum latest_stack kind)
{
	STORE(block->latest_stack, stack);
	STORE(block->latest_time, time);
	STORE(block->latest_kind, kind);
}

static bool has_slept(struct profiled_thread *thread)
{
	long before = thread->sleeps;
	struct rusage usage;

	if (is_sandboxed() || getrusage(RUSAGE_THREAD, &usage))
		return true;
	thread->sleeps = usage.ru_nvcsw;
	return thread->sleeps != before;
}

void profile_sample(const struct fiscope_sample *tick, const struct fiscope_op *op)
{
	struct profiled_thread *thread = thread_of(tick->thread);
	struct answer answer = { .tick = tick, .op = op, .time = op->end ? op->end : op->start };
	struct record_thread *block;
	uint64_t overhead;
	bool affordable;

	if (!thread || op->obj->inner)
		return;
	block = thread->series.thread;
	overhead = elapsed(answer.time, fiscope_now());
	answer.cpu_time = clock_ns(CLOCK_THREAD_CPUTIME_ID) - min_u64(overhead, USUAL_SWITCH_NS);
	answer.slept = has_slept(thread);
	OWNER_ADD(block->stacks_wanted, 1);
	affordable = budget_allows(&thread->tick_budget, answer.time);
	if (affordable)
		answer.stack = stacks_take_now(op->code, &thread->spare);
	if (affordable && has_trait(op->code, FISCOPE_POLL))
		answer.awaited = awaited_transfer();
	answer.slept_in_wait =
		answer.slept && (thread->may_wait_on_descriptor ||
				 (tick->activity == FISCOPE_AFTER_EMPTY_POLL && answer.stack &&
				  answer.stack == block->latest_stack));
	thread->may_wait_on_descriptor = false;
	if (answer.stack) {
		OWNER_ADD(block->stacks_taken, 1);
		set_latest(block, answer.stack, answer.time, LATEST_SAMPLED);
	}
	pthread_mutex_lock(&thread->lock);
	add_tick(thread, tick);
	apply_answer(thread, &answer);
	STORE(block->in_call_since, 0);
	pthread_mutex_unlock(&thread->lock);
	if (affordable)
		budget_spend(&thread->tick_budget, answer.time,
			     clock_ns(CLOCK_THREAD_CPUTIME_ID) - answer.cpu_time);
}

/*
 * Blocking calls can come far faster than stacks can be afforded, and any one may be the last.
 * One from a new depth of the stack is from a new place, and is worth going over the budget for.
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
		*depth =
			(struct blocking_depth){ frame, stacks_take_now(op->code, &thread->spare) };
		awaited = awaited_transfer();
		budget_spend(&thread->blocking_budget, now,
			     clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
		kind = LATEST_BLOCKED;
	}
	if (depth->frame != frame || !depth->stack)
		return;
	set_latest(thread->series.thread, depth->stack, now, kind);
	pthread_mutex_lock(&thread->lock);
	set_usual_stack(thread, SAMPLE_WAITING, depth->stack);
	if (awaited.state)
		thread->awaited = awaited;
	pthread_mutex_unlock(&thread->lock);
}

void profile_call_begins(const struct fiscope_op *op)
{
	struct profiled_thread *thread;

	if (has_trait(op->code, FISCOPE_BLOCKS) && !op->obj->inner &&
	    (thread = thread_of(op->thread)))
		note_blocking_call(thread, op);
}

/* After a successful fi_trywait(), the thread sleeps on a descriptor, where we cannot see it. */
void profile_call_ends(const struct fiscope_op *op)
{
	bool sleeps_next = op->code == FISCOPE_OP_TRYWAIT && !op->ret;
	struct profiled_thread *thread;

	if (!(sleeps_next || has_trait(op->code, FISCOPE_BLOCKS)) || op->obj->inner ||
	    !(thread = thread_of(op->thread)))
		return;
	if (sleeps_next)
		note_blocking_call(thread, op);
	thread->may_wait_on_descriptor = sleeps_next;
	STORE(thread->series.thread->latest_kind, LATEST_SAMPLED);
}
