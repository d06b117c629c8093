/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "src/system/descriptor.h"
#include "src/system/mounts.h"
#include "src/system/sandbox.h"

#define ROOT_UID 0
/* An NFS server that squashes root or unknown users gives their files this owner. */
#define SQUASHED_UID 65534

void sleep_ns(uint64_t ns)
{
	struct timespec span = timespec_of(ns);

	while (nanosleep(&span, &span) && errno == EINTR)
		;
}

void futex_wait(uint32_t *word, uint32_t value, uint64_t ns)
{
	struct timespec timeout = timespec_of(ns);

	syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout);
}

void futex_wake(uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* The kernel promises a partial copy only between pieces, so the first ends with its page. */
size_t copy_if_mapped(void *to, uintptr_t from, size_t size)
{
	size_t first = min_u64(size, (size_t)getpagesize() - from % (size_t)getpagesize());
	struct iovec pieces[] = { { (void *)from, first },
				  { (void *)(from + first), size - first } };
	long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid),
			      &(struct iovec){ to, size }, 1UL, pieces, ARRAY_SIZE(pieces), 0UL);

	return copied > 0 ? (size_t)copied : 0;
}

static uint64_t small_file_bytes;

uint64_t small_file_bytes_read(void)
{
	return LOAD(small_file_bytes);
}

ssize_t read_small_file(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	return read_small_file_at(text, size, path);
}

ssize_t read_small_file_at(char *text, size_t size, const char *path)
{
	ssize_t len;
	int fd;

	text[0] = '\0';
	fd = fd_open(path, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	len = read(fd, text, size - 1);
	if (len < 0)
		len = -errno;
	else
		ATOMIC_ADD(small_file_bytes, (uint64_t)len);
	close(fd);
	if (len > 0 && text[len - 1] == '\n')
		len--;
	if (len >= 0)
		text[len] = '\0';
	return len;
}

static int read_into(int fd, size_t capacity, size_t limit, char **bytes, size_t *len)
{
	for (*len = 0;; capacity = min_u64(capacity * 2, limit + 1)) {
		char *grown = realloc(*bytes, capacity);

		if (!grown)
			return -ENOMEM;
		*bytes = grown;
		while (*len < capacity) {
			ssize_t got = read(fd, grown + *len, capacity - *len);

			if (!got) {
				grown[*len] = '\0';
				return 0;
			}
			if (got < 0 && errno != EINTR)
				return -errno;
			*len += got > 0 ? (size_t)got : 0;
		}
		if (*len > limit)
			return -EFBIG;
	}
}

int read_all(int fd, size_t limit, char **bytes, size_t *len)
{
	struct stat status;
	int error;

	*bytes = NULL;
	if (fstat(fd, &status))
		return -errno;
	if ((size_t)status.st_size > limit)
		return -EFBIG;
	error = read_into(fd, max_u64((size_t)status.st_size + 1, 4096), limit, bytes, len);
	if (error) {
		free(*bytes);
		*bytes = NULL;
	}
	return error;
}

int write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t written = write(fd, (const char *)bytes + done, len - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		if (written > 0)
			done += (size_t)written;
	}
	return 0;
}

bool within_file_size_limit(uint64_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

int file_replace(const char *path, const void *bytes, size_t len)
{
	char partial[PATH_MAX + 32];
	int fd, error;

	if (!within_file_size_limit(len))
		return -EFBIG;
	/* Writers on two hosts may share a process id. */
	snprintf(partial, sizeof(partial), "%s.%d.%x.new", path, getpid(),
		 (unsigned int)clock_ns(CLOCK_MONOTONIC));
	fd = fd_open(partial, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return -errno;
	error = write_all(fd, bytes, len);
	if (close(fd) && !error)
		error = -errno;
	if (!error)
		error = file_rename(partial, path);
	if (error)
		unlink(partial);
	return error;
}

static int make_with_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return mkdir(path, 0700) && errno != EEXIST ? -errno : 0;
}

int private_dir_make(const char *path)
{
	size_t len = strlen(path);
	char name[PATH_MAX];
	struct stat status;
	int error;

	if (!len || len >= sizeof(name))
		return len ? -ENAMETOOLONG : -ENOENT;
	/* A trailing slash would make lstat() follow a link. */
	while (len > 1 && path[len - 1] == '/')
		len--;
	memcpy(name, path, len);
	name[len] = '\0';
	/*
	 * Most ranks find that it exists, which spares the file server a mkdir() for each parent.
	 */
	error = lstat(name, &status) ? make_with_parents(name) : 0;
	if (lstat(name, &status))
		return error ? error : -errno;
	if (S_ISLNK(status.st_mode))
		return -ELOOP;
	if (!S_ISDIR(status.st_mode))
		return -ENOTDIR;
	if (status.st_uid == geteuid() || status.st_uid == ROOT_UID)
		return 0;
	return status.st_uid == SQUASHED_UID && dir_is_on_network(name) ? 0 : -EPERM;
}

const char *private_dir_strerror(int error)
{
	if (error == -ELOOP)
		return "it is a symbolic link";
	if (error == -EPERM)
		return "another user owns it, or its file system forbids it";
	return strerror(-error);
}
