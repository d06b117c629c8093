/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_WAITING_H
#define UTIL_TIMELINE_WAITING_H

/* This bounded queue holds items that wait for a later event, by key and in order of arrival. */

#include <sys/queue.h>

#include "src/base/base.h"

#define MAX_WAITING (1 << 17)

struct waiter {
	uint64_t key;
	TAILQ_ENTRY(waiter) in_bucket, by_age;
};

TAILQ_HEAD(waiters, waiter);

struct waiting {
	struct waiters *buckets;
	struct waiters all;
	size_t count;
};

void waiting_init(struct waiting *waiting);
/* Returns NULL, or the oldest waiter, which the caller must remove because the queue is full. */
struct waiter *waiting_add(struct waiting *waiting, struct waiter *waiter, uint64_t key);
void waiting_remove(struct waiting *waiting, struct waiter *waiter);
/* These return the oldest waiter with a key, and the next with the same key, or NULL at the end. */
struct waiter *waiting_first(const struct waiting *waiting, uint64_t key);
struct waiter *waiting_next(const struct waiter *waiter);
/* These do the same from the newest backwards. */
struct waiter *waiting_last(const struct waiting *waiting, uint64_t key);
struct waiter *waiting_previous(const struct waiter *waiter);
/* Passes each waiter to drop, oldest first. */
void waiting_free(struct waiting *waiting, void (*drop)(struct waiter *waiter, void *arg),
		  void *arg);

#endif
