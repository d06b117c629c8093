/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_FILE_H
#define PROV_SNIFF_FILE_H

/* The process's capture file, or its ring of files. For the writer's thread, unless it says. */

#include "src/capture/frame.h"

struct file_totals {
	uint64_t written;
	uint64_t refused; /* by the size limit or the disk */
	uint64_t overwritten; /* written to files of a ring that have since been removed */
};

/* Before the writer starts. Returns nonzero, after a warning, if there can be no file. */
int file_configure(size_t snap_len, const char *filter);
void file_add(const struct frame *frame);
/* Writes what was added, making the file if need be. The last flush also states the totals. */
void file_flush(bool last);

/* For any thread. */
struct file_totals file_totals(void);
void file_forked(void);

#endif
