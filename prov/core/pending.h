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
 */

#include "prov/core/biased_lock.h"
#include "prov/core/rings.h"

/* In a slot, in place of a context. The first fits in an instruction, and is no user address. */
#define SLOT_FREE 0xffffffff9e3779b1ULL
#define SLOT_CHAINED 0xf15c09ef15c09e01ULL

/* Where a transfer is counted, and whose it is. The fast path copies the two at once. */
struct pending_owner {
	struct record_totals *totals;
	union {
		struct fiscope_obj *ep;
		struct pending_node *chain; /* in a slot that is SLOT_CHAINED */
	};
};

struct pending {
	uint64_t context;
	struct record_transfer *saved;
	struct pending_owner owner;
};

/* Why a transfer's completion takes the full path. */
enum pending_mark {
	MARK_POSTED_IN_FULL = 1 << 0, /* label and buf are set */
	MARK_MULTI_RECV = 1 << 1,
	MARK_PROBE = 1 << 2,
	MARK_DUPLICATE = 1 << 3, /* others have the same context and direction */
	MARK_UNSURE = 1 << 4, /* an earlier completion may have been this transfer's */
};

/* A transfer in a chain. */
struct pending_node {
	struct pending is;
	struct pending_node *next; /* in its chain, or among the spares */
	unsigned int marks;
	uint32_t weight; /* 0 if it is not timed */
	uint32_t label;
	const void *buf;
	/* Duplicates form a circle, and only the oldest is in the chain. */
	struct pending_node *newer;
	struct pending_node *older;
	struct fiscope_flight *flight; /* see rings_flight() */
};

struct pending_hash {
	struct pending *slots;
	uint64_t mask; /* of an offset into them, in bytes */
};

/* What decides whether a hash is to grow. */
struct hash_review {
	uint64_t since; /* a stamp */
	size_t collisions;
	size_t due; /* at this many; 0 while the hash has no slots */
};

struct pending_table {
	struct pending_hash hashes[2]; /* [receives] */
	struct rings rings;
	struct biased_lock lock;
	struct pending latest_silent; /* which is in no hash, since no completion will end it */
	struct pending_node *spares;
	size_t node_count;
	struct hash_review reviews[2];
	struct record_totals unstored; /* counts go here when no hook stores them */
	struct fiscope_slots account;
	bool inherited; /* through a fork; it is emptied when next locked */
	struct node_chunk *chunks;
	struct pending_table *next;
	struct pending_table *next_vacant;
} __attribute__((aligned(CACHE_LINE)));

/* What the tables need of a call; small enough for the fast path to keep in registers. */
struct post {
	size_t len;
	fi_addr_t addr;
	uint64_t flags;
	uint64_t tag;
	uint64_t ignore;
	uint64_t context;
};

/* Stands in where the fast path is closed; nobody ever owns it. */
extern struct pending_table no_table __attribute__((visibility("hidden")));

/* These need no table's lock. Tables are reused, never freed, because their rings are lent. */
struct pending_table *pending_table_open(void);
void pending_table_close(struct pending_table *table);
void pending_tables_forked(void);
/* Visits the peer of each transfer of every table, finished ones too. */
void pending_each_peer(void (*visit)(uint32_t peer_id));

void pending_table_disinherit(struct pending_table *table);

/* For a thread on the full path. */
ALWAYS_INLINE bool pending_lock(struct pending_table *table, struct thread *thread)
{
	if (unlikely(!biased_lock(&table->lock, thread)))
		return false;
	if (unlikely(table->inherited))
		pending_table_disinherit(table);
	return true;
}

ALWAYS_INLINE void pending_unlock(struct pending_table *table, struct thread *thread)
{
	biased_unlock(&table->lock, thread);
}

/* Only in a damaged record do pending transfers outnumber the places, and so the nodes. */
ALWAYS_INLINE bool pending_can_chain(const struct pending_table *table, bool receives)
{
	return table->reviews[receives].collisions < table->reviews[receives].due &&
	       table->spares && table->spares->next;
}

/* Whether another transfer fits, at rings_next(), without the table growing. */
ALWAYS_INLINE bool pending_has_room(struct pending_table *table, bool receives)
{
	return pending_can_chain(table, receives) && rings_have_place(&table->rings);
}

/* The same, after growing it if that is needed and allowed. */
bool pending_make_room(struct pending_table *table, bool receives);

/* One multiplication by a constant that fits in the instruction; the low bits mix too little. */
ALWAYS_INLINE uint64_t quick_hash(uint64_t key)
{
	return key * 0x3c6ef373 >> 22;
}

ALWAYS_INLINE struct pending *pending_slot(const struct pending_hash *hash, uint64_t context)
{
	return (void *)((char *)hash->slots + (quick_hash(context) & hash->mask));
}

/* These enter a transfer in a table that has room: anywhere, and in its slot's chain. */
const struct pending *pending_add(struct pending_table *table, bool receives,
				  const struct pending *transfer);
struct pending_node *pending_chain(struct pending_table *table, bool receives,
				   const struct pending *transfer);

/* The oldest pending transfer with this context, which is then in a chain; or NULL. */
struct pending_node *pending_oldest(struct pending_table *table, bool receives, uint64_t context);
/* The same for the one that has this id. */
struct pending_node *pending_with_id(struct pending_table *table, bool receives, uint64_t context,
				     uint64_t id);
/* The next transfer of ep from *cursor, which starts at 0. Retire it before asking again. */
struct pending_node *pending_next_of(struct pending_table *table, bool receives,
				     const struct fiscope_obj *ep, size_t *cursor);

/* Whether pending_oldest() would find one. */
ALWAYS_INLINE bool pending_holds(struct pending_table *table, bool receives, uint64_t context)
{
	uint64_t in_slot = pending_slot(&table->hashes[receives], context)->context;

	return in_slot == context ||
	       (in_slot == SLOT_CHAINED && pending_oldest(table, receives, context));
}

/* Takes a transfer out, and saves how it ended. TRANSFER_UNUSED means as rings_take_back(). */
void pending_retire(struct pending_table *table, struct pending_node *node, bool receives,
		    enum transfer_state state);
/* The second half of that, for a transfer that is in no hash. flight may be NULL. */
void pending_save_end(struct pending_table *table, struct record_transfer *saved,
		      struct fiscope_flight *flight, enum transfer_state state);

#endif
