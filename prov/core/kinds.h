/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_KINDS_H
#define PROV_CORE_KINDS_H

/*
 * Transfers of one kind have the same endpoint, operation, address, size class and flags, and so
 * the same peer and totals. The full path works each kind out once; a post then finds it by
 * arithmetic on its own arguments, whatever the post before it was.
 *
 * Each direction of an endpoint has its own hash of them, under the lock of its pending table.
 */

#include <sys/queue.h>

#include "prov/core/pending.h"
#include "prov/core/tables.h"

struct kind {
	uint64_t key; /* with KEY_UNUSUAL */
	table_slot provider; /* its function for the operation */
	struct pending_owner owner;
	/* As at the end of a record_transfer. */
	uint32_t peer_id;
	uint16_t code;
	uint16_t flags; /* enum transfer_flag */
	fi_addr_t addr;
} __attribute__((aligned(CACHE_LINE)));

#define REMOVALS_KEPT 64

/* The latest addresses that were removed from an address vector. */
struct removals {
	uint64_t addr_mask; /* leaves out the receive context */
	uint64_t count;
	fi_addr_t addrs[REMOVALS_KEPT]; /* a ring */
};

struct kinds {
	/* The pending table, or no_table while kinds_catch_up() is due. */
	struct pending_table *fast_table;
	struct kind *slots; /* probed linearly */
	uint64_t mask; /* of an offset into them, in bytes */
	size_t count;
	size_t peerless;
	/* Each key less its address's part, to find all the kinds of an address that is removed. */
	uint64_t *variants;
	size_t variant_count;
	const struct removals *removals; /* NULL without an address vector */
	uint64_t removals_seen;
	bool outdated;
	LIST_ENTRY(kinds) in_av;
};

/* A key is the address times this, plus twice a variant. It is even. */
#define KEY_PER_ADDRESS 0x4f1bbcde
#define NO_KEY (1 << 30)
/* Added to the key of a silent or multi-receive kind, which then fails the usual post's compare. */
#define KEY_UNUSUAL 1

/* What a variant adds to its size class. */
enum {
	VARIANT_PER_CODE = 66, /* with 64, fi_send and fi_tsend of one size would collide */
	VARIANT_COMPLETION = 1 << 12, /* the call's own flags have FI_COMPLETION */
	VARIANT_UNUSUAL_SHIFT = 13, /* unusual flags, and the like */
};

_Static_assert(VARIANT_COMPLETION / VARIANT_PER_CODE >= FISCOPE_OP_TRANSFER_END, "every code fits");

/* One number for each size class: the highest bit of 2 * len - 1. A length of 0 takes the last. */
ALWAYS_INLINE uint64_t size_class_bit(uint64_t len)
{
	uint64_t odd = 2 * len - 1;

#if FOLDED_ACCESS
	__asm__("bsr %0, %0" : "+r"(odd) : : "cc");
	return odd;
#else
	return 63 - (uint64_t)__builtin_clzll(odd);
#endif
}

ALWAYS_INLINE uint64_t kind_key(enum fiscope_op_code code, unsigned int traits,
				const struct post *post)
{
	uint64_t variant = (uint64_t)code * VARIANT_PER_CODE, key;

	if (traits & FISCOPE_FLAGS && post->flags & FI_COMPLETION)
		variant += VARIANT_COMPLETION;
	key = post->addr * KEY_PER_ADDRESS;
	KEEP_APART(key);
	key += 2 * size_class_bit(post->len) + 2 * variant;
	KEEP_APART(key);
	return key;
}

ALWAYS_INLINE struct kind *kinds_at(const struct kinds *kinds, uint64_t offset)
{
	return (struct kind *)(void *)((char *)kinds->slots + (offset & kinds->mask));
}

/* The slot that holds the key, or else the empty one where it would go. */
ALWAYS_INLINE struct kind *kinds_place(const struct kinds *kinds, uint64_t key)
{
	for (uint64_t offset = quick_hash(key);; offset += sizeof(struct kind)) {
		struct kind *kind = kinds_at(kinds, offset);

		if ((kind->key & ~(uint64_t)KEY_UNUSUAL) == key || kind->key == NO_KEY)
			return kind;
	}
}

/* For the fast path. unusual is KEY_UNUSUAL if the kind is to have that, and else 0. */
ALWAYS_INLINE bool kinds_find_exactly(const struct kinds *kinds, uint64_t key, uint64_t unusual,
				      const struct kind **found)
{
	const struct kind *kind = kinds_at(kinds, quick_hash(key));

	while (unlikely(kind->key != key + unusual)) {
		FORGET_LOADS();
		if (kind->key == NO_KEY)
			return false;
		kind = kinds_at(kinds, (size_t)((const char *)(kind + 1) - (char *)kinds->slots));
	}
	*found = kind;
	return true;
}

ALWAYS_INLINE const struct kind *kinds_find(const struct kinds *kinds, uint64_t key)
{
	const struct kind *kind = kinds_place(kinds, key);

	return kind->key == NO_KEY ? NULL : kind;
}

/* A failure only means that the next such post works its kind out again. */
void kinds_add(struct kinds *kinds, const struct kind *kind);
/* Drops the kinds that are no longer true, and opens the fast path. */
void kinds_catch_up(struct kinds *kinds, struct pending_table *table);

/* These need no lock. */
void kinds_init(struct kinds *kinds);
void kinds_free(struct kinds *kinds);
/* After an addition to kinds->removals. */
void kinds_close_fast_path(struct kinds *kinds);
void kinds_outdate(struct kinds *kinds);

#endif
