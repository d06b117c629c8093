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
	uint64_t stamp; /* of the next transfer, as a pending one */
	uint64_t mask;
	struct record_transfer *places; /* those of the current ring */
	struct ring *current; /* NULL until there is one */
	struct ring *all;
	size_t capacity;
	uint64_t lap_start; /* a stamp */
	size_t passed_in_lap;
};

ALWAYS_INLINE struct record_transfer *rings_next(const struct rings *rings)
{
	return (void *)((char *)rings->places + (rings->stamp & rings->mask));
}

/* One bit is quicker to test than a state, so this is false of a failed transfer's place too. */
ALWAYS_INLINE bool place_is_free(const struct record_transfer *place)
{
	return !(place->stamp & TRANSFER_PENDING);
}

/* Once rings_next() has been filled. */
ALWAYS_INLINE void rings_publish(struct rings *rings, struct record_transfer *place,
				 enum transfer_state state)
{
	STORE_RELEASE(place->stamp, rings->stamp - TRANSFER_PENDING + state);
	OWNER_ADD(rings->stamp, STAMP_STEP);
	/* A provider's own traffic has pushed it out of the cache since the last lap. */
	__builtin_prefetch(place + 2, 1);
}

/* The ids of each number's transfers are apart from the others'. */
void rings_init(struct rings *rings, uint64_t number);
/* Moves on until rings_next() is free. Returns false if rings_add() would be better. */
bool rings_find_place(struct rings *rings);
ALWAYS_INLINE bool rings_have_place(struct rings *rings)
{
	return likely(place_is_free(rings_next(rings))) || rings_find_place(rings);
}

/* The same for rings that cannot be added to. Any place will do. */
bool rings_find_any_place(struct rings *rings);
/* Adds a ring and moves to it. False at FI_SCOPE_INFLIGHT, or without memory. */
bool rings_add(struct rings *rings);
size_t rings_size(void);
/* Makes it as if the transfer had never been: it leaves no history, and pushes none out. */
void rings_take_back(struct rings *rings, struct record_transfer *place);
/* The copy of a place in the current ring for a hook of ABI 1, if that keeps the books. */
struct fiscope_flight *rings_flight(const struct rings *rings, const struct record_transfer *place);
/* For any thread. */
void rings_each_peer(const struct rings *rings, void (*visit)(uint32_t peer_id));
/* After a fork the places are the parent's. The first leaves alone what a call under way needs. */
void rings_forked(struct rings *rings);
void rings_disinherit(struct rings *rings);

#endif
