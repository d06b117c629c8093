/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_BASE_HASH_SET_H
#define SRC_BASE_HASH_SET_H

/*
 * This is an intrusive hash set with chaining. Unlike a map, it frees the space of removed members,
 * and its readers need a lock. Adding cannot fail. A zeroed set is empty.
 */

#include "src/base/base.h"

struct hash_link {
	struct hash_link *next;
	uint64_t key;
};

struct hash_set {
	struct hash_link **buckets; /* This is NULL while only_bucket is in use. */
	struct hash_link *only_bucket;
	size_t mask;
	size_t count;
};

/* Returns the next member with the key (the first if after is NULL), or NULL after the last. */
struct hash_link *hash_set_find(struct hash_set *set, uint64_t key, const struct hash_link *after);
void hash_set_add(struct hash_set *set, struct hash_link *link, uint64_t key);
void hash_set_remove(struct hash_set *set, const struct hash_link *member);
/* visit may unlink the member that it is given. */
void hash_set_each(const struct hash_set *set, void (*visit)(struct hash_link *member, void *arg),
		   void *arg);

#endif
