/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A window is one mmap() of a part of the record; see mapping.h. */
#include "prov/perf/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/record/reader.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define FIRST_SIZE (32ULL << 10)
#define LARGEST_GROWTH (1ULL << 20)
#define SMALLEST_WINDOW (1ULL << 20)
/* Each window is half as large as the record so far, so this suffices for any FI_PERF_LIMIT. */
#define MAX_WINDOWS 64

struct window {
	char *bytes;
	size_t offset; /* The window starts at this offset in the record. */
	size_t size;
};

/* Sizes are kept in private memory, since any writer of the file can change those in the record. */
static struct mapping {
	pthread_mutex_t fd_lock;
	struct owned_fd fd;
	bool in_file;
	struct record_header *header;
	size_t limit;
	size_t used;
	size_t allocated; /* This much disk space has been reserved. */
	const char *problem; /* This says why the record stopped growing. */
	size_t window_count;
	struct window windows[MAX_WINDOWS];
} mapping = { .fd_lock = PTHREAD_MUTEX_INITIALIZER };

/* If no memory can be mapped, this header is the whole record. */
static union {
	struct record_header header;
	char bytes[RECORD_HEADER_SIZE];
} bare;

static int get_fd(void)
{
	int fd;

	pthread_mutex_lock(&mapping.fd_lock);
	fd = owned_fd_get(&mapping.fd);
	pthread_mutex_unlock(&mapping.fd_lock);
	return fd;
}

/* Reserves disk space before it is touched, or a full disk would raise SIGBUS. Returns an errno. */
static int allocate(size_t size)
{
	int fd, error;

	if (mapping.in_file) {
		if (!within_file_size_limit(size))
			return EFBIG;
		fd = get_fd();
		error = fd < 0 ? fd : file_allocate(fd, mapping.allocated, size);
		if (error)
			return -error;
	}
	mapping.allocated = size;
	return 0;
}

/* Maps a window from the page that is being filled to at least end. Returns an errno. */
static int add_window(size_t end)
{
	size_t offset = mapping.used - mapping.used % (size_t)getpagesize();
	size_t size = max_u64(end - offset, max_u64(SMALLEST_WINDOW, offset / 2));
	int fd = mapping.in_file ? get_fd() : -1;
	void *bytes;

	if (mapping.in_file && fd < 0)
		return -fd;
	if (mapping.window_count == MAX_WINDOWS)
		return ENOMEM;
	size = min_u64(size, mapping.limit - offset);
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
		     mapping.in_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd,
		     mapping.in_file ? (off_t)offset : 0);
	if (bytes == MAP_FAILED)
		return errno;
	/* Read-ahead would make the reserved space resident. */
	madvise(bytes, size, MADV_RANDOM);
	mapping.windows[mapping.window_count++] = (struct window){ bytes, offset, size };
	return 0;
}

static struct record_header *begin(void *memory, const struct record_header *start)
{
	mapping.header = memory;
	*mapping.header = *start;
	mapping_commit(RECORD_HEADER_SIZE);
	return mapping.header;
}

static void reset(void)
{
	owned_fd_close(&mapping.fd);
	mapping = (struct mapping){ .fd_lock = PTHREAD_MUTEX_INITIALIZER };
}

struct record_header *mapping_create_file(const struct record_header *start, const char *path,
					  size_t limit)
{
	struct flock lock = { .l_type = F_WRLCK };
	char temporary[PATH_MAX + 8];
	int fd, error;

	snprintf(temporary, sizeof(temporary), "%s.new", path);
	fd = owned_fd_open(&mapping.fd, temporary, O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW);
	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	/* The first window's mapping holds this lock, even if the job closes the descriptor. */
	fcntl(fd, F_OFD_SETLK, &lock);
	mapping.in_file = true;
	mapping.limit = limit;
	error = allocate(FIRST_SIZE);
	if (!error)
		error = add_window(FIRST_SIZE);
	if (!error) {
		begin(mapping.windows[0].bytes, start);
		error = -owned_fd_rename(&mapping.fd, path);
		if (!error)
			return mapping.header;
		munmap(mapping.windows[0].bytes, mapping.windows[0].size);
	}
	unlink(temporary);
	reset();
	errno = error;
	return NULL;
}

struct record_header *mapping_create_private(const struct record_header *start, size_t limit)
{
	mapping.limit = limit;
	if (!add_window(FIRST_SIZE))
		return begin(mapping.windows[0].bytes, start);
	mapping.problem = strerror(ENOMEM);
	return begin(&bare, start);
}

static const char *grow(size_t needed)
{
	size_t size = min_u64(needed + min_u64(needed / 4, LARGEST_GROWTH), mapping.limit);
	int error;

	if (needed > size)
		return "it has reached FI_PERF_LIMIT";
	error = allocate(size);
	return error ? strerror(error) : NULL;
}

static bool last_window_reaches(size_t end)
{
	const struct window *last = mapping.windows + mapping.window_count;

	return mapping.window_count && end <= last[-1].offset + last[-1].size;
}

void *mapping_reserve(size_t size, size_t spare, const char **problem)
{
	size_t end = mapping.used + size + spare;
	const struct window *last;
	int error;

	if (!mapping.problem && end > mapping.allocated)
		mapping.problem = grow(end);
	if (!mapping.problem && !last_window_reaches(end) && (error = add_window(end)))
		mapping.problem = strerror(error);
	*problem = mapping.problem;
	if (end > mapping.allocated || !last_window_reaches(end))
		return NULL;
	last = &mapping.windows[mapping.window_count - 1];
	return last->bytes + (mapping.used - last->offset);
}

void mapping_commit(size_t size)
{
	STORE_RELEASE(mapping.used, mapping.used + size);
	STORE_RELEASE(mapping.header->used, mapping.used);
}

size_t mapping_used(void)
{
	return LOAD_ACQUIRE(mapping.used);
}

bool mapping_was_deleted(void)
{
	int fd = mapping.in_file ? get_fd() : -EBADF;
	struct stat status;

	return fd == -ENOENT || (fd >= 0 && !fstat(fd, &status) && !status.st_nlink);
}

/*
 * The child drops the windows and the descriptor, which hold the lock that shows the parent to be
 * alive. The windows are replaced and not unmapped, since a signal handler that forks may return to
 * code that uses them.
 */
void mapping_forked(void)
{
	for (size_t i = 0; mapping.in_file && i < mapping.window_count; i++) {
		const struct window *window = &mapping.windows[i];

		if (mmap(window->bytes, window->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
			 0) == MAP_FAILED)
			munmap(window->bytes, window->size);
	}
	reset();
}
