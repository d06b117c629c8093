/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_DESCRIPTOR_H
#define SRC_SYSTEM_DESCRIPTOR_H

/*
 * File descriptors inside somebody else's process. The job may have closed 0, 1 or 2 and still
 * write to them, and it may close ours at any time and reuse their numbers for its own files.
 */

#include <sys/types.h>

#include "src/base/base.h"

/* For a descriptor that is closed again at once. Both return -1 with errno set on failure. */

/* Like open() with O_CLOEXEC and mode 0600, but never returns 0, 1 or 2. */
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

/* For a program that a job started: closes all but one, which may be -1. */
void fd_close_all_but(int kept);

/* A descriptor that we keep while the job runs. A zeroed one is closed. The caller locks. */
struct owned_fd {
	int number; /* 0 if closed or lost */
	dev_t device;
	ino_t inode;
	char *path; /* NULL if it cannot be opened again */
	int flags;
};

/* These return the descriptor or a negative errno. */

/* Opens as fd_open() does. Give an absolute path, since the job may change directory. */
int owned_fd_open(struct owned_fd *owned, const char *path, int flags);
/* Takes over a socket or the like, whose number may change. Passes -1 through as -errno. */
int owned_fd_adopt(struct owned_fd *owned, int fd);
/* The same, but the number stays, for a descriptor that a library knows by number. */
int owned_fd_adopt_in_place(struct owned_fd *owned, int fd);
/*
 * Call before each use. If the job has closed the descriptor, opens the same file again, at
 * offset 0 and without its locks. Fails with -EBADF if there is no path, and with -ESTALE if the
 * path now leads to another file.
 */
int owned_fd_get(struct owned_fd *owned);

/* Renames the file, and remembers its new path. Returns 0 or a negative errno. */
int owned_fd_rename(struct owned_fd *owned, const char *path);
/* Whether the number still means what we opened. */
bool owned_fd_is_intact(const struct owned_fd *owned);
/* Closes the descriptor if it is intact, and zeroes *owned. Returns 0 or a negative errno. */
int owned_fd_close(struct owned_fd *owned);

#endif
