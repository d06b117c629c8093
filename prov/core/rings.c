/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* rings.h explains the rings in which transfers are saved. A place is one entry of a ring. */
#include "prov/core/rings.h"

#include "prov/core/store.h"
#include "src/base/heap.h"
#include "src/job/settings.h"

#define USUAL_SIZE 256
/* A ring is used while it has at most this many pending transfers, which each pass must skip. */
#define FEW_PENDING 32
#define PASSED_PER_LOOK 128
#define RINGS_TRIED 8
#define NUMBER_SHIFT 50

struct ring {
	struct record_transfer *places; /* This is NULL in a forked child. */
	struct ring *next_in_turn; /* The list is circular. */
	struct ring *next_of_all;
};

static const struct record_transfer no_place = { .stamp = TRANSFER_PENDING };
static size_t capacity_limit;

size_t rings_size(void)
{
	return capacity_limit <= USUAL_SIZE / 2 ? USUAL_SIZE / 2 : USUAL_SIZE;
}

void rings_forget_parent(struct rings *rings)
{
	rings->places = (struct record_transfer *)&no_place;
	rings->current = NULL;
	rings->mask = rings->capacity = rings->may_pass = 0;
}

void rings_init(struct rings *rings, uint64_t number)
{
	if (!capacity_limit)
		capacity_limit = setting_value(SETTING_SCOPE_INFLIGHT);
	*rings = (struct rings){ .stamp = (number << NUMBER_SHIFT) + STAMP_STEP };
	rings_forget_parent(rings);
}

void rings_forked(struct rings *rings)
{
	for (struct ring *ring = rings->all; ring; ring = ring->next_of_all)
		ring->places = NULL;
}

static bool enter(struct rings *rings, struct ring *ring, size_t may_pass)
{
	rings->current = ring;
	rings->places = ring->places;
	rings->may_pass = may_pass;
	return rings_next_free(rings);
}

static bool has_few_pending(const struct ring *ring)
{
	size_t pending = 0;

	for (size_t i = rings_size(); i-- && pending <= FEW_PENDING;)
		pending += !place_is_free(&ring->places[i]);
	return pending <= FEW_PENDING;
}

bool rings_find_place(struct rings *rings)
{
	size_t left = min_u64(rings->capacity / rings_size(), RINGS_TRIED);

	while (left && !has_few_pending(rings->current))
		if (--left)
			enter(rings, rings->current->next_in_turn, 0);
	return left && enter(rings, rings->current, PASSED_PER_LOOK);
}

/* Only the ring that was tried last is searched, so that a full table slows no transfer by much. */
bool rings_find_any_place(struct rings *rings)
{
	bool found = rings->current && enter(rings, rings->current, rings_size());

	rings->may_pass = 0;
	return found;
}

bool rings_may_grow(const struct rings *rings)
{
	return rings->capacity < capacity_limit;
}

bool rings_add(struct rings *rings)
{
	struct ring *ring = rings_may_grow(rings) ? heap_alloc(sizeof(*ring)) : NULL;

	if (!ring || !(ring->places = store_transfers(rings_size()))) {
		heap_free(ring);
		return false;
	}
	ring->next_in_turn = rings->current ? rings->current->next_in_turn : ring;
	if (rings->current)
		rings->current->next_in_turn = ring;
	ring->next_of_all = rings->all;
	STORE_RELEASE(rings->all, ring);
	rings->capacity += rings_size();
	rings->mask = (rings_size() - 1) * STAMP_STEP;
	return enter(rings, ring, PASSED_PER_LOOK);
}

void rings_end(struct rings *rings, struct record_transfer *place, enum transfer_state state)
{
	if (state != TRANSFER_UNUSED) {
		place_set_state(place, state);
		return;
	}
	/*
	 * If this was the newest place, the next transfer gets it, so that no further finished
	 * transfer is overwritten. The stamp goes forward round the ring to reach it, since no id
	 * may be used twice.
	 */
	if (place->stamp / STAMP_STEP + 1 == rings->stamp / STAMP_STEP)
		rings->stamp += rings->mask;
	STORE(place->stamp, 0);
}

__attribute__((no_sanitize("thread"))) void rings_each_peer(const struct rings *rings,
							    void (*visit)(uint32_t peer_id))
{
	for (const struct ring *ring = LOAD_ACQUIRE(rings->all); ring; ring = ring->next_of_all)
		for (size_t i = 0; ring->places && i < rings_size(); i++)
			visit(*(volatile uint32_t *)&ring->places[i].peer_id);
}
