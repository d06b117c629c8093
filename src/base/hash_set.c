/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/base/hash_set.h"

#include "src/base/heap.h"
#include "src/base/map.h"

static struct hash_link **bucket_of(struct hash_set *set, uint64_t key)
{
	return set->buckets ? &set->buckets[hash_u64(key) & set->mask] : &set->only_bucket;
}

struct hash_link *hash_set_find(struct hash_set *set, uint64_t key, const struct hash_link *after)
{
	struct hash_link *link = after ? after->next : *bucket_of(set, key);

	while (link && link->key != key)
		link = link->next;
	return link;
}

void hash_set_each(const struct hash_set *set, void (*visit)(struct hash_link *member, void *arg),
		   void *arg)
{
	for (size_t i = 0; i <= set->mask; i++) {
		struct hash_link *link = set->buckets ? set->buckets[i] : set->only_bucket;

		for (struct hash_link *next; link; link = next) {
			next = link->next;
			visit(link, arg);
		}
	}
}

static void insert(struct hash_link *link, void *set)
{
	struct hash_link **bucket = bucket_of(set, link->key);

	link->next = *bucket;
	*bucket = link;
}

/* If memory runs out, the set keeps its buckets and the chains get longer. */
static void grow(struct hash_set *set)
{
	size_t size = 4 * (set->mask + 1);
	struct hash_set grown = { .buckets = heap_alloc(size * sizeof(void *)),
				  .mask = size - 1,
				  .count = set->count };

	if (!grown.buckets)
		return;
	hash_set_each(set, insert, &grown);
	heap_free(set->buckets);
	*set = grown;
}

void hash_set_add(struct hash_set *set, struct hash_link *link, uint64_t key)
{
	if (++set->count > 2 * (set->mask + 1))
		grow(set);
	link->key = key;
	insert(link, set);
}

void hash_set_remove(struct hash_set *set, const struct hash_link *member)
{
	struct hash_link **link = bucket_of(set, member->key);

	while (*link != member)
		link = &(*link)->next;
	*link = member->next;
	set->count--;
}
