/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "src/record/reader.h"

#define FLIGHT_TRIES 4

/* Flights are written under a sequence lock, which ThreadSanitizer cannot follow. */
__attribute__((no_sanitize("thread"))) static void copy_words(void *to, const void *from,
							      size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)to)[i] = ((const volatile uint64_t *)from)[i];
#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
}

/* An entry that keeps changing is not a stuck one, so leaving it out hides nothing. */
static void copy_flight(struct fiscope_flight *to, const struct fiscope_flight *from)
{
	for (int i = 0; i < FLIGHT_TRIES; i++) {
		uint64_t stamp = LOAD_ACQUIRE(from->stamp);

		copy_words(to, from, offsetof(struct fiscope_flight, reserved));
		if (stamp && to->stamp == stamp && LOAD_ACQUIRE(from->stamp) == stamp)
			return;
	}
	*to = (struct fiscope_flight){ 0 };
}

struct record_header *record_snapshot(const struct record_header *live, size_t mapped)
{
	size_t used = max_u64(min_u64(LOAD_ACQUIRE(live->used), mapped), RECORD_HEADER_SIZE);
	char *copy = calloc(1, used);
	size_t at = RECORD_HEADER_SIZE;

	if (!copy)
		return NULL;
	copy_words(copy, live, used);
	((struct record_header *)(void *)copy)->used = used;
	while (at + RECORD_ALIGNMENT <= used) {
		const struct record_flights *from = (const void *)((const char *)live + at);
		struct record_flights *to = (void *)(copy + at);

		if (!to->block.size || to->block.size % RECORD_ALIGNMENT ||
		    to->block.size > used - at)
			break;
		for (size_t i = 0; to->block.type == BLOCK_FLIGHTS && i < record_flight_count(to);
		     i++)
			copy_flight(&to->flights[i], &from->flights[i]);
		at += to->block.size;
	}
	return (void *)copy;
}
