/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_NODE_FILE_H
#define SRC_RECORD_NODE_FILE_H

/*
 * A node file holds all the records of one node on a shared file system; see fiscope-record(5). Its
 * header points at a list of records, and each record at a list of its pages. Each update writes a
 * new file and renames it over the old one, so readers need no lock.
 */

#include <string.h>

#include "src/base/base.h"
#include "src/base/map.h"

#define NODE_FILE_MAGIC "FISCNODE"
#define NODE_FILE_VERSION 1
#define NODE_FILE_SUFFIX ".fsn"
#define NODE_PAGE_SIZE 4096

struct node_header {
	char magic[8];
	uint64_t version;
	uint64_t updated; /* The time is in nanoseconds since 1970. */
	uint64_t period; /* The next update is due about this much later. */
	uint64_t entries_offset;
	uint64_t entry_count;
	uint64_t length; /* This is the size of the whole file. */
	uint64_t checksum; /* The checksum covers the members above. */
};

struct node_entry {
	char name[128];
	uint64_t alive; /* This is nonzero if the process was alive at the update. */
	uint64_t size;
	uint64_t pages_offset;
	uint64_t read_at; /* The time is in nanoseconds since 1970. */
};

/* The entries are written in this order, so that a reader can find one by a binary search. */
static inline int node_entry_compare(const void *left, const void *right)
{
	return strverscmp(((const struct node_entry *)left)->name,
			  ((const struct node_entry *)right)->name);
}

struct node_page {
	uint64_t offset;
	uint64_t hash;
};

static inline uint64_t node_header_checksum(const struct node_header *header)
{
	return hash_bytes(header, offsetof(struct node_header, checksum));
}

/* This hashes a word at a time for speed, since every update reads every page. */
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

/* node_file_each() and node_file_read() return NULL, or the reason why the file cannot be read. */

const char *node_file_each(const char *path, void (*visit)(const char *name, void *arg), void *arg);

struct node_record {
	void *bytes; /* The caller frees the bytes. */
	size_t len; /* This many of the entry's bytes have been read. */
	struct node_entry entry;
	struct node_header header;
};

/* Returns how many of a record's bytes are wanted, which is at most its size. */
typedef size_t node_limit(const void *first_page, size_t size);

/* Reads the whole record if the limit is NULL. */
const char *node_file_read(const char *path, const char *name, struct node_record *record,
			   node_limit *limit);

#endif
