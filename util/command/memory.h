/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COMMAND_MEMORY_H
#define UTIL_COMMAND_MEMORY_H

/* These allocate memory and containers. They exit on failure, since half a report is of no use. */

#include <stdarg.h>

#include "src/base/map.h"

void *must_exist(void *pointer);
void *must_calloc(size_t count, size_t size);
char *must_format(const char *format, ...) PRINTF(1, 2);
char *must_vformat(const char *format, va_list args) PRINTF(1, 0);
/* Adds a word to a list such as "a b", which may be NULL, unless the list has it. */
void word_list_add(char **list, const char *word);
/* Appends a zeroed element to an array that grows only through this function, and returns it. */
void *array_push(void *array_pointer, size_t *count, size_t size);
#define PUSH(array, count) ((__typeof__(array))array_push(&(array), &(count), sizeof(*(array))))

void must_put(struct map *map, uint64_t key, const void *value);
/* Returns the value under key, which is allocated and zeroed on first use. */
void *map_intern(struct map *map, uint64_t key, size_t size);
/* Returns the map's values in order, for the caller to free. compare gets pointers to them. */
void **map_sorted(const struct map *map, size_t *count, int (*compare)(const void *, const void *));
/* Sorts an array and merges equal elements into the first of them. Returns how many are left. */
size_t coalesce(void *array, size_t count, size_t size, int (*compare)(const void *, const void *),
		void (*fold)(void *into, const void *from));
/* Returns how many elements have a key below the wanted one, in an array that is sorted by key. */
size_t lower_bound(const void *array, size_t count, size_t size, uint64_t (*key_of)(const void *),
		   uint64_t wanted);
#define LOWER_BOUND(array, count, key_of, wanted) \
	lower_bound(array, count, sizeof(*(array)), key_of, wanted)

#endif
