/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/base/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/base.h"

/* AddressSanitizer finds overruns and leaks only in its own heap. */
#ifdef __SANITIZE_ADDRESS__
static bool uses_malloc = true;
#else
static bool uses_malloc;
#endif

void heap_use_malloc(void)
{
	uses_malloc = true;
}

#define MIN_ORDER 4
#define MAX_ORDER 10
#define MAX_SMALL_SIZE (1U << MAX_ORDER)

/* This header starts each page of equal small blocks, and each large block's mapping. */
struct header {
	size_t block_size;
} __attribute__((aligned(CACHE_LINE)));

struct free_block {
	struct free_block *next;
};

/* There is one free list for each power of two. */
static struct free_block *free_lists[MAX_ORDER + 1];

static unsigned int order_of(size_t size)
{
	unsigned int order = MIN_ORDER;

	while ((size_t)1 << order < size)
		order++;
	return order;
}

/* Maps a header and the space after it, and returns the first block. */
static void *map_blocks(size_t capacity, size_t block_size)
{
	struct header *header = mmap(NULL, sizeof(*header) + capacity, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (header == MAP_FAILED)
		return NULL;
	header->block_size = block_size;
	return header + 1;
}

static void push(struct free_block **list, struct free_block *block)
{
	block->next = LOAD(*list);
	while (!__atomic_compare_exchange_n(list, &block->next, block, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
}

static struct free_block *split_new_page(size_t size)
{
	size_t capacity = (size_t)getpagesize() - sizeof(struct header);
	char *blocks = map_blocks(capacity, size);

	for (size_t at = size; blocks && at + size <= capacity; at += size)
		((struct free_block *)(void *)(blocks + at - size))->next = (void *)(blocks + at);
	return (void *)blocks;
}

/* This takes the whole free list and puts the rest back, which avoids the ABA problem of a pop. */
void *heap_alloc(size_t size)
{
	struct free_block **list, *block, *displaced;

	if (uses_malloc)
		return posix_memalign((void **)&block, CACHE_LINE, size) ? NULL :
									   memset(block, 0, size);
	if (size > MAX_SMALL_SIZE)
		return size < SIZE_MAX / 2 ? map_blocks(size, size) : NULL;
	list = &free_lists[order_of(size)];
	block = __atomic_exchange_n(list, NULL, __ATOMIC_ACQUIRE);
	if (!block && !(block = split_new_page((size_t)1 << order_of(size))))
		return NULL;
	displaced = __atomic_exchange_n(list, block->next, __ATOMIC_ACQ_REL);
	for (struct free_block *next; displaced; displaced = next) {
		next = displaced->next;
		push(list, displaced);
	}
	return memset(block, 0, size);
}

static struct header *header_of(void *memory)
{
	return (void *)((uintptr_t)memory & -(uintptr_t)getpagesize());
}

void *heap_resize(void *memory, size_t size)
{
	size_t capacity;
	void *moved;

	if (uses_malloc)
		return realloc(memory, size);
	capacity = memory ? header_of(memory)->block_size : 0;
	if (memory && size <= capacity)
		return memory;
	moved = heap_alloc(size);
	if (moved && memory) {
		memcpy(moved, memory, capacity);
		heap_free(memory);
	}
	return moved;
}

void heap_free(void *memory)
{
	struct header *header = header_of(memory);

	if (uses_malloc)
		free(memory);
	else if (memory && header->block_size > MAX_SMALL_SIZE)
		munmap(header, sizeof(*header) + header->block_size);
	else if (memory)
		push(&free_lists[order_of(header->block_size)], memory);
}
