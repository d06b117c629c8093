/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_MOUNTS_H
#define SRC_SYSTEM_MOUNTS_H

/* Finds out whether a path is on a file system that hosts share, without waiting for its server. */

#include <limits.h>

#include "src/base/base.h"

/*
 * Makes the path absolute, and follows the symbolic links in it that lie on local file systems,
 * except for its last part. The path need not exist. Returns whether it leads to a shared one.
 * absolute has room for PATH_MAX bytes, and may be path itself or NULL.
 */
bool path_locate(const char *path, char *absolute);
bool dir_is_on_network(const char *dir);

#endif
