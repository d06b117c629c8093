/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_NODE_WRITER_H
#define SRC_RECORD_NODE_WRITER_H

/* Writes a node file under another name, and then renames it. One at a time may write each. */

#include <limits.h>

#include "src/record/node_file.h"
#include "src/system/descriptor.h"

struct node_writer {
	const char *path;
	char temporary[PATH_MAX];
	struct owned_fd fd;
	int error; /* the first; negative */
	uint64_t length; /* of the file, with what is still buffered */
	char *buffer;
	size_t buffered;
	struct node_entry *entries;
	size_t entry_count;
};

/* Errors wait for node_writer_finish(). */
void node_writer_begin(struct node_writer *writer, const char *path);
/* Adds a node-local record. One that is not whole is left out. */
void node_writer_add(struct node_writer *writer, const char *record_path);
/* Shows the file to readers. Returns 0 or a negative errno. */
int node_writer_finish(struct node_writer *writer, uint64_t period);

#endif
