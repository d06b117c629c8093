/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The pool of held completions, and the heaps that order them. */

#include "prov/steer/held.h"

#include <stdlib.h>

#include "src/settings.h"
#include "src/system.h"

#define KEPT_FOR_ERRORS 1024

static struct {
	pthread_mutex_t lock;
	pthread_cond_t disturbed;
	struct held *all; /* its pages are touched only as they are needed */
	size_t size;
	size_t touched;
	size_t in_use;
	struct held *free;
	uint64_t pushes;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER, .disturbed = PTHREAD_COND_INITIALIZER };

void held_lock(void)
{
	pthread_mutex_lock(&pool.lock);
}

void held_unlock(void)
{
	pthread_mutex_unlock(&pool.lock);
}

void held_sleep_until(uint64_t due)
{
	uint64_t ns = clock_ns(CLOCK_MONOTONIC) + elapsed(fiscope_now(), due);
	struct timespec until = { (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };

	pthread_cond_timedwait(&pool.disturbed, &pool.lock, &until);
}

void held_disturb_sleeper(void)
{
	pthread_cond_signal(&pool.disturbed);
}

static void make_condition(void)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&pool.disturbed, &attributes);
	pthread_condattr_destroy(&attributes);
}

int held_prepare(void)
{
	held_lock();
	if (!pool.all) {
		pool.size = setting_value(SETTING_STEER_HELD) + KEPT_FOR_ERRORS;
		make_condition();
		STORE_RELEASE(pool.all, calloc(pool.size, sizeof(*pool.all)));
	}
	held_unlock();
	return LOAD(pool.all) ? 0 : -FI_ENOMEM;
}

bool held_is_ours(const void *context)
{
	const struct held *all = LOAD_ACQUIRE(pool.all);

	return all && (uintptr_t)context - (uintptr_t)all < pool.size * sizeof(*all);
}

bool held_is_idle(void)
{
	return !LOAD(pool.in_use);
}

struct held *held_take(struct backlog *backlog, const struct endpoint *endpoint)
{
	struct held *held = pool.free;

	if (pool.in_use + (endpoint ? KEPT_FOR_ERRORS : 0) >= pool.size)
		return NULL;
	if (held)
		pool.free = held->left;
	else
		held = &pool.all[pool.touched++];
	*held = (struct held){ .state = HELD_TAKEN,
			       .backlog = backlog,
			       .endpoint = endpoint,
			       .source = FI_ADDR_NOTAVAIL };
	OWNER_ADD(pool.in_use, 1);
	return held;
}

void held_free(struct held *held)
{
	if (!held)
		return;
	free(held->entry.err_data);
	held->state = HELD_FREE;
	held->left = pool.free;
	pool.free = held;
	OWNER_ADD(pool.in_use, -1);
}

static bool precedes(const struct held *a, const struct held *b)
{
	return a->due != b->due ? a->due < b->due : a->order < b->order;
}

/* Of two skew heaps. */
static struct held *merge(struct held *a, struct held *b)
{
	struct held *root, **link = &root;

	while (a && b) {
		struct held *first = precedes(a, b) ? a : b;

		b = first == a ? b : a;
		a = first->right;
		first->right = first->left;
		*link = first;
		link = &first->left;
	}
	*link = a ? a : b;
	return root;
}

static void set_heap(struct backlog *backlog, struct held *heap)
{
	backlog->heap = heap;
	__atomic_store_n(&backlog->next_due, heap ? heap->due : NEVER, __ATOMIC_SEQ_CST);
}

void held_push(struct held *held, uint64_t due)
{
	struct backlog *backlog = held->backlog;

	held->state = HELD_WAITING;
	held->due = due;
	held->order = pool.pushes++;
	held->left = held->right = NULL;
	set_heap(backlog, merge(backlog->heap, held));
	if (backlog->heap == held)
		backlog_advanced(backlog);
}

struct held *held_first_due(struct backlog *backlog, uint64_t now)
{
	return backlog->next_due <= now ? backlog->heap : NULL;
}

void held_pop(struct backlog *backlog)
{
	set_heap(backlog, merge(backlog->heap->left, backlog->heap->right));
}

struct held *held_find(const struct endpoint *endpoint, const void *context)
{
	for (struct held *held = pool.all; held < pool.all + pool.touched; held++)
		if (held->state == HELD_POSTED && !held->original && held->endpoint == endpoint &&
		    held->entry.op_context == context)
			return held;
	return NULL;
}

/* Empties the heap and fills it again, since an entry cannot move within it. */
static void hasten(struct backlog *backlog, const struct endpoint *endpoint)
{
	struct held *in_order = NULL, **end = &in_order;
	uint64_t now = fiscope_now();

	while (backlog->heap) {
		*end = backlog->heap;
		held_pop(backlog);
		end = &(*end)->left;
	}
	*end = NULL;
	for (struct held *held = in_order, *next; held; held = next) {
		bool closed = held->endpoint == endpoint;

		next = held->left;
		held->endpoint = closed ? NULL : held->endpoint;
		held_push(held, closed ? min_u64(held->due, now) : held->due);
	}
}

void held_release(const struct endpoint *endpoint)
{
	if (held_is_idle())
		return;
	held_lock();
	for (struct held *held = pool.all; held < pool.all + pool.touched; held++) {
		if (held->state == HELD_FREE || held->endpoint != endpoint)
			continue;
		if (held->state == HELD_WAITING)
			hasten(held->backlog, endpoint);
		held->endpoint = NULL;
		held->counter = NULL;
		held->delay = 0;
	}
	held_unlock();
}

void held_discard(const struct backlog *backlog)
{
	if (held_is_idle())
		return;
	held_lock();
	for (struct held *held = pool.all; held < pool.all + pool.touched; held++)
		if (held->state != HELD_FREE && held->backlog == backlog)
			held_free(held);
	held_unlock();
}

void held_forked(void)
{
	pthread_mutex_init(&pool.lock, NULL);
	make_condition();
}
