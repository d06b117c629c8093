/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "src/record/reader.h"

#define ENTRY_TRIES 4
#define FORMAT1_ENTRY_SIZE 128

/* A record_transfer is written under a sequence lock, which ThreadSanitizer cannot follow. */
__attribute__((no_sanitize("thread"))) static void copy_words(void *to, const void *from,
							      size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)to)[i] = ((const volatile uint64_t *)from)[i];
#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
}

/* An entry that changes on every try is left out. That hides no hang, since it is not stuck. */
static void copy_entry(struct record_transfer *to, const struct record_transfer *from, size_t size)
{
	for (int i = 0; i < ENTRY_TRIES; i++) {
		uint64_t stamp = LOAD_ACQUIRE(from->stamp);

		copy_words(to, from, size);
		if (stamp && to->stamp == stamp && LOAD_ACQUIRE(from->stamp) == stamp)
			return;
	}
	memset(to, 0, size);
}

void record_snapshot_into(char *copy, const struct record_header *live, size_t used)
{
	size_t at = RECORD_HEADER_SIZE;
	size_t entry_size =
		live->version == 1 ? FORMAT1_ENTRY_SIZE : sizeof(struct record_transfer);

	copy_words(copy, live, used);
	((struct record_header *)(void *)copy)->used = used;
	while (at + RECORD_ALIGNMENT <= used) {
		const struct block *block = (const void *)(copy + at);

		if (!block->size || block->size % RECORD_ALIGNMENT || block->size > used - at)
			break;
		for (size_t entry = at + sizeof(struct record_transfers);
		     block->type == BLOCK_TRANSFERS && entry + entry_size <= at + block->size;
		     entry += entry_size)
			copy_entry((void *)(copy + entry),
				   (const void *)((const char *)live + entry), entry_size);
		at += block->size;
	}
}

struct record_header *record_snapshot(const struct record_header *live, size_t mapped)
{
	size_t used = max_u64(min_u64(LOAD_ACQUIRE(live->used), mapped), RECORD_HEADER_SIZE);
	void *copy = calloc(1, used);

	if (copy)
		record_snapshot_into(copy, live, used);
	return copy;
}
