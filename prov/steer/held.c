/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/held.h"

#include <pthread.h>
#include <stdlib.h>

#include "src/base/heap.h"
#include "src/job/settings.h"

/* Each chunk is twice the size of the last, so held_is_ours() has few address ranges to test. */
#define CHUNK_SIZE(index) ((size_t)64 << (index))
#define MAX_CHUNKS 20

static struct {
	pthread_mutex_t lock;
	struct held *chunks[MAX_CHUNKS];
	size_t chunk_count;
	size_t in_use;
	size_t owned; /* This many of the structs in use belong to an endpoint. */
	size_t max_owned;
	struct held *free;
	uint64_t pushes;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER };

void held_lock(void)
{
	pthread_mutex_lock(&pool.lock);
}

void held_unlock(void)
{
	pthread_mutex_unlock(&pool.lock);
}

void held_forked(void)
{
	pthread_mutex_init(&pool.lock, NULL);
}

/* Returns MAX_CHUNKS if no chunk holds the address. */
static size_t chunk_of(const void *address)
{
	for (size_t i = LOAD_ACQUIRE(pool.chunk_count); i--;)
		if ((uintptr_t)address - (uintptr_t)pool.chunks[i] <
		    CHUNK_SIZE(i) * sizeof(struct held))
			return i;
	return MAX_CHUNKS;
}

bool held_is_ours(const void *context)
{
	return chunk_of(context) != MAX_CHUNKS;
}

bool held_is_idle(void)
{
	return !LOAD(pool.in_use);
}

static bool grow(void)
{
	size_t index = pool.chunk_count;
	struct held *chunk =
		index < MAX_CHUNKS ? heap_alloc(CHUNK_SIZE(index) * sizeof(*chunk)) : NULL;

	if (!chunk)
		return false;
	for (size_t i = CHUNK_SIZE(index); i--; pool.free = &chunk[i])
		chunk[i].left = pool.free;
	pool.chunks[index] = chunk;
	STORE_RELEASE(pool.chunk_count, index + 1);
	return true;
}

struct held *held_take(struct held_heap *heap, struct endpoint *endpoint)
{
	struct held *held;

	if (!pool.max_owned)
		pool.max_owned = setting_value(SETTING_STEER_HELD);
	if ((endpoint && pool.owned == pool.max_owned) || (!pool.free && !grow()))
		return NULL;
	held = pool.free;
	pool.free = held->left;
	*held = (struct held){
		.state = HELD_TAKEN, .heap = heap, .endpoint = endpoint, .source = FI_ADDR_NOTAVAIL
	};
	pool.owned += !!endpoint;
	OWNER_ADD(pool.in_use, 1);
	return held;
}

void held_set_posted(struct held *held, bool posted)
{
	uint32_t change = posted ? 1 : -1U;

	held->state = posted ? HELD_POSTED : HELD_TAKEN;
	STORE_RELEASE(held->heap->awaited, held->heap->awaited + change);
	if (held->early && held->endpoint)
		OWNER_ADD(held->endpoint->early_sends, change);
}

void held_disown(struct held *held)
{
	pool.owned -= !!held->endpoint;
	held->endpoint = NULL;
	held->counter = NULL;
	held->delay = 0;
}

void held_free(struct held *held)
{
	if (!held)
		return;
	if (held->state == HELD_POSTED)
		held_set_posted(held, false);
	held_disown(held);
	heap_free(held->payload);
	heap_free(held->entry.err_data);
	held->state = HELD_FREE;
	held->left = pool.free;
	pool.free = held;
	OWNER_ADD(pool.in_use, -1);
}

struct held *held_next(const struct held *held)
{
	size_t chunk = held ? chunk_of(held) : 0;
	size_t i = held ? (size_t)(held - pool.chunks[chunk]) + 1 : 0;

	for (; pool.in_use && chunk < pool.chunk_count; chunk++, i = 0)
		for (; i < CHUNK_SIZE(chunk); i++)
			if (pool.chunks[chunk][i].state != HELD_FREE)
				return &pool.chunks[chunk][i];
	return NULL;
}

static bool precedes(const struct held *a, const struct held *b)
{
	return a->due != b->due ? a->due < b->due : a->order < b->order;
}

/* Merges two skew heaps. */
static struct held *merge(struct held *a, struct held *b)
{
	struct held *root, **link = &root;

	while (a && b) {
		struct held *first = precedes(a, b) ? a : b;

		b = first == a ? b : a;
		a = first->right;
		first->right = first->left;
		*link = first;
		link = &first->left;
	}
	*link = a ? a : b;
	return root;
}

static void set_first(struct held_heap *heap, struct held *first)
{
	heap->first = first;
	__atomic_store_n(&heap->next_due, first ? first->due : NEVER, __ATOMIC_SEQ_CST);
}

void held_push(struct held *held, uint64_t due)
{
	held->state = HELD_WAITING;
	held->due = due;
	held->order = pool.pushes++;
	held->left = held->right = NULL;
	set_first(held->heap, merge(held->heap->first, held));
}

struct held *held_first_due(const struct held_heap *heap, uint64_t now)
{
	return heap->next_due <= now ? heap->first : NULL;
}

struct held *held_pop(struct held_heap *heap)
{
	struct held *first = heap->first;

	set_first(heap, merge(first->left, first->right));
	return first;
}
