/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_BASE_BASE_H
#define SRC_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* Use these for words that another thread or process reads while they change. */
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE_RELEASE(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELEASE)
/* This fence orders the stores of a sequence lock, which ThreadSanitizer cannot follow. */
#ifdef __SANITIZE_THREAD__
#define RELEASE_FENCE() __atomic_signal_fence(__ATOMIC_RELEASE)
#else
#define RELEASE_FENCE() __atomic_thread_fence(__ATOMIC_RELEASE)
#endif
#define ATOMIC_ADD(word, value) __atomic_add_fetch(&(word), (value), __ATOMIC_RELAXED)

/* This add is not atomic, so the word must have one writer at a time. */
#define OWNER_ADD(word, value) STORE(word, LOAD(word) + (value))
/* Keeps the order of accesses as a signal handler on this thread would see them. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define CACHE_LINE 64

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* Returns 0 if to is before from, since two CPUs' clocks can differ by a few nanoseconds. */
static inline uint64_t elapsed(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static inline void atomic_raise(uint64_t *word, uint64_t value)
{
	uint64_t seen = LOAD(*word);

	while (value > seen && !__atomic_compare_exchange_n(word, &seen, value, true,
							    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

/* Returns a * b / divisor, with no overflow in the product and no floating point. */
static inline uint64_t mul_div(uint64_t a, uint64_t b, uint64_t divisor)
{
	return (uint64_t)((__uint128_t)a * b / divisor);
}

#endif
