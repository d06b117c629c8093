/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An item is stored as a mask of the 64-bit words that differ from the previous item's, and then
 * the XOR of each such word with the previous item's. Each of these numbers takes a byte for each 7
 * bits that it needs.
 */

#include "util/command/packed.h"

#include <stdlib.h>
#include <string.h>

#include "util/command/memory.h"

#define DIGIT_BITS 7
#define HAS_MORE (1U << DIGIT_BITS)
#define MAX_BYTES_OF_WORD 10

static unsigned char *put_number(unsigned char *byte, uint64_t number)
{
	for (; number >= HAS_MORE; number >>= DIGIT_BITS)
		*byte++ = (unsigned char)(number | HAS_MORE);
	*byte = (unsigned char)number;
	return byte + 1;
}

static uint64_t take_number(const struct packed_list *list, size_t *offset)
{
	unsigned int byte = HAS_MORE;
	uint64_t number = 0;

	for (unsigned int shift = 0; byte & HAS_MORE; shift += DIGIT_BITS) {
		byte = list->bytes[(*offset)++];
		number |= (uint64_t)(byte % HAS_MORE) << shift;
	}
	return number;
}

static uint64_t word_at(const void *items, size_t index)
{
	uint64_t word;

	memcpy(&word, (const char *)items + index * sizeof(word), sizeof(word));
	return word;
}

static uint64_t change_at(const void *items, size_t index, size_t words)
{
	return word_at(items, index) ^ (index < words ? 0 : word_at(items, index - words));
}

struct packed_list packed_from(const void *items, size_t count, size_t item_size)
{
	size_t words = item_size / sizeof(uint64_t);
	unsigned char *bytes = must_exist(malloc(count * (words + 1) * MAX_BYTES_OF_WORD + 1));
	unsigned char *end = bytes;
	struct packed_list list;

	for (size_t first = 0; first < count * words; first += words) {
		uint64_t mask = 0;

		for (size_t i = 0; i < words; i++)
			mask |= (uint64_t) !!change_at(items, first + i, words) << i;
		end = put_number(end, mask);
		for (; mask; mask &= mask - 1)
			end = put_number(
				end,
				change_at(items, first + (size_t)__builtin_ctzll(mask), words));
	}
	list.size = (size_t)(end - bytes);
	list.bytes = memcpy(must_calloc(list.size, 1), bytes, list.size);
	free(bytes);
	return list;
}

bool packed_next(const struct packed_list *list, size_t *offset, void *item)
{
	if (*offset == list->size)
		return false;
	for (uint64_t mask = take_number(list, offset); mask; mask &= mask - 1) {
		size_t index = (size_t)__builtin_ctzll(mask);
		uint64_t word = word_at(item, index) ^ take_number(list, offset);

		memcpy((char *)item + index * sizeof(word), &word, sizeof(word));
	}
	return true;
}
