/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_SYSTEM_H
#define SRC_SYSTEM_SYSTEM_H

#include <sys/types.h>
#include <time.h>

#include "src/base/base.h"

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

void sleep_ns(uint64_t ns);
/*
 * Sleeps for at most ns while *word has this value, and may return early. The timeout is relative,
 * since a job may replace clock_gettime() with a clock that the kernel does not share.
 */
void futex_wait(uint32_t *word, uint32_t value, uint64_t ns);
/* Wakes one thread, of any process, that waits on the word. */
void futex_wake(uint32_t *word);
/* Copies up to a page of this process's memory, as far as it is mapped. Returns the bytes copied. */
size_t copy_if_mapped(void *to, uintptr_t from, size_t size);

/* Returns the bytes that read_small_file() has read, which the kernel counts as I/O of the job. */
uint64_t small_file_bytes_read(void);

/* These return a negative errno on failure. */

/* Reads the start of a file as a string, without a final newline. Returns the length. */
ssize_t read_small_file(char *text, size_t size, const char *path_format, ...) PRINTF(3, 4);
/* Works like read_small_file() but uses little stack, which is all that a coroutine may have. */
ssize_t read_small_file_at(char *text, size_t size, const char *path);
/* Reads to the end, or fails with -EFBIG past the limit. *bytes ends in a NUL; free() it. */
int read_all(int fd, size_t limit, char **bytes, size_t *len);
int write_all(int fd, const void *bytes, size_t len);
/* Replaces a file atomically, so that readers never see part of it. It allocates nothing. */
int file_replace(const char *path, const void *bytes, size_t len);
/* Returns whether a file may grow to this size without SIGXFSZ. */
bool within_file_size_limit(uint64_t size);

/*
 * Creates a directory and its parents with mode 0700, or accepts an existing one. It refuses a
 * symbolic link (-ELOOP) and a directory of any other user but root (-EPERM).
 */
int private_dir_make(const char *path);
const char *private_dir_strerror(int error);

#endif
