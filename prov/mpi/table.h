/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_TABLE_H
#define PROV_MPI_TABLE_H

/*
 * A chained hash table of nodes that lie within their owners. Unlike struct map it gives memory back
 * for reuse, since MPI's handles come and go. A zeroed table is empty.
 */

#include "src/base/base.h"

struct node {
	struct node *next;
	uint64_t key;
};

struct table {
	struct node **buckets;
	uint32_t shift; /* 64 less the logarithm of the number of buckets */
	uint32_t count;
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

/* Returns false if there is no memory. */
bool table_add(struct table *table, struct node *node, uint64_t key);
/* Does nothing if the node is not in the table. */
void table_remove(struct table *table, struct node *node);
/* Empties the table, and hands each node to a function that may free it. */
void table_clear(struct table *table, void (*release)(void *node));

#endif
