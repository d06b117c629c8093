/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_DESCRIPTOR_H
#define SRC_SYSTEM_DESCRIPTOR_H

/*
 * Manages our file descriptors inside the job's process. The job may have closed 0, 1 or 2 and
 * still write to them, and it may close ours at any time and reuse their numbers for its own files.
 */

#include <sys/types.h>

#include "src/base/base.h"

/*
 * fd_open() and fd_off_stdio() are for short-lived descriptors. They return -1 with errno set on
 * failure.
 */

/* Calls open() with O_CLOEXEC and mode 0600, but never returns 0, 1 or 2. */
int fd_open(const char *path, int flags);
/* Moves a new descriptor off 0, 1 and 2, or closes it if it cannot. Passes -1 through. */
int fd_off_stdio(int fd);

/* This reads a directory without malloc(). Set fd, which may be -1, and zero the rest. */
struct directory {
	int fd;
	long at;
	long len;
	_Alignas(uint64_t) char entries[1024];
};

/* Returns the next name, or else closes the directory and returns NULL. */
const char *directory_next(struct directory *directory);

/* Closes every descriptor but kept, which may be -1. It is for our own helper programs. */
void fd_close_all_but(int kept);

/*
 * We keep an owned_fd open while the job runs. A zeroed one is closed. The caller serialises access
 * to it.
 */
struct owned_fd {
	int number; /* The number is 0 if it is closed or lost. */
	dev_t device;
	ino_t inode;
	char *path; /* The path is NULL if the file cannot be reopened. */
	int flags;
};

/* These return the descriptor or a negative errno. */

/* Opens as fd_open() does. Give an absolute path, since the job may change directory. */
int owned_fd_open(struct owned_fd *owned, const char *path, int flags);
/* Takes over a socket or the like, whose number may change. Passes -1 through as -errno. */
int owned_fd_adopt(struct owned_fd *owned, int fd);
/* Works like owned_fd_adopt(), but keeps the number, for a descriptor that a library also uses. */
int owned_fd_adopt_in_place(struct owned_fd *owned, int fd);
/*
 * Call this before each use. If the job has closed the descriptor, it reopens the same file, at
 * offset 0 and without its locks. It fails with -EBADF if there is no path, and with -ESTALE if the
 * path now leads to another file.
 */
int owned_fd_get(struct owned_fd *owned);

/* Renames the file, and remembers its new path. Returns 0 or a negative errno. */
int owned_fd_rename(struct owned_fd *owned, const char *path);
/* Returns whether the number still refers to the file that we opened. */
bool owned_fd_is_intact(const struct owned_fd *owned);
/* Closes the descriptor if it is intact, and zeroes *owned. Returns 0 or a negative errno. */
int owned_fd_close(struct owned_fd *owned);

#endif
