/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COMMAND_PACKED_H
#define UTIL_COMMAND_PACKED_H

/*
 * A packed list holds structs whose words are mostly small, in a fraction of their size. Each word
 * takes a byte for each 7 bits that it needs. The list is read in order, and a zeroed one is empty.
 */

#include "src/base/base.h"

struct packed_list {
	unsigned char *bytes; /* for the owner to free */
	size_t size;
};

/* The size of an item must be a multiple of 8. */
struct packed_list packed_from(const void *items, size_t count, size_t item_size);
/* Unpacks the item at *offset, which starts at 0. Returns false after the last. */
bool packed_next(const struct packed_list *list, size_t *offset, void *item, size_t item_size);

/* The name is a pointer to a copy of each item in turn. */
#define PACKED_EACH(tag, name, list)                                                        \
	for (size_t name##_offset = 0; name##_offset != SIZE_MAX; name##_offset = SIZE_MAX) \
		for (struct tag name[1]; packed_next(list, &name##_offset, name, sizeof(name));)

#endif
