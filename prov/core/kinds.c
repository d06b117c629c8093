/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is each endpoint's cache of the kinds of transfer that it posts. kinds.h defines the terms.
 */
#include "prov/core/kinds.h"

#include "src/base/heap.h"

#define FIRST_SIZE 16
#define SLOTS_PER_KIND 4
/* Beyond this size a hash is allowed to be half full, since memory then matters more. */
#define LARGEST_SPARSE_SIZE 4096
#define MAX_VARIANTS 1024
/* Where an address is ignored callers pass anything, so kinds without a peer are limited. */
#define MAX_PEERLESS 4096

static struct kind no_kinds[1];

static void set_slots(struct kinds *kinds, struct kind *slots, size_t size)
{
	kinds->slots = slots;
	kinds->size = size;
	kinds->mask = (size - 1) * sizeof(*slots);
}

static void free_slots(struct kind *slots)
{
	if (slots != no_kinds)
		heap_free(slots);
}

static void make_empty(struct kinds *kinds)
{
	set_slots(kinds, no_kinds, ARRAY_SIZE(no_kinds));
	kinds->variants = NULL;
	kinds->count = kinds->peerless = kinds->variant_count = 0;
}

void kinds_init(struct kinds *kinds, struct fiscope_obj *owner)
{
	kinds->fast_table = &no_table;
	kinds->owner = owner;
	make_empty(kinds);
}

void kinds_free(struct kinds *kinds)
{
	struct kind *slots = kinds->slots;
	uint64_t *variants = kinds->variants;

	make_empty(kinds);
	SIGNAL_FENCE();
	free_slots(slots);
	heap_free(variants);
}

/* Returns the slot that holds the key, or else the empty one where it would go. */
static struct kind *kinds_place(const struct kinds *kinds, uint64_t key)
{
	struct kind *slot = kinds_home(kinds, key);

	while (slot->key && slot->key != key)
		slot = kinds_after(kinds, slot);
	return slot;
}

static bool make_room(struct kinds *kinds)
{
	size_t old_size = kinds->size, size = max_u64(2 * old_size, FIRST_SIZE);
	struct kind *old = kinds->slots, *slots;

	if (old != no_kinds &&
	    kinds->count < old_size / (old_size < LARGEST_SPARSE_SIZE ? SLOTS_PER_KIND : 2))
		return true;
	slots = heap_alloc(size * sizeof(*slots));
	if (!slots)
		return false;
	set_slots(kinds, slots, size);
	for (size_t i = 0; i < old_size; i++)
		if (old[i].key)
			*kinds_place(kinds, old[i].key) = old[i];
	free_slots(old);
	return true;
}

static bool note_variant(struct kinds *kinds, uint64_t variant)
{
	uint64_t *variants;

	for (size_t i = 0; i < kinds->variant_count; i++)
		if (kinds->variants[i] == variant)
			return true;
	variants = heap_resize(kinds->variants, (kinds->variant_count + 1) * sizeof(*variants));
	if (!variants)
		return false;
	kinds->variants = variants;
	variants[kinds->variant_count++] = variant;
	return true;
}

void kinds_add(struct kinds *kinds, const struct kind *kind, fi_addr_t addr)
{
	const struct removals *removals = LOAD_ACQUIRE(kinds->removals);
	struct kind *place;

	if (kinds->peerless == MAX_PEERLESS || kinds->variant_count == MAX_VARIANTS)
		kinds_free(kinds);
	if (!make_room(kinds))
		return;
	if (kind->is.peer_id && removals &&
	    !note_variant(kinds, kind->key - (addr & removals->addr_mask) * KEY_PER_ADDRESS))
		return;
	place = kinds_place(kinds, kind->key);
	kinds->count += !place->key;
	kinds->peerless += !place->key && (!kind->is.peer_id || !removals);
	*place = *kind;
}

/*
 * Removes a key. The entries that follow it in the probe sequence are inserted again, so that no
 * tombstone is needed.
 */
static void drop(struct kinds *kinds, uint64_t key)
{
	struct kind *hole = kinds_place(kinds, key);

	if (!hole->key)
		return;
	hole->key = 0;
	kinds->count--;
	for (struct kind *slot = hole; (slot = kinds_after(kinds, slot))->key;) {
		struct kind moved = *slot;

		slot->key = 0;
		*kinds_place(kinds, moved.key) = moved;
	}
}

/* Returns false if some removals have already been overwritten in the ring. */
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

/*
 * fast_table is set before the checks. A later change then resets it to no_table, and an earlier
 * one is seen here.
 */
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
