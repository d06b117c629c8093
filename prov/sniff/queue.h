/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_QUEUE_H
#define PROV_SNIFF_QUEUE_H

/*
 * Each thread's frames wait for the writer in a list of chunks, which the writer reads without a
 * lock. All threads draw their chunks from one pool, so that the process's memory is bounded.
 */

#include "src/capture/frame.h"

#define PREFETCH_DISTANCE 512

struct chunk {
	struct chunk *next; /* Once next is set, used is final. */
	size_t used;
	uint8_t bytes[] __attribute__((aligned(CACHE_LINE)));
};

struct queue {
	struct queue *next;
	size_t chunk_size;
	struct { /* The application's thread writes these. */
		struct chunk *newest;
		size_t used; /* This many bytes of the newest chunk are used. */
		uint64_t queued;
		uint64_t dropped;
		/* This is the time of the transmit that the thread is posting, and 0 between calls. */
		uint64_t posted_at;
		/*
		 * This many bytes of that transmit's payload are already copied into the next
		 * frame.
		 */
		uint64_t staged;
	} __attribute__((aligned(CACHE_LINE)));
	struct { /* The writer thread writes these. */
		struct chunk *oldest;
		size_t cursor; /* This is an offset into the oldest chunk. */
		uint64_t taken;
		uint64_t due; /* taken will have this value at the end of the current pass. */
	} __attribute__((aligned(CACHE_LINE)));
};

/* Gives the queue an empty chunk to write in. Returns false if the pool has none. */
bool queue_extend(struct queue *queue);

/*
 * Returns the address of the next frame, which stays the same until queue_publish(), or NULL if
 * there is no space.
 */
static inline struct frame *queue_reserve(struct queue *queue, size_t captured)
{
	if (unlikely(queue->used + frame_size(captured) > queue->chunk_size) &&
	    !queue_extend(queue))
		return NULL;
	return (struct frame *)(void *)&queue->newest->bytes[queue->used];
}

/* On x86, __builtin_prefetch() gets the line only for reading, unless built with -mprfchw. */
static inline void prefetch_exclusive(const void *address)
{
#ifdef __x86_64__
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

static inline void queue_publish(struct queue *queue, const struct frame *frame)
{
	/*
	 * The writer's CPU read this chunk last. Without the prefetch our stores would miss the
	 * cache, and the provider's next atomic instruction would wait for them.
	 */
	prefetch_exclusive((const char *)frame + frame_size(frame->captured) + PREFETCH_DISTANCE);
	queue->used += frame_size(frame->captured);
	STORE(queue->newest->used, queue->used);
	STORE_RELEASE(queue->queued, queue->queued + 1);
}

void queues_configure(uint64_t pool_size, size_t snap_len);
/* Returns NULL, after a warning, if there is no memory. */
struct queue *queue_create(void);
/* Counts a frame of a thread that has no queue. */
void queues_drop(void);

struct queue_totals {
	uint64_t queued;
	uint64_t dropped;
};

struct queue_totals queues_totals(void);
/* Takes what the queues hold now, oldest first. Returns what share of the pool that was. */
double queues_drain(void (*take)(const struct frame *frame));
void queues_forked(void);

#endif
