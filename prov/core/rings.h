/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_RINGS_H
#define PROV_CORE_RINGS_H

/*
 * Where a pending table saves its transfers for readers outside the process. They go round a ring
 * in the order of posting, so the ring also shows the latest that finished, and stays in the cache.
 * A place whose transfer is still pending is passed over, and a ring with many of those is left
 * for another. A ring holds no pointer: whoever damages a record cannot crash the job.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"
#include "src/record/transfers.h"

/* So that a stamp, masked, is the offset of its place. */
#define STAMP_STEP sizeof(struct record_transfer)

struct rings {
	uint64_t stamp; /* of the next transfer, without its state */
	uint64_t mask;
	struct record_transfer *places; /* those of the current ring */
	size_t may_pass; /* places that are in use, before the ring is looked at again */
	struct ring *current; /* NULL until there is one */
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

/* Once rings_next() has been filled. TRANSFER_UNUSED reserves the place. */
ALWAYS_INLINE void rings_publish(struct rings *rings, struct record_transfer *place,
				 enum transfer_state state)
{
	STORE_RELEASE(place->stamp, rings->stamp + state);
	rings->stamp += STAMP_STEP;
	/* A provider's own traffic has pushed it out of the cache since the last lap. */
	__builtin_prefetch(place + 2, 1);
}

/* The ids of each number's transfers are apart from the others'. */
void rings_init(struct rings *rings, uint64_t number);

/* Moves on until rings_next() is free, and returns it. NULL if it is time for rings_find_place(). */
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

/* The same, in a ring that has few pending transfers. Returns false if rings_add() would be better. */
bool rings_find_place(struct rings *rings);
/* The same for rings that cannot be added to. Any place will do. */
bool rings_find_any_place(struct rings *rings);
/* Adds a ring and moves to it. False at FI_SCOPE_INFLIGHT, or without memory. */
bool rings_add(struct rings *rings);
size_t rings_size(void);
bool rings_may_grow(const struct rings *rings);
/* With TRANSFER_UNUSED it is as if the transfer had never been: it leaves no history. */
void rings_end(struct rings *rings, struct record_transfer *place, enum transfer_state state);
/* For any thread. */
void rings_each_peer(const struct rings *rings, void (*visit)(uint32_t peer_id));
/* After a fork the places are the parent's. The first leaves alone what a call under way needs. */
void rings_forked(struct rings *rings);
void rings_disinherit(struct rings *rings);

#endif
