/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_SANDBOX_H
#define SRC_SYSTEM_SANDBOX_H

/*
 * FI_SCOPE_SANDBOX=1 is for a job whose seccomp filter kills it on any system call that libfabric
 * itself never makes. Our code in the job then makes only the calls that libfabric does.
 */

#include "src/base/base.h"

bool is_sandboxed(void);

/* These return 0 or a negative errno. */

/* Works like rename(), except that in a sandbox the replaced file is absent for a moment. */
int file_rename(const char *from, const char *to);
/* Reserves disk space between two offsets. It may move the file's position. */
int file_allocate(int fd, size_t from, size_t to);

#endif
