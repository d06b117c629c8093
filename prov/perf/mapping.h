/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_MAPPING_H
#define PROV_PERF_MAPPING_H

/*
 * Manages the memory of this process's record: a file, or anonymous memory if no file can be
 * created. It is mapped one piece (a window) at a time, so that address space grows with use and no
 * block ever moves. It is therefore not contiguous. Callers hold one lock around every change.
 */

#include "src/record/format.h"

/*
 * Creates the file under a temporary name, and renames it to path once it has its header and the
 * file lock that tells readers that the process is alive. On failure, returns NULL with errno set.
 */
struct record_header *mapping_create_file(const struct record_header *start, const char *path,
					  size_t limit);
/* This never fails, but the record may have no space beyond its header. */
struct record_header *mapping_create_private(const struct record_header *start, size_t limit);

/*
 * Returns space for size bytes, provided that spare more would fit after them. Otherwise it returns
 * NULL and sets *problem. mapping_commit() makes the bytes part of the record.
 */
void *mapping_reserve(size_t size, size_t spare, const char **problem);
void mapping_commit(size_t size);

/* This needs no lock. */
size_t mapping_used(void);

bool mapping_was_deleted(void);
/* Detaches the parent's record. Pointers into it stay valid, and lead to private memory. */
void mapping_forked(void);

#endif
