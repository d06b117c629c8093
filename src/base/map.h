/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_BASE_MAP_H
#define SRC_BASE_MAP_H

/*
 * This is a hash map from 64-bit keys to pointers. Readers take no lock and may run beside one
 * writer, which is why outgrown tables are kept until map_free(). A zeroed map is empty.
 */

#include <string.h>

#include "src/base/base.h"

struct map_entry {
	uint64_t key;
	void *value;
	bool used;
};

struct map_table {
	struct map_table *outgrown;
	size_t mask;
	size_t used;
	struct map_entry entries[];
};

struct map {
	struct map_table *table;
};

static inline uint64_t hash_u64(uint64_t key)
{
	key = (key ^ key >> 32) * 0x9e3779b97f4a7c15ULL;
	return key ^ key >> 32;
}

uint64_t hash_bytes(const void *bytes, size_t len);

static inline uint64_t hash_text(const char *text)
{
	return text ? hash_bytes(text, strlen(text)) : 0;
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	const struct map_table *table = LOAD_ACQUIRE(map->table);

	if (!table)
		return NULL;
	for (size_t i = hash_u64(key);; i++) {
		const struct map_entry *entry = &table->entries[i & table->mask];

		if (!LOAD_ACQUIRE(entry->used))
			return NULL;
		if (entry->key == key)
			return LOAD_ACQUIRE(entry->value);
	}
}

/* Returns 0 or -ENOMEM. A NULL value removes the key, and never fails. */
int map_put(struct map *map, uint64_t key, void *value);
/* Returns the next value from *cursor, which starts at 0, or NULL after the last. */
void *map_next(const struct map *map, size_t *cursor);
void map_free(struct map *map);
/* Frees the map, and calls free() on each value. */
void map_free_values(struct map *map);

#endif
