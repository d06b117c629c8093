/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_LOCAL_DIR_H
#define SRC_JOB_LOCAL_DIR_H

/* Finds this user's node-local directory: below FI_SCOPE_LOCAL_DIR, or failing that below /tmp. */

#include "src/base/base.h"

#define LOCAL_DIR_SIZE 320

/* Writes the path of a candidate directory, numbered from 0. Returns false past the last. */
bool local_dir_name(unsigned int candidate, char path[LOCAL_DIR_SIZE]);
/*
 * Creates the first usable candidate. If all fail, path and the returned -errno are those of the
 * first.
 */
int local_dir_make(char path[LOCAL_DIR_SIZE]);

#endif
