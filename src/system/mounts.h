/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_MOUNTS_H
#define SRC_SYSTEM_MOUNTS_H

/* Finds out whether a path is on a file system that hosts share, without waiting for its server. */

#include <limits.h>

#include "src/base/base.h"

/*
 * Makes the path absolute, and follows its symbolic links on local file systems, except in its last
 * component. The path need not exist. Returns whether it leads to a shared file system. absolute
 * holds PATH_MAX bytes, and may be path itself or NULL.
 */
bool path_locate(const char *path, char *absolute);
bool dir_is_on_network(const char *dir);

#endif
