/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/timeline/waiting.h"

#include <stdlib.h>

#include "src/base/map.h"
#include "util/command/command.h"

static struct waiters *bucket_of(const struct waiting *waiting, uint64_t key)
{
	return &waiting->buckets[hash_u64(key) % MAX_WAITING];
}

void waiting_init(struct waiting *waiting)
{
	waiting->buckets = must_calloc(MAX_WAITING, sizeof(*waiting->buckets));
	for (size_t i = 0; i < MAX_WAITING; i++)
		TAILQ_INIT(&waiting->buckets[i]);
	TAILQ_INIT(&waiting->all);
	waiting->count = 0;
}

struct waiter *waiting_add(struct waiting *waiting, struct waiter *waiter, uint64_t key)
{
	struct waiters *bucket = bucket_of(waiting, key);

	waiter->key = key;
	TAILQ_INSERT_TAIL(bucket, waiter, in_bucket);
	TAILQ_INSERT_TAIL(&waiting->all, waiter, by_age);
	return ++waiting->count > MAX_WAITING ? TAILQ_FIRST(&waiting->all) : NULL;
}

void waiting_remove(struct waiting *waiting, struct waiter *waiter)
{
	TAILQ_REMOVE(bucket_of(waiting, waiter->key), waiter, in_bucket);
	TAILQ_REMOVE(&waiting->all, waiter, by_age);
	waiting->count--;
}

static struct waiter *from(struct waiter *waiter, uint64_t key)
{
	while (waiter && waiter->key != key)
		waiter = TAILQ_NEXT(waiter, in_bucket);
	return waiter;
}

struct waiter *waiting_first(const struct waiting *waiting, uint64_t key)
{
	return from(TAILQ_FIRST(bucket_of(waiting, key)), key);
}

struct waiter *waiting_next(const struct waiter *waiter)
{
	return from(TAILQ_NEXT(waiter, in_bucket), waiter->key);
}

static struct waiter *back_from(struct waiter *waiter, uint64_t key)
{
	while (waiter && waiter->key != key)
		waiter = TAILQ_PREV(waiter, waiters, in_bucket);
	return waiter;
}

struct waiter *waiting_last(const struct waiting *waiting, uint64_t key)
{
	return back_from(TAILQ_LAST(bucket_of(waiting, key), waiters), key);
}

struct waiter *waiting_previous(const struct waiter *waiter)
{
	return back_from(TAILQ_PREV(waiter, waiters, in_bucket), waiter->key);
}

void waiting_free(struct waiting *waiting, void (*drop)(struct waiter *waiter, void *arg),
		  void *arg)
{
	struct waiter *waiter, *next;

	for (waiter = TAILQ_FIRST(&waiting->all); waiter; waiter = next) {
		next = TAILQ_NEXT(waiter, by_age);
		drop(waiter, arg);
	}
	free(waiting->buckets);
}
