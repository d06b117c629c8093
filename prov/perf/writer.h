/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_WRITER_H
#define PROV_PERF_WRITER_H

/* Writes this process's record. Blocks never move, but they are not contiguous in memory. */

#include "src/base/map.h"
#include "src/record/reader.h"

struct block_link {
	void *block;
	struct block_link *next;
};

struct writer {
	struct record_header *header; /* The header is NULL until first use. */
	struct map blocks;
	struct block_link *first[BLOCK_TYPE_COUNT];
};

extern struct writer writer __attribute__((visibility("hidden")));
/* This is the hook's index in each struct fiscope_slots. */
extern unsigned int perf_slot __attribute__((visibility("hidden")));

void writer_configure(uint32_t sample, const char *pmu);
/* This never returns NULL. */
struct record_header *writer_open(void);
/* Returns the job directory if the record is saved there, or else NULL. */
const char *writer_saved_in(void);
void writer_heartbeat(uint64_t now);
void writer_exit(void);
void writer_forked(void);

static inline struct record_header *writer_header(void)
{
	struct record_header *header = LOAD_ACQUIRE(writer.header);

	return likely(header) ? header : writer_open();
}

/* Returns a key that identifies a block in this process, from its type and any two numbers. */
static inline uint64_t block_key(enum block_type type, uint64_t first, uint64_t second)
{
	return hash_u64(hash_u64(first) + type) ^ second;
}

static inline void *writer_find(uint64_t key)
{
	return map_get(&writer.blocks, key);
}

/* Advances *cursor, which points at a link's next or at a list's head, and returns the block. */
static inline void *writer_next(void *cursor)
{
	struct block_link ***next = cursor;
	struct block_link *link = LOAD_ACQUIRE(**next);

	if (!link)
		return NULL;
	*next = &link->next;
	return link->block;
}

/*
 * Visits the blocks of one type, oldest first, with no lock. It reads no size or type from the
 * record, which any writer of the file may have damaged.
 */
#define WRITER_EACH(tag, name, type)                                         \
	for (struct tag *name##_cursor = (void *)&writer.first[type], *name; \
	     (name = writer_next(&name##_cursor));)

/* A new block consists of a fixed part, a tail of any length, and then some zero bytes. */
struct new_block {
	enum block_type type;
	const void *fixed;
	size_t fixed_size;
	const void *tail;
	size_t tail_size;
	size_t zeroes;
};

#define NEW_BLOCK(block_type, block, ...)                  \
	(&(struct new_block){ .type = (block_type),        \
			      .fixed = &(block),           \
			      .fixed_size = sizeof(block), \
			      __VA_ARGS__ })

/* These return the block in the record, or NULL if there is no space. */
void *writer_append(const struct new_block *contents);
/* Adds the block unless one already has the key. */
void *writer_intern(uint64_t key, const struct new_block *contents);
/* Adds the block, which replaces any older one under the key. */
void *writer_supersede(uint64_t key, const struct new_block *contents);

/* Returns whether the record has used less than this percentage of its limit. */
bool writer_is_under(unsigned int percent);

#endif
