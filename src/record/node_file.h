/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_NODE_FILE_H
#define SRC_RECORD_NODE_FILE_H

/*
 * All the records of one node, in one file on a shared file system; see fiscope-record(5).
 * The header points at a list of records, and each of those at a list of its pages. Each update is
 * a new file, which takes the place of the old one, so readers need no lock.
 */

#include "src/base/base.h"
#include "src/base/map.h"

#define NODE_FILE_MAGIC "FISCNODE"
#define NODE_FILE_VERSION 1
#define NODE_FILE_SUFFIX ".fsn"
#define NODE_PAGE_SIZE 4096

struct node_header {
	char magic[8];
	uint64_t version;
	uint64_t updated; /* nanoseconds since 1970 */
	uint64_t period; /* the next update is due about this much later */
	uint64_t entries_offset;
	uint64_t entry_count;
	uint64_t length; /* of the file */
	uint64_t checksum; /* of the above */
};

struct node_entry {
	char name[128];
	uint64_t alive; /* nonzero if its process was */
	uint64_t size;
	uint64_t pages_offset;
	uint64_t read_at; /* nanoseconds since 1970 */
};

struct node_page {
	uint64_t offset;
	uint64_t hash;
};

static inline uint64_t node_header_checksum(const struct node_header *header)
{
	return hash_bytes(header, offsetof(struct node_header, checksum));
}

/* A word at a time, since every update reads every page. */
static inline uint64_t node_page_hash(const void *page)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < NODE_PAGE_SIZE / sizeof(hash); i++) {
		hash = (hash ^ ((const uint64_t *)page)[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return hash;
}

static inline uint64_t node_page_count(uint64_t size)
{
	return (size + NODE_PAGE_SIZE - 1) / NODE_PAGE_SIZE;
}

/* node_file.c. These return NULL, or why the file cannot be read. */

const char *node_file_each(const char *path, void (*visit)(const char *name, void *arg), void *arg);

struct node_record {
	void *bytes; /* for the caller to free */
	struct node_entry entry;
	struct node_header header;
};

const char *node_file_read(const char *path, const char *name, struct node_record *record);

#endif
