/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_RING_H
#define PROV_SNIFF_RING_H

/*
 * One thread's frames, which the writer takes without a lock. A frame never wraps: one that starts
 * near the end runs on into spare room.
 */

#include "prov/sniff/frame.h"

struct ring {
	struct ring *next;
	uint64_t size; /* a power of two */
	struct {
		uint64_t head;
		uint64_t room_until; /* from the tail as last seen */
		uint64_t queued;
		uint64_t dropped;
		/* Of the transmit that the thread is posting; 0 between calls. */
		uint64_t posted_at;
		uint64_t staged; /* bytes of its payload that lie at the head */
	} __attribute__((aligned(CACHE_LINE)));
	struct {
		uint64_t tail;
		uint64_t cursor;
		uint64_t cursor_end;
	} __attribute__((aligned(CACHE_LINE)));
	uint8_t bytes[] __attribute__((aligned(CACHE_LINE)));
};

static inline struct frame *ring_frame_at(struct ring *ring, uint64_t position)
{
	return (struct frame *)(void *)&ring->bytes[position & (ring->size - 1)];
}

/* The place of the next frame, or NULL if there is no room. It stays the same until published. */
static inline struct frame *ring_reserve(struct ring *ring, size_t captured)
{
	uint64_t end = ring->head + frame_size(captured);

	if (unlikely(end > ring->room_until)) {
		ring->room_until = LOAD_ACQUIRE(ring->tail) + ring->size;
		if (end > ring->room_until)
			return NULL;
	}
	return ring_frame_at(ring, ring->head);
}

static inline void ring_publish(struct ring *ring, const struct frame *frame)
{
	OWNER_ADD(ring->queued, 1);
	STORE_RELEASE(ring->head, ring->head + frame_size(frame->captured));
}

void rings_configure(uint64_t size, size_t snap_len);
/* NULL, after a warning, without memory. */
struct ring *ring_create(void);
/* Counts a frame of a thread that has no ring. */
void rings_drop(void);

struct ring_totals {
	uint64_t queued;
	uint64_t dropped;
};

struct ring_totals rings_totals(void);
/* Takes what the rings hold now, oldest first. Returns the largest share of a ring that was. */
double rings_drain(void (*take)(const struct frame *frame));
void rings_forked(void);

#endif
