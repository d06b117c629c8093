/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_RINGS_H
#define PROV_CORE_RINGS_H

/*
 * A pending table (pending.h) saves its transfers in rings, which lie in the record, the file that
 * other processes read. Each transfer takes the next place (an entry of the ring) in the order of
 * posting, so the ring also shows the latest that finished. A place whose transfer is still pending
 * is skipped, and a ring with many of those is left for another. A ring holds no pointer, so a
 * damaged record cannot crash the job.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"
#include "src/record/transfers.h"

/*
 * A stamp is a transfer's id and state in one word. Stamps rise by this step, so that stamp & mask
 * is the byte offset of the transfer's place.
 */
#define STAMP_STEP sizeof(struct record_transfer)

struct rings {
	uint64_t stamp; /* This is the next transfer's stamp, without its state. */
	uint64_t mask;
	struct record_transfer *places; /* These are the places of the current ring. */
	size_t may_pass; /* This many busy places may be skipped before trying another ring. */
	struct ring *current; /* This is NULL until there is a ring. */
	struct ring *all;
	size_t capacity;
};

ALWAYS_INLINE struct record_transfer *rings_next(const struct rings *rings)
{
	return (void *)((char *)rings->places + (rings->stamp & rings->mask));
}

/* A place that has an id and no state is reserved for a post that the provider has yet to answer. */
ALWAYS_INLINE bool place_is_free(const struct record_transfer *place)
{
	return transfer_state(place) >= TRANSFER_DONE || !place->stamp;
}

ALWAYS_INLINE void place_set_state(struct record_transfer *place, enum transfer_state state)
{
	STORE_RELEASE(place->stamp, transfer_id(place) << TRANSFER_STATE_BITS | state);
}

/* Publishes the place at rings_next(), once it is filled. TRANSFER_UNUSED only reserves it. */
ALWAYS_INLINE void rings_publish(struct rings *rings, struct record_transfer *place,
				 enum transfer_state state)
{
	STORE_RELEASE(place->stamp, rings->stamp + state);
	rings->stamp += STAMP_STEP;
	/*
	 * The provider's traffic has pushed the next places out of the cache since they were last
	 * used.
	 */
	__builtin_prefetch(place + 2, 1);
}

/* The table's number goes in the high bits of the ids, so that each table's ids are its own. */
void rings_init(struct rings *rings, uint64_t number);

/*
 * Skips places until rings_next() is free, and returns it. Returns NULL once may_pass is used up;
 * call rings_find_place() then.
 */
ALWAYS_INLINE struct record_transfer *rings_next_free(struct rings *rings)
{
	struct record_transfer *place = rings_next(rings);

	if (likely(transfer_state(place) >= TRANSFER_DONE))
		return place;
	for (; !place_is_free(place); place = rings_next(rings)) {
		if (!rings->may_pass)
			return NULL;
		rings->may_pass--;
		rings->stamp += STAMP_STEP;
	}
	return place;
}

/*
 * Finds a place in a ring that has few pending transfers. Returns false if rings_add() would be
 * better.
 */
bool rings_find_place(struct rings *rings);
/* Finds any free place, for when no ring can be added. */
bool rings_find_any_place(struct rings *rings);
/* Adds a ring and moves to it. Returns false at FI_SCOPE_INFLIGHT, or without memory. */
bool rings_add(struct rings *rings);
size_t rings_size(void);
bool rings_may_grow(const struct rings *rings);
/* Saves how a transfer ended. TRANSFER_UNUSED erases it, as if it had never been posted. */
void rings_end(struct rings *rings, struct record_transfer *place, enum transfer_state state);
/* Any thread may call this, without the lock. */
void rings_each_peer(const struct rings *rings, void (*visit)(uint32_t peer_id));
/*
 * After a fork the places are the parent's. rings_forked() keeps what a call in progress needs, and
 * rings_forget_parent() later drops the rest.
 */
void rings_forked(struct rings *rings);
void rings_forget_parent(struct rings *rings);

#endif
