/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_TABLE_H
#define PROV_MPI_TABLE_H

/*
 * This is a chained hash table whose nodes are embedded in their owners. Unlike struct map it lets
 * entries be removed, since MPI's handles come and go. A zeroed table is empty.
 */

#include "src/base/base.h"

struct node {
	struct node *next;
	uint64_t key;
};

struct table {
	struct node **buckets;
	uint32_t shift; /* The shift is 64 minus the logarithm of the number of buckets. */
	uint32_t count;
	uint32_t capacity; /* The table has twice this many buckets. */
};

static inline struct node **table_bucket(const struct table *table, uint64_t key)
{
	return &table->buckets[key * 0x9e3779b97f4a7c15ULL >> table->shift];
}

/* The node must be its owner's first member. */
static inline void *table_find(const struct table *table, uint64_t key)
{
	struct node *node = likely(table->buckets) ? *table_bucket(table, key) : NULL;

	while (node && node->key != key)
		node = node->next;
	return node;
}

/* Returns false if there is no memory, and the table has no bucket yet. */
bool table_grow(struct table *table);

/* Returns false if there is no memory. */
static inline bool table_add(struct table *table, struct node *node, uint64_t key)
{
	struct node **bucket;

	if (unlikely(table->count >= table->capacity) && !table_grow(table))
		return false;
	bucket = table_bucket(table, key);
	*node = (struct node){ *bucket, key };
	*bucket = node;
	table->count++;
	return true;
}

/* Does nothing if the node is not in the table. */
static inline void table_remove(struct table *table, struct node *node)
{
	struct node **link = table_bucket(table, node->key);

	while (unlikely(*link != node)) {
		if (!*link)
			return;
		link = &(*link)->next;
	}
	*link = node->next;
	table->count--;
}

/* Empties the table, and hands each node to a function that may free it. */
void table_clear(struct table *table, void (*release)(void *node));

#endif
