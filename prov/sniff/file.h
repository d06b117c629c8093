/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_FILE_H
#define PROV_SNIFF_FILE_H

/*
 * This file writes the capture file, or its ring of files. Only the writer thread may call it,
 * unless a comment says otherwise.
 */

#include "src/capture/frame.h"

struct file_totals {
	uint64_t written;
	uint64_t refused; /* The size limit or the disk refused these frames. */
	/* These frames were in files of a ring that have since been removed. */
	uint64_t overwritten;
};

/* Call this before the writer starts. It returns nonzero, after a warning, if there can be no file. */
int file_configure(size_t snap_len, const char *filter);
void file_add(const struct frame *frame);
/*
 * Writes what was added, making the file if need be. The last flush also writes the totals of
 * frames and drops.
 */
void file_flush(bool last);

/* Any thread may call this. */
struct file_totals file_totals(void);
void file_forked(void);

#endif
