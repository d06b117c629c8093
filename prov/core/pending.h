/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PENDING_H
#define PROV_CORE_PENDING_H

/*
 * A pending table holds the transfers of one completion queue, shared receive context or queueless
 * endpoint, hashed by direction and context. The context is only ever a key.
 *
 * A slot of the hash is free, or holds one transfer whose completion needs only counting, or leads
 * to a chain. So the usual post fills a slot, and its completion finds it with one compare.
 *
 * Everything here needs the table's lock, unless it says otherwise.
 *
 * A table also saves each transfer in its rings (rings.h), which lie in the record, the file that
 * the command reads. full_path.h explains the fast and the full path.
 */

#include "prov/core/biased_lock.h"
#include "prov/core/rings.h"

/*
 * A free or chained slot has one of these values as its context. Neither is an address that a
 * process can have.
 */
#define SLOT_FREE 0xffffffff9e3779b1ULL
#define SLOT_CHAINED 0xf15c09ef15c09e01ULL

/* This is a slot of the hash, or one pending transfer. Two slots fit in a cache line. */
struct pending {
	uint64_t context;
	struct record_transfer *saved;
	struct record_totals *totals;
	union {
		struct fiscope_obj *ep;
		struct pending_node *chain; /* This is valid in a slot that is SLOT_CHAINED. */
	};
};

/* A mark makes a transfer's completion take the full path. */
enum pending_mark {
	MARK_POSTED_IN_FULL = 1 << 0, /* The node's label and buf are set. */
	MARK_MULTI_RECV = 1 << 1,
	MARK_PROBE = 1 << 2,
	MARK_DUPLICATE = 1 << 3, /* Others have the same context and direction. */
	MARK_UNSURE = 1 << 4, /* An earlier completion may have been this transfer's. */
};

/* A node holds a transfer that is in a chain. */
struct pending_node {
	struct pending is;
	struct pending_node *next; /* This links the chain, or the list of spares. */
	unsigned int marks;
	uint32_t weight; /* The weight is 0 if the transfer is not timed. */
	uint32_t label;
	const void *buf;
	/* Duplicates form a circular list, and only the oldest is in the chain. */
	struct pending_node *newer;
	struct pending_node *older;
};

struct pending_hash {
	struct pending *slots;
	uint64_t mask; /* The mask applies to an offset in bytes. */
};

struct pending_table {
	/* The fast path touches only the first two cache lines. */
	struct biased_lock lock;
	struct pending_hash hashes[2]; /* Transmits come first, and then receives. */
	struct rings rings;
	struct pending_node *spares;
	size_t node_count;
	/* This many contexts share their slot with an earlier one, in each hash. */
	ssize_t collisions[2];
	/* Counts go here when no hook provides memory for them (store.h). */
	struct record_totals unstored;
	struct fiscope_slots account;
	bool inherited; /* The table came through a fork, and is emptied when it is next locked. */
	struct node_chunk *chunks;
	struct pending_table *next;
	struct pending_table *next_vacant;
} __attribute__((aligned(CACHE_LINE)));

/* No thread ever owns this table, so a call that is pointed to it takes the full path. */
extern struct pending_table no_table __attribute__((visibility("hidden")));

/*
 * These need no table's lock. Tables are reused, never freed, because their rings are part of the
 * record.
 */
struct pending_table *pending_table_open(void);
void pending_table_close(struct pending_table *table);
void pending_tables_forked(void);
/* Visits the peer of each transfer of every table, finished ones too. */
void pending_each_peer(void (*visit)(uint32_t peer_id));

void pending_table_forget_parent(struct pending_table *table);

/* The thread must be on the full path. */
ALWAYS_INLINE bool pending_lock(struct pending_table *table, struct thread *thread)
{
	if (unlikely(!biased_lock(&table->lock, thread)))
		return false;
	if (unlikely(table->inherited))
		pending_table_forget_parent(table);
	return true;
}

ALWAYS_INLINE void pending_unlock(struct pending_table *table, struct thread *thread)
{
	biased_unlock(&table->lock, thread);
}

/* Returns a hash for a slot's offset, without the poorly mixed low bits of the product. */
ALWAYS_INLINE uint64_t quick_hash(uint64_t key)
{
	return key * 0x3c6ef373 >> 22;
}

/* These bits of a context number its cache line within a region of 16 KiB. */
#define LINE_IN_REGION 0x3fc0ULL

/*
 * Contexts usually come from an array or a pool. Neighbours there get neighbouring slots, so they
 * never collide, and a table too large for the cache is walked in an order that the CPU can foresee.
 */
ALWAYS_INLINE struct pending *pending_slot(const struct pending_table *table, bool receives,
					   uint64_t context)
{
	const struct pending_hash *hash = &table->hashes[receives];
	uint64_t offset = quick_hash(context & ~LINE_IN_REGION) +
			  context / (CACHE_LINE / sizeof(struct pending));

	return (void *)((char *)hash->slots + (offset & hash->mask));
}

ALWAYS_INLINE bool pending_may_hold(const struct pending_table *table, bool receives,
				    uint64_t context)
{
	uint64_t found = pending_slot(table, receives, context)->context;

	return found == context || found == SLOT_CHAINED;
}

/* Returns whether another transfer fits at rings_next(), after growing the table if that is allowed. */
bool pending_make_room(struct pending_table *table, bool receives);

/* Enters a transfer in its slot's chain. Only a damaged record can make it return NULL. */
struct pending_node *pending_chain(struct pending_table *table, bool receives,
				   struct pending transfer);

/* Works as pending_chain() does, and grows the hash if that has too many collisions. */
void pending_collide(struct pending_table *table, bool receives, struct pending transfer);

/* Enters a transfer in the slot itself if that is free. */
ALWAYS_INLINE void pending_enter(struct pending_table *table, bool receives, struct pending *slot,
				 struct pending transfer)
{
	if (unlikely(slot->context != SLOT_FREE)) {
		pending_collide(table, receives, transfer);
		return;
	}
	slot->saved = transfer.saved;
	slot->totals = transfer.totals;
	slot->ep = transfer.ep;
	/* The table must be consistent wherever a signal handler jumps out. */
	SIGNAL_FENCE();
	slot->context = transfer.context;
}

/* Returns the oldest pending transfer with this context, which it moves to a chain, or NULL. */
struct pending_node *pending_oldest(struct pending_table *table, bool receives, uint64_t context);
/* Works as pending_oldest() does, but returns the transfer that has this id. */
struct pending_node *pending_with_id(struct pending_table *table, bool receives, uint64_t context,
				     uint64_t id);
/* Returns the next transfer of ep from *cursor, which starts at 0. Retire it before asking again. */
struct pending_node *pending_next_of(struct pending_table *table, bool receives,
				     const struct fiscope_obj *ep, size_t *cursor);

/* Takes a transfer out, and saves how it ended as rings_end() does. */
void pending_retire(struct pending_table *table, struct pending_node *node, bool receives,
		    enum transfer_state state);

#endif
