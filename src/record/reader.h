/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_READER_H
#define SRC_RECORD_READER_H

#include "src/record/format.h"

enum process_state {
	PROCESS_RUNNING,
	PROCESS_EXITED,
	PROCESS_KILLED,
	/* The process was alive when its record was last copied from its node, long ago. */
	PROCESS_UNKNOWN,
};

/*
 * This is a private copy that has been checked: blocks are whole, indexes are in range, and text is
 * terminated and printable. The blocks of each type lie together, in the order in which they were
 * written.
 */
struct record {
	struct record_header *header;
	enum process_state state;
	/*
	 * This is on the writer's clock. It is when a running process was read, or else its last
	 * sign of life.
	 */
	uint64_t now;
};

enum record_extent {
	RECORD_WHOLE,
	RECORD_NAMES, /* The blocks after the header's names_end may be left out. */
};

/* These return NULL, or why the record cannot be read. They never block or slow its writer. */
const char *record_load(struct record *record, const char *path);
const char *record_load_extent(struct record *record, const char *path, enum record_extent extent);
/* This first step of loading checks the bytes. It takes ownership of them, on failure too. */
const char *record_adopt(struct record *record, void *bytes, size_t len);
void record_free(struct record *record);

/* Copies a record that is being written, with no torn entry. Returns NULL if there is no memory. */
struct record_header *record_snapshot(const struct record_header *live, size_t mapped);
/*
 * Works like record_snapshot(), into zeroed memory. used must be a value that live->used has had.
 */
void record_snapshot_into(char *copy, const struct record_header *live, size_t used);
/* Returns whether the process that writes this file is alive. */
bool record_has_writer(int fd);

/*
 * Calls visit with the path of each record, in name order. Returns their number or -errno.
 * A record in a node file has the path FILE/NAME, which only record_load() can open.
 */
int record_dir_each(const char *dir, void (*visit)(const char *path, void *arg), void *arg);

/* In a private copy, this follows the header. It says where the blocks of each type are. */
struct record_index {
	uint64_t start[BLOCK_TYPE_COUNT + 1];
};

/* Returns the block of a type that follows another, or the first if that is NULL. */
static inline const void *record_next(const struct record_header *header, const void *after,
				      enum block_type type)
{
	const struct record_index *index = (const void *)(header + 1);
	const char *next = after ? (const char *)after + ((const struct block *)after)->size :
				   (const char *)header + index->start[type];

	return next < (const char *)header + index->start[type + 1] ? next : NULL;
}

#define RECORD_EACH(tag, name, header, type)                                 \
	for (const struct tag *name = record_next(header, NULL, type); name; \
	     name = record_next(header, name, type))

static inline size_t record_transfer_count(const struct record_transfers *table)
{
	return (table->block.size - sizeof(*table)) / sizeof(table->entries[0]);
}

/* Sets the header's program, given the first word of the command line. */
void record_name_program(struct record_header *header, const char *path);
const char *record_rule_text(const struct record_rule *rule);
const char *process_state_name(enum process_state state);

#endif
