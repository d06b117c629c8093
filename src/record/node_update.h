/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_NODE_UPDATE_H
#define SRC_RECORD_NODE_UPDATE_H

/*
 * One update of a node file. It runs on a thread inside the job, where malloc() would reserve a
 * 64 MiB arena, so all its memory is mapped.
 */

#include <limits.h>

#include "src/record/node_file.h"
#include "src/system/descriptor.h"

/* Bytes that grow at the end, and may move when they do. */
struct mapped_buffer {
	char *bytes;
	size_t len;
	size_t capacity;
};

struct node_update {
	const char *path;
	const char *index_path;
	char temporary[PATH_MAX]; /* "" unless the file is being written anew */
	struct owned_fd fd;
	int error; /* the first; negative */
	uint64_t length; /* of the file, with what is still in output */
	struct mapped_buffer output;
	struct mapped_buffer entries;
	struct mapped_buffer pages;
	struct mapped_buffer previous; /* the index that the last update left */
	size_t next_previous; /* records mostly come in the same order */
};

/*
 * index_path is a node-local file that remembers what the node file holds. With anew, or when most
 * of the file is outdated, a new file replaces it. Errors wait for node_update_finish().
 */
void node_update_begin(struct node_update *update, const char *path, const char *index_path,
		       bool anew);
/* Adds a node-local record. One that is not whole is left out. */
void node_update_add(struct node_update *update, const char *record_path);
/* Shows the update to readers if may_commit still says so. Returns 0 or a negative errno. */
int node_update_finish(struct node_update *update, uint64_t period, bool (*may_commit)(void *arg),
		       void *arg);

#endif
