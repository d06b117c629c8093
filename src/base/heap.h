/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_BASE_HEAP_H
#define SRC_BASE_HEAP_H

/*
 * Memory for what a post or a poll may need. A job can make those calls from a signal handler that
 * has interrupted malloc(), so this takes no lock and calls only mmap(). It also spares a thread
 * the arena of 64 MiB that its first malloc() reserves.
 */

#include <stddef.h>

/* Zeroed, and aligned to a cache line if it is at least that large. NULL if there is no memory. */
void *heap_alloc(size_t size);
/* Like realloc(): what is added is not zeroed. memory may be NULL, here and in the next. */
void *heap_resize(void *memory, size_t size);
void heap_free(void *memory);

#endif
