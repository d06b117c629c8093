/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded, this makes allocations fail for the code in the libraries under FAILING_PREFIX: those
 * numbered FAILING_FIRST to FAILING_LAST, from 1. At exit it prints how many were asked for.
 */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char *prefix;
static unsigned long first, last;
static atomic_ulong requests;

__attribute__((constructor)) static void read_variables(void)
{
	const char *first_text = getenv("FAILING_FIRST"), *last_text = getenv("FAILING_LAST");

	first = first_text ? strtoul(first_text, NULL, 0) : 0;
	last = last_text ? strtoul(last_text, NULL, 0) : 0;
	prefix = getenv("FAILING_PREFIX");
}

__attribute__((destructor)) static void print_requests(void)
{
	printf("allocations %lu\n", atomic_load(&requests));
}

static bool refuses(void *caller)
{
	struct dl_find_object object;
	unsigned long number;

	if (!prefix || _dl_find_object(caller, &object) ||
	    strncmp(object.dlfo_link_map->l_name, prefix, strlen(prefix)) != 0)
		return false;
	number = ++requests;
	if (number < first || number > last)
		return false;
	errno = ENOMEM;
	return true;
}

#define INTERPOSE(type, name, failure, parameters, ...)                                      \
	__attribute__((visibility("default"))) type name parameters                          \
	{                                                                                    \
		static __typeof__(name) *real;                                               \
                                                                                             \
		if (!real)                                                                   \
			*(void **)&real = dlsym(RTLD_NEXT, #name);                           \
		return refuses(__builtin_return_address(0)) ? (failure) : real(__VA_ARGS__); \
	}

INTERPOSE(void *, malloc, NULL, (size_t size), size)
INTERPOSE(void *, calloc, NULL, (size_t count, size_t size), count, size)
INTERPOSE(void *, realloc, NULL, (void *old, size_t size), old, size)
INTERPOSE(void *, reallocarray, NULL, (void *old, size_t count, size_t size), old, count, size)
INTERPOSE(void *, aligned_alloc, NULL, (size_t alignment, size_t size), alignment, size)
INTERPOSE(char *, strdup, NULL, (const char *text), text)
INTERPOSE(char *, strndup, NULL, (const char *text, size_t len), text, len)
INTERPOSE(void *, mmap, MAP_FAILED,
	  (void *at, size_t len, int access, int flags, int fd, off_t from), at, len, access, flags,
	  fd, from)
INTERPOSE(int, posix_fallocate, ENOSPC, (int fd, off_t from, off_t len), fd, from, len)
INTERPOSE(int, pthread_create, EAGAIN,
	  (pthread_t * thread, const pthread_attr_t *attr, void *(*run)(void *), void *arg), thread,
	  attr, run, arg)
