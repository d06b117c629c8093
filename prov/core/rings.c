/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/rings.h"

#include <stdlib.h>

#include "prov/core/abi1.h"
#include "prov/core/store.h"
#include "src/job/settings.h"

#define USUAL_SIZE 256
/* Each pending transfer in a ring costs a detour on every lap. */
#define MOST_PASSED_IN_LAP 32
#define MOST_PENDING_ON_ENTRY 16
#define RINGS_TRIED 8
#define NUMBER_SHIFT 50

struct ring {
	struct record_transfer *places; /* NULL in a forked child */
	struct fiscope_flight *flights;
	struct ring *next_in_turn; /* a circle */
	struct ring *next_of_all;
};

static const struct record_transfer no_place = { .stamp = TRANSFER_PENDING };
static size_t capacity_limit;

size_t rings_size(void)
{
	return capacity_limit <= USUAL_SIZE / 2 ? USUAL_SIZE / 2 : USUAL_SIZE;
}

void rings_disinherit(struct rings *rings)
{
	rings->places = (struct record_transfer *)&no_place;
	rings->current = NULL;
	rings->mask = rings->capacity = 0;
}

void rings_init(struct rings *rings, uint64_t number)
{
	if (!capacity_limit)
		capacity_limit = setting_value(SETTING_SCOPE_INFLIGHT);
	*rings =
		(struct rings){ .stamp = (number << NUMBER_SHIFT) + STAMP_STEP + TRANSFER_PENDING };
	rings_disinherit(rings);
}

void rings_forked(struct rings *rings)
{
	for (struct ring *ring = rings->all; ring; ring = ring->next_of_all)
		ring->places = NULL;
}

static void enter(struct rings *rings, struct ring *ring)
{
	rings->current = ring;
	rings->places = ring->places;
	rings->lap_start = rings->stamp;
	rings->passed_in_lap = 0;
}

/* Returns false once more than so many have been passed over in this lap. */
static bool pass_over_pending(struct rings *rings, size_t most)
{
	struct record_transfer *place;

	while (transfer_state(place = rings_next(rings)) == TRANSFER_PENDING) {
		if (rings->passed_in_lap >= most)
			return false;
		rings->passed_in_lap++;
		rings->stamp += STAMP_STEP;
	}
	STORE(place->stamp, 0);
	return true;
}

static bool is_nearly_empty(const struct ring *ring)
{
	size_t pending = 0;

	for (size_t i = rings_size(); i-- && pending <= MOST_PENDING_ON_ENTRY;)
		pending += transfer_state(&ring->places[i]) == TRANSFER_PENDING;
	return pending <= MOST_PENDING_ON_ENTRY;
}

bool rings_find_place(struct rings *rings)
{
	if (!rings->current)
		return false;
	if (rings->stamp - rings->lap_start > rings->mask)
		enter(rings, rings->current);
	if (pass_over_pending(rings, MOST_PASSED_IN_LAP))
		return true;
	for (size_t i = min_u64(rings->capacity / rings_size() - 1, RINGS_TRIED); i; i--) {
		enter(rings, rings->current->next_in_turn);
		if (is_nearly_empty(rings->current))
			return pass_over_pending(rings, MOST_PASSED_IN_LAP);
	}
	return false;
}

/* Only in the ring that was tried last, so that a full table slows no transfer by much. */
bool rings_find_any_place(struct rings *rings)
{
	if (!rings->current)
		return false;
	enter(rings, rings->current);
	return pass_over_pending(rings, rings_size());
}

bool rings_add(struct rings *rings)
{
	struct ring *ring = rings->capacity < capacity_limit ? malloc(sizeof(*ring)) : NULL;

	if (!ring || !(ring->places = store_transfers(rings_size()))) {
		free(ring);
		return false;
	}
	ring->flights = abi1_flights(rings_size());
	ring->next_in_turn = rings->current ? rings->current->next_in_turn : ring;
	if (rings->current)
		rings->current->next_in_turn = ring;
	ring->next_of_all = rings->all;
	STORE_RELEASE(rings->all, ring);
	rings->capacity += rings_size();
	rings->mask = (rings_size() - 1) * STAMP_STEP;
	enter(rings, ring);
	return true;
}

void rings_take_back(struct rings *rings, struct record_transfer *place)
{
	/* A lap less one step on, and not one step back, so that no id is used twice. */
	if (place->stamp / STAMP_STEP + 1 == rings->stamp / STAMP_STEP)
		rings->stamp += rings->mask;
	STORE(place->stamp, 0);
}

struct fiscope_flight *rings_flight(const struct rings *rings, const struct record_transfer *place)
{
	return rings->current->flights ? &rings->current->flights[place - rings->places] : NULL;
}

__attribute__((no_sanitize("thread"))) void rings_each_peer(const struct rings *rings,
							    void (*visit)(uint32_t peer_id))
{
	for (const struct ring *ring = LOAD_ACQUIRE(rings->all); ring; ring = ring->next_of_all)
		for (size_t i = 0; ring->places && i < rings_size(); i++)
			visit(*(volatile uint32_t *)&ring->places[i].peer_id);
}
