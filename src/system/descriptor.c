/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/descriptor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/system/sandbox.h"

/*
 * A job that closes every descriptor reuses the lowest numbers first, so a high one is unlikely to
 * be reused between our check and our write. Past 63 the kernel has to grow the descriptor table,
 * which takes milliseconds in a process with threads.
 */
#define PREFERRED_NUMBER 52

/*
 * Inodes alone cannot tell our descriptors from the job's: they are reused, and all eventfds and
 * PMU counters share one. So we mark ours with F_SETSIG. The signal is never sent, and no program
 * chooses it, because the C library reserves it.
 */
#define MARK_SIGNAL 33

static int move(int fd, int lowest)
{
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, lowest);

	if (moved >= 0)
		close(fd);
	return moved;
}

int fd_off_stdio(int fd)
{
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	moved = move(fd, STDERR_FILENO + 1);
	if (moved < 0) {
		close(fd);
		errno = EMFILE;
	}
	return moved;
}

int fd_open(const char *path, int flags)
{
	return fd_off_stdio(open(path, flags | O_CLOEXEC, 0600));
}

const char *directory_next(struct directory *directory)
{
	const char *entry;

	if (directory->fd < 0)
		return NULL;
	if (directory->at == directory->len) {
		directory->at = 0;
		directory->len = syscall(SYS_getdents64, directory->fd, directory->entries,
					 sizeof(directory->entries));
	}
	if (directory->len <= 0) {
		close(directory->fd);
		return NULL;
	}
	entry = directory->entries + directory->at;
	directory->at += ((const struct dirent64 *)entry)->d_reclen;
	return entry + offsetof(struct dirent64, d_name);
}

static void close_between(unsigned int first, unsigned int last)
{
#ifdef SYS_close_range
	if (!syscall(SYS_close_range, first, last, 0))
		return;
#endif
	last = (unsigned int)min_u64(last, (uint64_t)sysconf(_SC_OPEN_MAX));
	for (unsigned int fd = first; fd <= last; fd++)
		close((int)fd);
}

void fd_close_all_but(int kept)
{
	if (kept > 0)
		close_between(0, (unsigned int)kept - 1);
	close_between((unsigned int)(kept + 1), UINT_MAX);
}

int owned_fd_adopt_in_place(struct owned_fd *owned, int fd)
{
	struct stat status;

	*owned = (struct owned_fd){ 0 };
	if (fd < 0)
		return -errno;
	if (fd <= STDERR_FILENO)
		return -EBADF;
	if (fstat(fd, &status) || fcntl(fd, F_SETSIG, MARK_SIGNAL))
		return -errno;
	*owned = (struct owned_fd){ .number = fd, .device = status.st_dev, .inode = status.st_ino };
	return fd;
}

int owned_fd_adopt(struct owned_fd *owned, int fd)
{
	int moved = fd >= 0 && fd < PREFERRED_NUMBER ? move(fd, PREFERRED_NUMBER) : -1;
	int ret;

	fd = moved >= 0 ? moved : fd_off_stdio(fd);
	ret = owned_fd_adopt_in_place(owned, fd);
	if (ret < 0 && fd >= 0)
		close(fd);
	return ret;
}

/* This avoids strdup(), since malloc() reserves a 64 MiB arena for each thread that calls it. */
static void remember_path(struct owned_fd *owned, const char *path)
{
	void *buffer = owned->path ? owned->path :
				     mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffer != MAP_FAILED) {
		snprintf(buffer, PATH_MAX, "%s", path);
		owned->path = buffer;
	}
}

int owned_fd_open(struct owned_fd *owned, const char *path, int flags)
{
	int fd = owned_fd_adopt(owned, open(path, flags | O_CLOEXEC, 0600));

	if (fd >= 0) {
		remember_path(owned, path);
		owned->flags = flags & ~(O_CREAT | O_EXCL | O_TRUNC);
	}
	return fd;
}

bool owned_fd_is_intact(const struct owned_fd *owned)
{
	struct stat status;

	return owned->number && fcntl(owned->number, F_GETSIG) == MARK_SIGNAL &&
	       !fstat(owned->number, &status) && status.st_dev == owned->device &&
	       status.st_ino == owned->inode;
}

int owned_fd_get(struct owned_fd *owned)
{
	struct owned_fd again;
	int fd;

	if (owned_fd_is_intact(owned))
		return owned->number;
	owned->number = 0;
	if (!owned->path)
		return -EBADF;
	fd = owned_fd_adopt(&again, open(owned->path, owned->flags | O_CLOEXEC | O_NONBLOCK));
	if (fd < 0)
		return fd;
	if (again.device != owned->device || again.inode != owned->inode) {
		close(fd);
		return -ESTALE;
	}
	owned->number = fd;
	return fd;
}

int owned_fd_rename(struct owned_fd *owned, const char *path)
{
	int error = owned->path ? file_rename(owned->path, path) : -ENOMEM;

	if (!error)
		remember_path(owned, path);
	return error;
}

int owned_fd_close(struct owned_fd *owned)
{
	int error = owned_fd_is_intact(owned) && close(owned->number) ? -errno : 0;
	char *path = owned->path;

	*owned = (struct owned_fd){ 0 };
	if (path)
		munmap(path, PATH_MAX);
	return error;
}
