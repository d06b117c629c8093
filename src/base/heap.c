/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/base/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/base.h"

#ifdef __SANITIZE_ADDRESS__

/* AddressSanitizer finds overruns and leaks only in its own heap. */
void *heap_alloc(size_t size)
{
	void *memory;

	return posix_memalign(&memory, CACHE_LINE, size) ? NULL : memset(memory, 0, size);
}

void *heap_resize(void *memory, size_t size)
{
	return realloc(memory, size);
}

void heap_free(void *memory)
{
	free(memory);
}

#else

#define LEAST_ORDER 4
#define GREATEST_ORDER 10
#define GREATEST_SIZE (1U << GREATEST_ORDER)

/* The start of a page of small blocks of one size, or of the mapping of one large block. */
struct header {
	size_t block_size;
} __attribute__((aligned(CACHE_LINE)));

struct free_block {
	struct free_block *next;
};

/* One for each power of two. */
static struct free_block *free_lists[GREATEST_ORDER + 1];

static unsigned int order_of(size_t size)
{
	unsigned int order = LEAST_ORDER;

	while ((size_t)1 << order < size)
		order++;
	return order;
}

/* Returns the first block. */
static void *map_blocks(size_t room, size_t block_size)
{
	struct header *header = mmap(NULL, sizeof(*header) + room, PROT_READ | PROT_WRITE,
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
	size_t room = (size_t)getpagesize() - sizeof(struct header);
	char *blocks = map_blocks(room, size);

	for (size_t at = size; blocks && at + size <= room; at += size)
		((struct free_block *)(void *)(blocks + at - size))->next = (void *)(blocks + at);
	return (void *)blocks;
}

/* Takes the whole list and puts the rest back, which unlike a plain pop is free of ABA. */
void *heap_alloc(size_t size)
{
	struct free_block **list, *block, *displaced;

	if (size > GREATEST_SIZE)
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
	size_t room = memory ? header_of(memory)->block_size : 0;
	void *moved;

	if (memory && size <= room)
		return memory;
	moved = heap_alloc(size);
	if (moved && memory) {
		memcpy(moved, memory, room);
		heap_free(memory);
	}
	return moved;
}

void heap_free(void *memory)
{
	struct header *header = header_of(memory);

	if (memory && header->block_size > GREATEST_SIZE)
		munmap(header, sizeof(*header) + header->block_size);
	else if (memory)
		push(&free_lists[order_of(header->block_size)], memory);
}

#endif
