/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/command/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

void *must_exist(void *pointer)
{
	if (pointer)
		return pointer;
	say("out of memory");
	exit(EXIT_FAILURE);
}

void *must_calloc(size_t count, size_t size)
{
	return must_exist(calloc(count ? count : 1, size));
}

char *must_vformat(const char *format, va_list args)
{
	char *text;

	return must_exist(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *must_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = must_vformat(format, args);
	va_end(args);
	return text;
}

/* The capacity is the next power of two, so it need not be stored. */
void *array_push(void *array_pointer, size_t *count, size_t size)
{
	char **array = array_pointer;

	/* An array that was emptied, to be filled again, keeps its memory. */
	if (!(*count & (*count - 1)) &&
	    (!*array || malloc_usable_size(*array) / size < max_u64(2 * *count, 1)))
		*array = must_exist(reallocarray(*array, *count ? 2 * *count : 1, size));
	return memset(*array + (*count)++ * size, 0, size);
}

void must_put(struct map *map, uint64_t key, const void *value)
{
	if (map_put(map, key, (void *)value))
		must_exist(NULL);
}

void *map_intern(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (!value)
		must_put(map, key, value = must_calloc(1, size));
	return value;
}

void **map_sorted(const struct map *map, size_t *count, int (*compare)(const void *, const void *))
{
	void **values = NULL, *value;
	size_t cursor = 0;

	*count = 0;
	while ((value = map_next(map, &cursor)))
		*PUSH(values, *count) = value;
	if (values)
		qsort(values, *count, sizeof(*values), compare);
	return values;
}

size_t coalesce(void *array, size_t count, size_t size, int (*compare)(const void *, const void *),
		void (*fold)(void *into, const void *from))
{
	char *first = array, *kept = first;

	if (!count)
		return 0;
	qsort(array, count, size, compare);
	for (char *next = first + size; next < first + count * size; next += size) {
		if (!compare(kept, next))
			fold(kept, next);
		else
			memmove(kept += size, next, size);
	}
	return (size_t)(kept - first) / size + 1;
}

size_t lower_bound(const void *array, size_t count, size_t size, uint64_t (*key_of)(const void *),
		   uint64_t wanted)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (key_of((const char *)array + middle * size) < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void word_list_add(char **list, const char *word)
{
	char *before = *list;

	if (text_list_find(before, ' ', word) >= 0)
		return;
	*list = before ? must_format("%s %s", before, word) : must_format("%s", word);
	free(before);
}
