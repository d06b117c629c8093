/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_KINDS_H
#define PROV_CORE_KINDS_H

/*
 * Transfers of one kind have the same endpoint, operation, address, range of lengths and flags, and
 * so the same peer. The full path works each kind out once; a post then finds it by
 * arithmetic on its own arguments, whatever the post before it was.
 *
 * Each direction of an endpoint has its own hash of them, under the lock of its pending table.
 *
 * pending.h explains pending tables, and full_path.h the two paths.
 */

#include <sys/queue.h>

#include "prov/core/pending.h"
#include "prov/core/tables.h"
#include "src/base/histogram.h"

/*
 * These are the arguments of a transfer that the core tracks, few enough for the fast path to keep
 * in registers.
 */
struct post {
	size_t len;
	fi_addr_t addr;
	uint64_t flags;
	uint64_t tag;
	uint64_t ignore;
	uint64_t context;
};

/*
 * Neighbouring size classes (histogram.h) share a kind, so that varied lengths take fewer cache
 * lines.
 */
#define CLASSES_PER_KIND 4

struct kind {
	uint64_t key; /* The key is 0 in an empty slot. */
	table_slot provider; /* This is the provider's function for the operation. */
	struct transfer_description is;
	struct record_totals *totals[CLASSES_PER_KIND]; /* Each is NULL until its class is used. */
} __attribute__((aligned(CACHE_LINE)));

#define REMOVALS_KEPT 64

/* This holds the latest addresses that were removed from an address vector. */
struct removals {
	uint64_t addr_mask; /* The mask leaves out the receive context. */
	uint64_t count;
	fi_addr_t addrs[REMOVALS_KEPT]; /* This is a ring buffer. */
};

struct kinds {
	/* This is the pending table, or no_table while kinds_catch_up() is due. */
	struct pending_table *fast_table;
	struct fiscope_obj *owner; /* The owner is the endpoint, and never an alias of it. */
	struct kind *slots; /* The slots are probed linearly. */
	uint64_t mask; /* The mask applies to an offset in bytes. */
	size_t size;
	size_t count;
	size_t peerless;
	/*
	 * A variant is the part of a key that does not depend on the address. Trying each variant
	 * in use finds all the kinds of a removed address.
	 */
	uint64_t *variants;
	size_t variant_count;
	const struct removals *removals; /* This is NULL without an address vector. */
	uint64_t removals_seen;
	bool outdated;
	LIST_ENTRY(kinds) in_av;
};

/* With this flag of libfabric 1.20, a receive's source is the handle of an authorization key. */
#define AUTH_KEY (1ULL << 57)
/* A call's kind depends on these flags. */
#define KIND_FLAGS                                                                              \
	(FI_MULTICAST | FI_MULTI_RECV | FI_REMOTE_CQ_DATA | FI_MORE | FI_PEEK | FI_COMPLETION | \
	 FI_DISCARD | AUTH_KEY)

/* A key is the fi_addr_t times this constant, plus the kind's variant. */
#define KEY_PER_ADDRESS 0x4f1bbcddULL
/* A variant has the range of lengths in its low bits. The shifts keep its other parts apart. */
enum { VARIANT_CODE_SHIFT = 8, VARIANT_FLAGS_SHIFT = 2, VARIANT_CAUSE_SHIFT = 48 };

ALWAYS_INLINE uint64_t kind_key(enum fiscope_op_code code, enum fiscope_op_code cause,
				const struct post *post)
{
	uint64_t variant = size_class_of(post->len) / CLASSES_PER_KIND +
			   ((uint64_t)code << VARIANT_CODE_SHIFT) +
			   ((post->flags & KIND_FLAGS) << VARIANT_FLAGS_SHIFT) +
			   ((uint64_t)cause << VARIANT_CAUSE_SHIFT);

	return post->addr * KEY_PER_ADDRESS + variant;
}

_Static_assert(SIZE_CLASS_COUNT <= 0x7f &&
		       !(KIND_FLAGS << VARIANT_FLAGS_SHIFT &
			 (0x7f | 0xffULL << VARIANT_CODE_SHIFT | 0xffULL << VARIANT_CAUSE_SHIFT)),
	       "the parts of a variant do not overlap");

ALWAYS_INLINE struct record_totals **kind_totals(struct kind *kind, size_t len)
{
	return &kind->totals[size_class_of(len) % CLASSES_PER_KIND];
}

ALWAYS_INLINE struct kind *kinds_home(const struct kinds *kinds, uint64_t key)
{
	return (void *)((char *)kinds->slots + (quick_hash(key) & kinds->mask));
}

ALWAYS_INLINE struct kind *kinds_after(const struct kinds *kinds, struct kind *slot)
{
	return ++slot == kinds->slots + kinds->size ? kinds->slots : slot;
}

/* Returns NULL if the key is unknown. */
ALWAYS_INLINE struct kind *kinds_find(const struct kinds *kinds, uint64_t key)
{
	struct kind *kind = kinds_home(kinds, key);

	for (; unlikely(kind->key != key); kind = kinds_after(kinds, kind))
		if (!kind->key)
			return NULL;
	return kind;
}

/* Caches a kind. If memory is short, the next such post just works its kind out again. */
void kinds_add(struct kinds *kinds, const struct kind *kind, fi_addr_t addr);
/* Drops the kinds that are out of date, and sets fast_table so that the fast path is used again. */
void kinds_catch_up(struct kinds *kinds, struct pending_table *table);

/* These need no lock. */
void kinds_init(struct kinds *kinds, struct fiscope_obj *owner);
void kinds_free(struct kinds *kinds);
/* Call this after adding to kinds->removals. */
void kinds_close_fast_path(struct kinds *kinds);
void kinds_outdate(struct kinds *kinds);

#endif
