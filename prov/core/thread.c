/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/thread.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "prov/core/chain.h"
#include "prov/core/clock.h"
#include "prov/core/ticker.h"
#include "src/map.h"

#define LEAVING_PATIENCE_NS NS_PER_S
#define LEAVING_STEP_NS (50 * NS_PER_US)

/* Shared stand-ins that no call writes to: every call of theirs passes through. */
static struct thread newcomer = { .gate = GATE_FULL, .layer = LAYER_INNER };
static struct thread own_thread = { .gate = GATE_FULL, .layer = LAYER_INNER };

__thread struct thread *this_thread = &newcomer;

static struct {
	pthread_mutex_t lock;
	struct thread *all;
	size_t live;
	bool ticking;
	bool has_key;
	pthread_key_t key;
} threads = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void depart(void *state)
{
	struct thread *thread = state;

	this_thread = &newcomer;
	/* Cancellation can end a thread in the middle of a call. */
	thread->layer = LAYER_NONE;
	STORE_RELEASE(thread->gate, GATE_OPEN);
	pthread_mutex_lock(&threads.lock);
	thread->vacant = true;
	threads.live--;
	pthread_mutex_unlock(&threads.lock);
}

static void reset(struct thread *thread)
{
	uint64_t seed = clock_now() + (uintptr_t)thread;

	*thread = (struct thread){ .next = thread->next, .vacant = true };
	for (enum sampled_calls calls = 0; calls < SAMPLER_COUNT; calls++)
		sampler_init(&thread->samplers[calls], hash_u64(seed + calls),
			     sampled_flag_for(calls));
}

static struct thread *find_vacancy(void)
{
	struct thread *thread;

	for (thread = threads.all; thread; thread = thread->next)
		if (thread->vacant)
			return thread;
	thread = aligned_alloc(CACHE_LINE, sizeof(*thread));
	if (!thread)
		return NULL;
	thread->next = threads.all;
	reset(thread);
	threads.all = thread;
	return thread;
}

static void tick(struct thread *thread)
{
	for (size_t i = 0; i < SAMPLER_COUNT; i++)
		STORE(thread->samplers[i].countdown, SAMPLER_TICKED);
}

struct thread *thread_arrive(void)
{
	struct thread *thread;
	bool start_ticker;

	if (this_thread != &newcomer)
		return this_thread;
	pthread_mutex_lock(&threads.lock);
	if (!threads.has_key)
		threads.has_key = !pthread_key_create(&threads.key, depart);
	thread = threads.has_key ? find_vacancy() : NULL;
	if (thread && !pthread_setspecific(threads.key, thread)) {
		thread->vacant = false;
		tick(thread);
		threads.live++;
		this_thread = thread;
	}
	start_ticker = threads.live && !threads.ticking;
	threads.ticking |= start_ticker;
	pthread_mutex_unlock(&threads.lock);
	if (start_ticker)
		ticker_start();
	if (this_thread == &newcomer)
		warn_no_memory();
	return this_thread;
}

bool thread_is_nested(void)
{
	return this_thread != &newcomer && this_thread->gate != GATE_OPEN;
}

void threads_tick(void)
{
	pthread_mutex_lock(&threads.lock);
	for (struct thread *thread = threads.all; thread; thread = thread->next)
		tick(thread);
	pthread_mutex_unlock(&threads.lock);
}

bool threads_allow_barrier(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

void threads_barrier(void)
{
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

static bool may_be_on_closed_path(const struct thread *thread)
{
	unsigned int open = LOAD(chain.sampled);
	enum gate gate = LOAD_ACQUIRE(thread->gate);

	/* A thread that is counting down can overwrite the tick. */
	for (size_t i = 0; i < OF_OTHER_CALLS; i++)
		if (!(open & sampled_flag_for(i)) && LOAD(thread->samplers[i].countdown) > 0)
			return true;
	return gate == GATE_FAST || (gate == GATE_POLLING && !(open & FISCOPE_HOOK_SAMPLED_POLLS));
}

void threads_leave_fast_path(void)
{
	uint64_t deadline = clock_now() + LEAVING_PATIENCE_NS;
	bool anyone = true;

	while (anyone && clock_now() < deadline) {
		threads_tick();
		threads_barrier();
		anyone = false;
		pthread_mutex_lock(&threads.lock);
		for (struct thread *thread = threads.all; thread; thread = thread->next)
			anyone |= thread != this_thread && may_be_on_closed_path(thread);
		pthread_mutex_unlock(&threads.lock);
		if (anyone)
			sleep_ns(LEAVING_STEP_NS);
	}
}

/* Otherwise the ticker would keep a process alive whose main() ended with pthread_exit(). */
bool threads_need_ticker(void)
{
	bool needed;

	pthread_mutex_lock(&threads.lock);
	needed = threads.ticking = threads.live;
	pthread_mutex_unlock(&threads.lock);
	return needed;
}

void threads_before_fork(void)
{
	pthread_mutex_lock(&threads.lock);
}

void threads_after_fork(bool child)
{
	if (child) {
		for (struct thread *thread = threads.all; thread; thread = thread->next)
			reset(thread);
		if (threads.has_key)
			pthread_setspecific(threads.key, NULL);
		threads.live = 0;
		threads.ticking = false;
		this_thread = &newcomer;
	}
	pthread_mutex_unlock(&threads.lock);
}

struct errand {
	void (*run)(void *arg);
	void *arg;
	char name[16];
};

static void *run_errand(void *copy)
{
	struct errand errand = *(struct errand *)copy;

	free(copy);
	this_thread = &own_thread;
	pthread_setname_np(pthread_self(), errand.name);
	errand.run(errand.arg);
	return NULL;
}

int fiscope_spawn(const char *name, void (*run)(void *arg), void *arg)
{
	struct errand *errand = calloc(1, sizeof(*errand));
	sigset_t every_signal, before;
	pthread_t thread;
	int error;

	if (!errand)
		return -FI_ENOMEM;
	errand->run = run;
	errand->arg = arg;
	strncpy(errand->name, name, sizeof(errand->name) - 1);
	sigfillset(&every_signal);
	pthread_sigmask(SIG_SETMASK, &every_signal, &before);
	error = pthread_create(&thread, NULL, run_errand, errand);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		free(errand);
	else
		pthread_detach(thread);
	return -error;
}
