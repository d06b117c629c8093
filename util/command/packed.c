/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/command/packed.h"

#include <stdlib.h>
#include <string.h>

#include "util/command/memory.h"

#define DIGIT_BITS 7
#define HAS_MORE (1U << DIGIT_BITS)
#define MAX_BYTES_OF_WORD 10

struct packed_list packed_from(const void *items, size_t count, size_t item_size)
{
	size_t words = count * item_size / sizeof(uint64_t), size = 0;
	unsigned char *bytes = must_exist(malloc(words * MAX_BYTES_OF_WORD + 1));
	struct packed_list list;

	for (size_t i = 0; i < words; i++) {
		uint64_t word;

		memcpy(&word, (const char *)items + i * sizeof(word), sizeof(word));
		for (; word >= HAS_MORE; word >>= DIGIT_BITS)
			bytes[size++] = (unsigned char)(word | HAS_MORE);
		bytes[size++] = (unsigned char)word;
	}
	list = (struct packed_list){ memcpy(must_calloc(size, 1), bytes, size), size };
	free(bytes);
	return list;
}

bool packed_next(const struct packed_list *list, size_t *offset, void *item, size_t item_size)
{
	size_t at = *offset;

	if (at == list->size)
		return false;
	for (size_t done = 0; done < item_size; done += sizeof(uint64_t)) {
		unsigned int byte = HAS_MORE;
		uint64_t word = 0;

		for (unsigned int shift = 0; byte & HAS_MORE; shift += DIGIT_BITS) {
			byte = list->bytes[at++];
			word |= (uint64_t)(byte % HAS_MORE) << shift;
		}
		memcpy((char *)item + done, &word, sizeof(word));
	}
	*offset = at;
	return true;
}
