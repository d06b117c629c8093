/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/lane.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/obj.h"
#include "src/settings.h"

#define FIRST_CAPACITY 64
#define LARGEST_GROWTH 1024
#define BUCKETS_PER_FLIGHT 4
/* An id is the lane's number above a sequence number. */
#define LANE_NUMBER_SHIFT 46

static_assert(sizeof(struct flight) == sizeof(struct fiscope_flight), "flight size");
static_assert(offsetof(struct flight, route.addr) == offsetof(struct fiscope_flight, addr),
	      "flight layout");

/* What a lane without memory of its own points to. Never written. */
static struct flight no_spare;
static struct flight *no_bucket;

struct lane no_lane;

static struct lane *all_lanes, *vacant_lanes;
static uint64_t lane_count;
static size_t capacity_limit;

void lanes_start(void)
{
	capacity_limit = setting_value(SETTING_SCOPE_INFLIGHT);
}

static void make_empty(struct lane *lane)
{
	*lane = (struct lane){
		.spare = &no_spare,
		.buckets = &no_bucket,
		.stamp = lane->stamp,
		.next = lane->next,
		.next_vacant = lane->next_vacant,
	};
}

static void free_buckets(struct flight **buckets)
{
	if (buckets != &no_bucket)
		free(buckets);
}

void lanes_forked(void)
{
	lane_lock_forked();
	for (struct lane *lane = all_lanes; lane; lane = lane->next) {
		free_buckets(lane->buckets);
		make_empty(lane);
	}
}

static struct lane *new_lane(void)
{
	struct lane *lane = aligned_alloc(CACHE_LINE, sizeof(*lane));

	if (!lane)
		return NULL;
	*lane = (struct lane){ .stamp = lane_count++ << LANE_NUMBER_SHIFT | FISCOPE_FLIGHT_PENDING,
			       .next = all_lanes };
	make_empty(lane);
	all_lanes = lane;
	return lane;
}

struct lane *lane_open(void)
{
	struct lane *lane;

	objs_lock();
	lane = vacant_lanes;
	if (lane)
		vacant_lanes = lane->next_vacant;
	else
		lane = new_lane();
	objs_unlock();
	return lane;
}

void lane_close(struct lane *lane)
{
	objs_lock();
	lane->next_vacant = vacant_lanes;
	vacant_lanes = lane;
	STORE(lane->lock.moves, 0);
	objs_unlock();
}

static bool grow_buckets(struct lane *lane, size_t capacity)
{
	struct flight **old = lane->buckets, **buckets;
	size_t old_count = lane->bucket_mask + 1, count = old_count;

	while (count < capacity * BUCKETS_PER_FLIGHT)
		count *= 2;
	if (count == old_count)
		return true;
	buckets = calloc(count, sizeof(struct flight *));
	if (!buckets)
		return false;
	lane->buckets = buckets;
	lane->bucket_mask = count - 1;
	for (size_t i = 0; i < old_count; i++) {
		for (struct flight *flight = old[i], *next; flight; flight = next) {
			struct flight **bucket = lane_bucket(lane, flight->context);

			next = flight->next;
			flight->next = *bucket;
			*bucket = flight;
		}
	}
	free_buckets(old);
	return true;
}

void lane_grow(struct lane *lane)
{
	size_t count = min_u64(max_u64(lane->capacity, FIRST_CAPACITY), LARGEST_GROWTH);
	struct flight *flights;

	count = min_u64(count, capacity_limit - lane->capacity);
	if (!count || !grow_buckets(lane, lane->capacity + count))
		return;
	flights = (struct flight *)chain_flights(count);
	if (!flights)
		return;
	for (size_t i = 1; i < count; i++)
		flights[i - 1].next = &flights[i];
	if (lane->capacity)
		flights[count - 1].next = lane->spare;
	else
		lane->last_spare = &flights[count - 1];
	lane->spare = flights;
	lane->capacity += count;
}

static bool is_receive(const struct flight *flight)
{
	return flight->route.flags & FLIGHT_RECEIVES;
}

static struct flight **link_to_oldest(struct flight **link, uint64_t context, bool receives)
{
	link = lane_find(link, context);
	if (*link && is_receive(*link) != receives)
		link = lane_find(&(*link)->next, context);
	return link;
}

/* Twins form a ring, and only the oldest is in the bucket, so any number of them costs the same. */
static void add_twin(struct flight *oldest, struct flight *flight)
{
	if (!(oldest->route.flags & FLIGHT_HAS_TWINS)) {
		oldest->route.flags |= FLIGHT_HAS_TWINS;
		oldest->next_twin = oldest->previous_twin = oldest;
	}
	flight->route.flags |= FLIGHT_HAS_TWINS;
	flight->next_twin = oldest;
	flight->previous_twin = oldest->previous_twin;
	flight->previous_twin->next_twin = flight;
	oldest->previous_twin = flight;
}

void lane_link_beside_others(struct flight **bucket, struct flight *flight)
{
	struct flight *twin = *link_to_oldest(bucket, flight->context, is_receive(flight));
	struct flight *opposite;

	if (twin) {
		add_twin(twin, flight);
		return;
	}
	opposite = *lane_find(bucket, flight->context);
	if (opposite) {
		opposite->route.flags |= FLIGHT_SHARES_CONTEXT;
		flight->route.flags |= FLIGHT_SHARES_CONTEXT;
	}
	flight->next = *bucket;
	*bucket = flight;
}

struct flight *lane_oldest(struct lane *lane, uint64_t context, bool receives)
{
	return *link_to_oldest(lane_bucket(lane, context), context, receives);
}

void lane_unlink(struct lane *lane, struct flight *flight)
{
	struct flight **link = link_to_oldest(lane_bucket(lane, flight->context), flight->context,
					      is_receive(flight));
	struct flight *heir = flight->next;

	if (flight->route.flags & FLIGHT_HAS_TWINS && flight->next_twin != flight) {
		heir = flight->next_twin;
		heir->previous_twin = flight->previous_twin;
		heir->previous_twin->next_twin = heir;
		if (*link == flight)
			heir->next = flight->next;
	}
	if (*link == flight)
		*link = heir;
}

void lane_take_back(struct lane *lane, struct flight *flight)
{
	bool pending = flight->stamp % STAMP_STEP == FISCOPE_FLIGHT_PENDING;

	STORE(flight->stamp, 0);
	if (pending) {
		lane_unlink(lane, flight);
	} else if (lane->last_spare == flight && lane->spare != flight) {
		lane->last_spare = flight->previous_twin;
		lane->last_spare->next = NULL;
	} else {
		return;
	}
	flight->next = lane->spare;
	lane->spare = flight;
}

static struct flight *twin_of(struct flight *oldest, const struct fiscope_obj *ep)
{
	struct flight *flight = oldest;

	while (flight->route.ep != ep) {
		flight = flight->route.flags & FLIGHT_HAS_TWINS ? flight->next_twin : oldest;
		if (flight == oldest)
			return NULL;
	}
	return flight;
}

struct flight *lane_next_of(struct lane *lane, const struct fiscope_obj *ep, size_t *cursor)
{
	for (; *cursor <= lane->bucket_mask; ++*cursor) {
		for (struct flight *flight = lane->buckets[*cursor]; flight;
		     flight = flight->next) {
			struct flight *found = twin_of(flight, ep);

			if (found)
				return found;
		}
	}
	return NULL;
}
