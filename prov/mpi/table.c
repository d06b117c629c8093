/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/table.h"

#include <stdlib.h>

#define FIRST_SHIFT 61

static size_t bucket_count(const struct table *table)
{
	return table->buckets ? 1ULL << (64 - table->shift) : 0;
}

static void link_node(struct table *table, struct node *node)
{
	struct node **bucket = table_bucket(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

static NOINLINE void grow(struct table *table)
{
	struct table larger = { NULL, table->buckets ? table->shift - 1 : FIRST_SHIFT,
				table->count };

	larger.buckets = calloc(1ULL << (64 - larger.shift), sizeof(*larger.buckets));
	if (!larger.buckets)
		return;
	for (size_t i = 0; i < bucket_count(table); i++) {
		for (struct node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			link_node(&larger, node);
		}
	}
	free(table->buckets);
	*table = larger;
}

bool table_add(struct table *table, struct node *node, uint64_t key)
{
	if (unlikely(table->count >= bucket_count(table) / 2))
		grow(table);
	if (unlikely(!table->buckets))
		return false;
	node->key = key;
	link_node(table, node);
	table->count++;
	return true;
}

void table_remove(struct table *table, struct node *node)
{
	struct node **link = table_bucket(table, node->key);

	while (*link && *link != node)
		link = &(*link)->next;
	if (!*link)
		return;
	*link = node->next;
	table->count--;
}

void table_clear(struct table *table, void (*release)(void *node))
{
	for (size_t i = 0; i < bucket_count(table); i++) {
		for (struct node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			release(node);
		}
	}
	free(table->buckets);
	*table = (struct table){ 0 };
}
