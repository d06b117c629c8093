/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_SANDBOX_H
#define SRC_SYSTEM_SANDBOX_H

/*
 * FI_SCOPE_SANDBOX=1 is for a job under a seccomp filter that kills on any system call that
 * libfabric itself never makes. Code in the job then keeps to libfabric's calls.
 */

#include "src/base/base.h"

bool is_sandboxed(void);

/* These return 0 or a negative errno. */

/* rename(), except that in a sandbox a file that it replaces is absent for a moment. */
int file_rename(const char *from, const char *to);
/* Gives the file its disk space from one size up to another. May move the file's offset. */
int file_allocate(int fd, size_t from, size_t to);

#endif
