/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COMMAND_PACKED_H
#define UTIL_COMMAND_PACKED_H

/*
 * A packed list holds structs in a fraction of their size, if their words are small or like those of
 * the struct before. The list is read in order, and a zeroed one is empty.
 */

#include "src/base/base.h"

struct packed_list {
	unsigned char *bytes; /* The owner frees the bytes. */
	size_t size;
};

/* The size of an item must be a multiple of 8, and at most 512. */
struct packed_list packed_from(const void *items, size_t count, size_t item_size);
/* Overwrites *item with the next item, or returns false. *offset and *item must start zeroed. */
bool packed_next(const struct packed_list *list, size_t *offset, void *item);

/* The name points to a copy of each item in turn, which the loop must not change. */
#define PACKED_EACH(tag, name, list)                                                        \
	for (size_t name##_offset = 0; name##_offset != SIZE_MAX; name##_offset = SIZE_MAX) \
		for (struct tag name[1] = { 0 }; packed_next(list, &name##_offset, name);)

#endif
