/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_LANE_H
#define PROV_CORE_LANE_H

/*
 * A lane is the in-flight table of one completion queue, shared receive context or queueless
 * endpoint: a hash of pending transfers by context. The context is only ever a key.
 * Everything here but lane_open() and lane_close() needs the lane's lock.
 */

#include "prov/core/lane_lock.h"

/* Beyond enum fiscope_flight_flag. */
enum {
	FLIGHT_RECEIVES = 1 << 8,
	FLIGHT_DETAILED = 1 << 9, /* label and buf are set, and hooks want its completion */
	FLIGHT_SHARES_CONTEXT = 1 << 10, /* with a transfer in the other direction */
	FLIGHT_HAS_TWINS = 1 << 11, /* same context and direction; the twin links are set */
	FLIGHT_UNSURE = 1 << 12, /* an earlier entry may have been this transfer's */
	FLIGHT_TIMED = 1 << 13, /* weight is set */
	FLIGHT_NEEDS_FULL_PATH = FISCOPE_FLIGHT_MULTI_RECV | FISCOPE_FLIGHT_PROBE |
				 FLIGHT_DETAILED | FLIGHT_SHARES_CONTEXT | FLIGHT_HAS_TWINS |
				 FLIGHT_UNSURE,
};

/* What stays the same from one transfer to the next of its kind, peer and length. */
struct route {
	uint32_t peer_id;
	uint16_t code;
	uint16_t flags;
	fi_addr_t addr;
	struct fiscope_obj *ep;
	struct fiscope_tally *tally;
};

/* What the core needs of a descriptor; small enough for the fast path to keep in registers. */
struct post {
	size_t len;
	fi_addr_t addr;
	uint64_t flags;
	uint64_t tag;
	uint64_t ignore;
	void *context;
};

/* struct fiscope_flight with its reserved words named. */
struct flight {
	uint64_t stamp;
	uint64_t context;
	uint64_t len;
	uint64_t tag;
	uint64_t ignore;
	uint64_t posted;
	struct route route;
	struct flight *next; /* in its bucket, or among the spares */
	struct flight *next_twin;
	struct flight *previous_twin; /* of a silent flight: the spare before it */
	uint32_t weight;
	uint32_t label;
	const void *buf;
} __attribute__((aligned(CACHE_LINE)));

#define STAMP_STEP (1ULL << FISCOPE_FLIGHT_STATE_BITS)

struct lane {
	struct flight *spare; /* finished longest ago */
	struct flight *last_spare;
	struct flight **buckets;
	uint64_t bucket_mask;
	uint64_t stamp; /* of the latest transfer, were it pending */
	struct lane_lock lock;
	struct fiscope_tally unkept; /* counts go here when no hook takes them */
	size_t capacity;
	struct fiscope_slots account;
	struct lane *next;
	struct lane *next_vacant;
} __attribute__((aligned(CACHE_LINE)));

/* Stands in where there is no lane yet; nobody ever owns it. */
extern struct lane no_lane __attribute__((visibility("hidden")));

void lanes_start(void);
void lanes_forked(void);
/* Lanes are reused, never freed, because their flights belong to a hook. */
struct lane *lane_open(void);
void lane_close(struct lane *lane);

/* The last spare stays, so that the list is never empty. */
ALWAYS_INLINE bool lane_has_room(const struct lane *lane)
{
	return lane->spare->next;
}

/* So many of the latest transfers stay readable once finished. */
#define LANE_HISTORY 32

void lane_grow(struct lane *lane);

/* Grows the lane if that is needed and allowed. Returns whether a spare can be taken. */
ALWAYS_INLINE bool lane_make_room(struct lane *lane)
{
	uint64_t stamp = lane->spare->stamp;
	bool spare_is_history = stamp + LANE_HISTORY * STAMP_STEP > lane->stamp &&
				stamp % STAMP_STEP != FISCOPE_FLIGHT_UNUSED;

	if (likely(lane_has_room(lane) && !spare_is_history))
		return true;
	lane_grow(lane);
	return lane_has_room(lane);
}

/* Only the top bytes of the product depend on every bit of the context. */
ALWAYS_INLINE struct flight **lane_bucket(const struct lane *lane, uint64_t context)
{
	return &lane->buckets[__builtin_bswap64(context * 0x9e3779b97f4a7c15ULL) &
			      lane->bucket_mask];
}

/* Starts to overwrite the next spare. It stays a spare until lane_launch(). */
ALWAYS_INLINE void lane_draft(struct flight *flight, const struct route *route,
			      const struct post *post, uint64_t now)
{
	STORE(flight->stamp, 0);
#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_RELEASE);
#endif
	flight->context = (uintptr_t)post->context;
	flight->len = post->len;
	flight->tag = post->tag;
	flight->ignore = post->ignore;
	flight->posted = now;
	flight->route = *route;
}

ALWAYS_INLINE void lane_add_spare(struct lane *lane, struct flight *flight)
{
	flight->next = NULL;
	lane->last_spare->next = flight;
	lane->last_spare = flight;
}

void lane_link_beside_others(struct flight **bucket, struct flight *flight);

/* Publishes the draft. */
ALWAYS_INLINE void lane_launch(struct lane *lane, struct flight *flight,
			       enum fiscope_flight_state state)
{
	uint64_t stamp = lane->stamp + STAMP_STEP;

	lane->spare = flight->next;
	lane->stamp = stamp;
	STORE_RELEASE(flight->stamp, stamp - FISCOPE_FLIGHT_PENDING + state);
	if (state != FISCOPE_FLIGHT_PENDING) {
		flight->previous_twin = lane->last_spare;
		lane_add_spare(lane, flight);
	}
}

/* Enters a pending flight in the hash. */
ALWAYS_INLINE void lane_link(struct flight **bucket, struct flight *flight)
{
	if (unlikely(*bucket)) {
		lane_link_beside_others(bucket, flight);
		return;
	}
	flight->next = NULL;
	*bucket = flight;
}

/* The link to the first pending transfer with this context; it points to NULL if there is none. */
ALWAYS_INLINE struct flight **lane_find(struct flight **link, uint64_t context)
{
	while (*link && unlikely((*link)->context != context))
		link = &(*link)->next;
	return link;
}

/* For a flight that has left the hash. */
ALWAYS_INLINE void lane_land(struct lane *lane, struct flight *flight,
			     enum fiscope_flight_state state)
{
	OWNER_ADD(flight->stamp, (uint64_t)state - FISCOPE_FLIGHT_PENDING);
	lane_add_spare(lane, flight);
}

/* The oldest pending transfer with this context in one direction, or NULL. */
struct flight *lane_oldest(struct lane *lane, uint64_t context, bool receives);
void lane_unlink(struct lane *lane, struct flight *flight);

ALWAYS_INLINE void lane_retire(struct lane *lane, struct flight *flight,
			       enum fiscope_flight_state state)
{
	struct flight **bucket = lane_bucket(lane, flight->context);

	if (likely(*bucket == flight && !(flight->route.flags & FLIGHT_HAS_TWINS)))
		*bucket = flight->next;
	else
		lane_unlink(lane, flight);
	lane_land(lane, flight, state);
}

/* Makes it as if the flight had never been: it leaves no history, and pushes none out. */
void lane_take_back(struct lane *lane, struct flight *flight);
/* The next transfer pending on ep from *cursor, which starts at 0. Retire it before asking again. */
struct flight *lane_next_of(struct lane *lane, const struct fiscope_obj *ep, size_t *cursor);

#endif
