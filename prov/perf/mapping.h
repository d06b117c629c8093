/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_MAPPING_H
#define PROV_PERF_MAPPING_H

/*
 * The memory of this process's record: a file, or plain memory where no file can be had. It is
 * mapped a window at a time, so that address space follows use and nothing ever moves. It is
 * therefore not contiguous. Calls that change it need one lock around them.
 */

#include "src/record/format.h"

/* Readers see the file only once it is whole and locked. Returns NULL with errno set. */
struct record_header *mapping_create_file(const struct record_header *start, const char *path,
					  size_t limit);
/* Never fails, but there may be no room beyond the header. */
struct record_header *mapping_create_private(const struct record_header *start, size_t limit);

/*
 * Where the next size bytes go, if spare more would fit after them. Otherwise returns NULL and
 * sets *problem. They become part of the record with mapping_commit().
 */
void *mapping_reserve(size_t size, size_t spare, const char **problem);
void mapping_commit(size_t size);

/* Needs no lock. */
size_t mapping_used(void);

bool mapping_was_deleted(void);
/* Lets go of the parent's record. Pointers into it stay valid, and lead to private memory. */
void mapping_forked(void);

#endif
