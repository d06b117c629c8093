/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/table.h"

#include <errno.h>
#include <stdlib.h>

#define INITIAL_CAPACITY 4

bool table_grow(struct table *table)
{
	struct table larger = { .capacity =
					table->capacity ? 2 * table->capacity : INITIAL_CAPACITY };
	int error = errno;

	larger.shift = (uint32_t)__builtin_clzll(larger.capacity);
	larger.buckets = calloc(2ULL * larger.capacity, sizeof(*larger.buckets));
	errno = error;
	if (!larger.buckets)
		return table->buckets;
	for (size_t i = 0; i < 2ULL * table->capacity; i++) {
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
	for (size_t i = 0; i < 2ULL * table->capacity; i++) {
		for (struct node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			release(node);
		}
	}
	free(table->buckets);
	*table = (struct table){ 0 };
}
