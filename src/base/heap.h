/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_BASE_HEAP_H
#define SRC_BASE_HEAP_H

/*
 * This allocator is for code that runs inside libfabric's data transfer and CQ calls. A job can
 * make those from a signal handler that has interrupted malloc(), so the allocator takes no lock
 * and calls only mmap(). It also spares a thread the 64 MiB arena that its first malloc() reserves.
 */

#include <stddef.h>

/* Returns zeroed memory, or NULL. A block of a cache line or more is aligned to one. */
void *heap_alloc(size_t size);
/* Like realloc(), this does not zero the added part. This and heap_free() accept NULL. */
void *heap_resize(void *memory, size_t size);
void heap_free(void *memory);
/*
 * Switches to malloc(), which is quicker, for a program that never allocates in a signal handler.
 * Call it before the first allocation.
 */
void heap_use_malloc(void);

#endif
