/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/table.h"

#include <stdlib.h>

#define FIRST_ROOM 4

bool table_grow(struct table *table)
{
	struct table larger = { .room = table->room ? 2 * table->room : FIRST_ROOM };

	larger.shift = (uint32_t)__builtin_clzll(larger.room);
	larger.buckets = calloc(2ULL * larger.room, sizeof(*larger.buckets));
	if (!larger.buckets)
		return table->buckets;
	for (size_t i = 0; i < 2ULL * table->room; i++) {
		for (struct node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			node->next = *table_bucket(&larger, node->key);
			*table_bucket(&larger, node->key) = node;
		}
	}
	larger.count = table->count;
	free(table->buckets);
	*table = larger;
	return true;
}

void table_clear(struct table *table, void (*release)(void *node))
{
	for (size_t i = 0; i < 2ULL * table->room; i++) {
		for (struct node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			release(node);
		}
	}
	free(table->buckets);
	*table = (struct table){ 0 };
}
