/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/base/map.h"

#include <errno.h>
#include <stdlib.h>

#include "src/base/heap.h"

#define FIRST_SIZE 16

uint64_t hash_bytes(const void *bytes, size_t len)
{
	const unsigned char *byte = bytes;
	uint64_t hash = 0xcbf29ce484222325ULL;

	while (len--)
		hash = (hash ^ *byte++) * 0x100000001b3ULL;
	return hash;
}

static struct map_entry *place_of(struct map_table *table, uint64_t key)
{
	for (size_t i = hash_u64(key);; i++) {
		struct map_entry *entry = &table->entries[i & table->mask];

		if (!entry->used || entry->key == key)
			return entry;
	}
}

static void insert(struct map_table *table, uint64_t key, void *value)
{
	struct map_entry *entry = place_of(table, key);

	entry->key = key;
	entry->value = value;
	STORE_RELEASE(entry->used, true);
	table->used++;
}

static int grow(struct map *map)
{
	struct map_table *old = map->table;
	size_t size = old ? 2 * (old->mask + 1) : FIRST_SIZE;
	struct map_table *table = heap_alloc(sizeof(*table) + size * sizeof(table->entries[0]));

	if (!table)
		return -ENOMEM;
	table->outgrown = old;
	table->mask = size - 1;
	for (size_t i = 0; old && i <= old->mask; i++)
		if (old->entries[i].value)
			insert(table, old->entries[i].key, old->entries[i].value);
	STORE_RELEASE(map->table, table);
	return 0;
}

static bool is_full(const struct map_table *table)
{
	return !table || table->used >= table->mask - table->mask / 4;
}

int map_put(struct map *map, uint64_t key, void *value)
{
	struct map_entry *entry = map->table ? place_of(map->table, key) : NULL;

	if (entry && entry->used) {
		STORE_RELEASE(entry->value, value);
		return 0;
	}
	if (!value)
		return 0;
	if (is_full(map->table) && grow(map))
		return -ENOMEM;
	insert(map->table, key, value);
	return 0;
}

void *map_next(const struct map *map, size_t *cursor)
{
	while (map->table && *cursor <= map->table->mask) {
		void *value = map->table->entries[(*cursor)++].value;

		if (value)
			return value;
	}
	return NULL;
}

void map_free(struct map *map)
{
	while (map->table) {
		struct map_table *table = map->table;

		map->table = table->outgrown;
		heap_free(table);
	}
}

void map_free_values(struct map *map)
{
	size_t cursor = 0;
	void *value;

	while ((value = map_next(map, &cursor)))
		free(value);
	map_free(map);
}
