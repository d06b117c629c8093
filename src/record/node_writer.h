/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_NODE_WRITER_H
#define SRC_RECORD_NODE_WRITER_H

/* Writes a node file under a temporary name, then renames it. A file has one writer at a time. */

#include <limits.h>

#include "src/record/node_file.h"
#include "src/system/descriptor.h"

struct node_writer {
	const char *path;
	char temporary[PATH_MAX];
	struct owned_fd fd;
	int error; /* This is the first error, as a negative errno. */
	uint64_t length; /* The length includes the bytes that are still buffered. */
	char *buffer;
	size_t buffered;
	struct node_entry *entries;
	size_t entry_count;
};

/* Any error is reported by node_writer_finish(). */
void node_writer_begin(struct node_writer *writer, const char *path);
/* Adds a node-local record, unless that record is truncated. */
void node_writer_add(struct node_writer *writer, const char *record_path);
/* Makes the file visible to readers. Returns 0 or a negative errno. */
int node_writer_finish(struct node_writer *writer, uint64_t period);

#endif
