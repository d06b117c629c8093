/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/sniff/queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <fiscope/hook.h>

#include "src/base/heap.h"

#define LARGEST_CHUNK (64 << 10)
#define MIN_CHUNKS 4

static size_t chunk_size, pool_chunks;

/*
 * Each queue gets one chunk beyond the pool's limit, since an idle thread keeps its newest chunk.
 */
static struct pool {
	pthread_mutex_t lock;
	struct chunk *free;
	size_t available; /* This many chunks are free, or yet to be mapped. */
	struct queue *queues;
	uint64_t dropped_without_queue;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

void queues_configure(uint64_t pool_size, size_t snap_len)
{
	chunk_size = max_u64(min_u64(pool_size / MIN_CHUNKS, LARGEST_CHUNK), frame_size(snap_len));
	pool_chunks = max_u64(pool_size / chunk_size, 2) - 1;
	pool.available = pool_chunks;
}

static struct chunk *map_chunk(void)
{
	void *chunk = mmap(NULL, sizeof(struct chunk) + chunk_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	return chunk == MAP_FAILED ? NULL : chunk;
}

/* Takes the chunk that was freed last, which is the likeliest to be in the cache. */
static struct chunk *take_chunk(void)
{
	struct chunk *chunk;
	size_t available;

	if (!LOAD(pool.available))
		return NULL;
	pthread_mutex_lock(&pool.lock);
	available = pool.available;
	STORE(pool.available, available - !!available);
	chunk = pool.free;
	if (chunk)
		pool.free = chunk->next;
	pthread_mutex_unlock(&pool.lock);
	if (!chunk)
		return available ? map_chunk() : NULL;
	*chunk = (struct chunk){ 0 };
	return chunk;
}

static void return_chunk(struct chunk *chunk)
{
	pthread_mutex_lock(&pool.lock);
	chunk->next = pool.free;
	pool.free = chunk;
	STORE(pool.available, pool.available + 1);
	pthread_mutex_unlock(&pool.lock);
}

bool queue_extend(struct queue *queue)
{
	struct chunk *chunk = take_chunk();

	if (!chunk)
		return false;
	STORE_RELEASE(queue->newest->next, chunk);
	queue->newest = chunk;
	queue->used = 0;
	return true;
}

struct queue *queue_create(void)
{
	/* After one failure, trying again would cost a system call for each frame. */
	struct queue *queue = LOAD(pool.dropped_without_queue) ? NULL : heap_alloc(sizeof(*queue));
	struct chunk *chunk = queue ? map_chunk() : NULL;

	if (!chunk) {
		heap_free(queue);
		fiscope_warn("sniff-no-memory",
			     "sniff has no memory for a thread's frames, and drops them");
		return NULL;
	}
	*queue = (struct queue){ .chunk_size = chunk_size, .newest = chunk, .oldest = chunk };
	queue->next = LOAD(pool.queues);
	while (!__atomic_compare_exchange_n(&pool.queues, &queue->next, queue, true,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	return queue;
}

void queues_drop(void)
{
	ATOMIC_ADD(pool.dropped_without_queue, 1);
}

struct queue_totals queues_totals(void)
{
	struct queue_totals totals = { .dropped = LOAD(pool.dropped_without_queue) };

	for (const struct queue *queue = LOAD_ACQUIRE(pool.queues); queue; queue = queue->next) {
		totals.queued += LOAD(queue->queued);
		totals.dropped += LOAD(queue->dropped);
	}
	return totals;
}

/* Returns NULL once queues_drain() has taken every frame that was queued when it began. */
static const struct frame *first_frame(struct queue *queue)
{
	if (queue->taken == queue->due)
		return NULL;
	while (queue->cursor == LOAD(queue->oldest->used)) {
		struct chunk *finished = queue->oldest;

		queue->oldest = LOAD_ACQUIRE(finished->next);
		queue->cursor = 0;
		return_chunk(finished);
	}
	return (const struct frame *)(const void *)&queue->oldest->bytes[queue->cursor];
}

/* Returns the queue with the oldest frame, and the time up to which no other queue has one. */
static struct queue *oldest_queue(struct queue *first, uint64_t *until)
{
	uint64_t earliest = UINT64_MAX;
	struct queue *oldest = NULL;

	*until = UINT64_MAX;
	for (struct queue *queue = first; queue; queue = queue->next) {
		const struct frame *frame = first_frame(queue);

		if (!frame)
			continue;
		*until = min_u64(*until, max_u64(frame->time, earliest));
		if (frame->time < earliest) {
			earliest = frame->time;
			oldest = queue;
		}
	}
	return oldest;
}

double queues_drain(void (*take)(const struct frame *frame))
{
	struct queue *first = LOAD_ACQUIRE(pool.queues), *queue;
	const struct frame *frame;
	uint64_t bytes = 0, until;

	for (queue = first; queue; queue = queue->next)
		queue->due = LOAD_ACQUIRE(queue->queued);
	while ((queue = oldest_queue(first, &until))) {
		while ((frame = first_frame(queue)) && frame->time <= until) {
			take(frame);
			bytes += frame_size(frame->captured);
			queue->cursor += frame_size(frame->captured);
			queue->taken++;
		}
	}
	return (double)bytes / (double)((pool_chunks + 1) * chunk_size);
}

/* The parent's queues stay mapped, since a signal handler that forks may return to write in one. */
void queues_forked(void)
{
	static struct queue *inherited;
	struct queue **end = &inherited;

	while (*end)
		end = &(*end)->next;
	*end = pool.queues;
	pool = (struct pool){ .lock = PTHREAD_MUTEX_INITIALIZER, .available = pool_chunks };
}
