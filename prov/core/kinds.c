/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/kinds.h"

#include <stdlib.h>

#define FIRST_SIZE 8
/* Below this size, a hash grows rather than have a collision. */
#define SMALL_SIZE 128
#define SLOTS_PER_KIND 4
/* Beyond this size a hash is allowed to be half full, since memory then matters more. */
#define LARGEST_SPARSE_SIZE 4096
#define MOST_VARIANTS 1024
/* Where an address is ignored, callers pass anything. */
#define MOST_PEERLESS 4096

static const struct kind no_kind = { .key = NO_KEY };

static void make_empty(struct kinds *kinds)
{
	kinds->slots = (struct kind *)&no_kind;
	kinds->variants = NULL;
	kinds->mask = kinds->count = kinds->peerless = kinds->variant_count = 0;
}

void kinds_init(struct kinds *kinds)
{
	kinds->fast_table = &no_table;
	make_empty(kinds);
}

void kinds_free(struct kinds *kinds)
{
	if (kinds->mask)
		free(kinds->slots);
	free(kinds->variants);
	make_empty(kinds);
}

static void put(struct kinds *kinds, const struct kind *kind)
{
	*kinds_place(kinds, kind->key & ~(uint64_t)KEY_UNUSUAL) = *kind;
}

static size_t size_of(const struct kinds *kinds)
{
	return kinds->mask / sizeof(struct kind) + 1;
}

static bool grow(struct kinds *kinds)
{
	size_t old_size = size_of(kinds), size = max_u64(2 * old_size, FIRST_SIZE);
	struct kind *old = kinds->slots, *slots = aligned_alloc(CACHE_LINE, size * sizeof(*slots));

	if (!slots)
		return false;
	for (size_t i = 0; i < size; i++)
		slots[i] = no_kind;
	kinds->slots = slots;
	kinds->mask = (size - 1) * sizeof(*slots);
	for (size_t i = 0; i < old_size; i++)
		if (old[i].key != NO_KEY)
			put(kinds, &old[i]);
	if (old != &no_kind)
		free(old);
	return true;
}

static bool make_room(struct kinds *kinds, uint64_t key)
{
	size_t size = size_of(kinds);

	if (kinds->count >= size / (size < LARGEST_SPARSE_SIZE ? SLOTS_PER_KIND : 2) &&
	    !grow(kinds))
		return false;
	while (size_of(kinds) < SMALL_SIZE && kinds_at(kinds, quick_hash(key))->key != NO_KEY &&
	       grow(kinds))
		;
	return true;
}

static bool note_variant(struct kinds *kinds, uint64_t variant)
{
	uint64_t *variants;

	for (size_t i = 0; i < kinds->variant_count; i++)
		if (kinds->variants[i] == variant)
			return true;
	variants = realloc(kinds->variants, (kinds->variant_count + 1) * sizeof(*variants));
	if (!variants)
		return false;
	kinds->variants = variants;
	variants[kinds->variant_count++] = variant;
	return true;
}

void kinds_add(struct kinds *kinds, const struct kind *kind)
{
	const struct removals *removals = LOAD_ACQUIRE(kinds->removals);
	struct kind *place;

	if (kinds->peerless == MOST_PEERLESS || kinds->variant_count == MOST_VARIANTS)
		kinds_free(kinds);
	if (!make_room(kinds, kind->key))
		return;
	if (kind->peer_id && removals &&
	    !note_variant(kinds, kind->key - (kind->addr & removals->addr_mask) * KEY_PER_ADDRESS))
		return;
	place = kinds_place(kinds, kind->key);
	kinds->count += place->key == NO_KEY;
	kinds->peerless += !kind->peer_id || !removals;
	*place = *kind;
	if (kind->flags & (TRANSFER_SILENT | TRANSFER_MULTI_RECV))
		place->key += KEY_UNUSUAL;
}

/* Those that were probed past the slot move up, so that no mark has to stay behind. */
static void drop(struct kinds *kinds, uint64_t key)
{
	struct kind *hole = kinds_place(kinds, key);

	if (hole->key == NO_KEY)
		return;
	*hole = no_kind;
	kinds->count--;
	for (size_t offset = (size_t)(hole + 1 - kinds->slots) * sizeof(*hole);;
	     offset += sizeof(*hole)) {
		struct kind moved = *kinds_at(kinds, offset);

		if (moved.key == NO_KEY)
			return;
		*kinds_at(kinds, offset) = no_kind;
		put(kinds, &moved);
	}
}

/* Returns false if the ring has moved on too far. */
static bool drop_removed(struct kinds *kinds, const struct removals *removals)
{
	uint64_t first = kinds->removals_seen;

	kinds->removals_seen = __atomic_load_n(&removals->count, __ATOMIC_SEQ_CST);
	if (kinds->removals_seen - first >= REMOVALS_KEPT)
		return false;
	for (uint64_t n = first; n < kinds->removals_seen; n++) {
		fi_addr_t addr = LOAD_ACQUIRE(removals->addrs[n % REMOVALS_KEPT]);

		for (size_t i = 0; i < kinds->variant_count; i++)
			drop(kinds, addr * KEY_PER_ADDRESS + kinds->variants[i]);
	}
	return LOAD_ACQUIRE(removals->count) - first < REMOVALS_KEPT;
}

/* Opens first: a change that comes later closes the path again, and an earlier one is seen here. */
void kinds_catch_up(struct kinds *kinds, struct pending_table *table)
{
	const struct removals *removals = LOAD_ACQUIRE(kinds->removals);
	bool outdated;

	__atomic_store_n(&kinds->fast_table, table, __ATOMIC_SEQ_CST);
	outdated = __atomic_exchange_n(&kinds->outdated, false, __ATOMIC_SEQ_CST);
	if ((removals && !drop_removed(kinds, removals)) || outdated)
		kinds_free(kinds);
}

void kinds_close_fast_path(struct kinds *kinds)
{
	__atomic_store_n(&kinds->fast_table, &no_table, __ATOMIC_SEQ_CST);
}

void kinds_outdate(struct kinds *kinds)
{
	__atomic_store_n(&kinds->outdated, true, __ATOMIC_SEQ_CST);
	kinds_close_fast_path(kinds);
}
