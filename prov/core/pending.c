/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/pending.h"

#include <stdlib.h>

#define FIRST_SLOT_COUNT 64
#define MOST_SLOTS_PER_PLACE 8
/* From this many, memory matters more than a few collisions. */
#define MANY_SLOTS (1 << 17)
/* A hash is reviewed when it has had a few collisions, and one for every so many slots. */
#define FEWEST_COLLISIONS 8
#define SLOTS_PER_COLLISION 64
/* If they came more seldom than this it stays small, and so in the cache. */
#define POSTS_PER_COLLISION 32

struct node_chunk {
	struct node_chunk *next;
	struct pending_node nodes[];
};

struct pending_table no_table;

static const struct pending no_slot = { .context = SLOT_CHAINED };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the lists of tables */
static struct pending_table *all_tables, *vacant_tables;
static uint64_t table_count;

static void make_empty(struct pending_table *table)
{
	table->hashes[false] = table->hashes[true] =
		(struct pending_hash){ (struct pending *)&no_slot, 0 };
	table->reviews[false] = table->reviews[true] = (struct hash_review){ 0 };
	table->spares = NULL;
	table->node_count = 0;
}

struct pending_table *pending_table_open(void)
{
	struct pending_table *table;

	pthread_mutex_lock(&lock);
	table = vacant_tables;
	if (table) {
		vacant_tables = table->next_vacant;
	} else if ((table = aligned_alloc(CACHE_LINE, sizeof(*table)))) {
		*table = (struct pending_table){ .next = all_tables };
		rings_init(&table->rings, table_count++);
		make_empty(table);
		STORE_RELEASE(all_tables, table);
	}
	pthread_mutex_unlock(&lock);
	return table;
}

void pending_table_close(struct pending_table *table)
{
	pthread_mutex_lock(&lock);
	table->lock = (struct biased_lock){ 0 };
	table->next_vacant = vacant_tables;
	vacant_tables = table;
	pthread_mutex_unlock(&lock);
}

/* A signal handler may have forked in the middle of a call, so transfers must stay as they are. */
void pending_tables_forked(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	for (struct pending_table *table = all_tables; table; table = table->next) {
		table->lock = (struct biased_lock){ 0 };
		table->account = (struct fiscope_slots){ 0 };
		table->inherited = true;
		rings_forked(&table->rings);
	}
}

static void free_slots(const struct pending_hash *hash)
{
	if (hash->mask)
		free(hash->slots);
}

void pending_table_disinherit(struct pending_table *table)
{
	free_slots(&table->hashes[false]);
	free_slots(&table->hashes[true]);
	rings_disinherit(&table->rings);
	make_empty(table);
	table->inherited = false;
}

void pending_each_peer(void (*visit)(uint32_t peer_id))
{
	for (struct pending_table *table = LOAD_ACQUIRE(all_tables); table; table = table->next)
		rings_each_peer(&table->rings, visit);
}

static size_t slot_count(const struct pending_hash *hash)
{
	return hash->mask / sizeof(struct pending) + 1;
}

static void add_to_chain(struct pending *slot, struct pending_node *node)
{
	node->next = slot->context == SLOT_CHAINED ? slot->owner.chain : NULL;
	slot->context = SLOT_CHAINED;
	slot->owner.chain = node;
}

/* Transfers that had different slots still do. */
static void grow_hash(struct pending_table *table, struct pending_hash *hash)
{
	static struct record_transfer nowhere;
	size_t count = max_u64(2 * slot_count(hash), FIRST_SLOT_COUNT);
	struct pending_hash grown = { aligned_alloc(CACHE_LINE, count * sizeof(struct pending)),
				      (count - 1) * sizeof(struct pending) };

	if (!grown.slots)
		return;
	/* With pointers that are safe to follow, should a job's context be SLOT_FREE. */
	for (size_t i = 0; i < count; i++)
		grown.slots[i] =
			(struct pending){ SLOT_FREE, &nowhere, { .totals = &table->unstored } };
	for (const struct pending *old = hash->slots; old < hash->slots + slot_count(hash); old++) {
		if (old->context == SLOT_CHAINED) {
			for (struct pending_node *node = old->owner.chain, *next; node;
			     node = next) {
				next = node->next;
				add_to_chain(pending_slot(&grown, node->is.context), node);
			}
		} else if (old->context != SLOT_FREE) {
			*pending_slot(&grown, old->context) = *old;
		}
	}
	free_slots(hash);
	*hash = grown;
}

static void add_spare(struct pending_table *table, struct pending_node *node)
{
	node->next = table->spares;
	table->spares = node;
}

/* There is a node for each place, so that any transfer can be moved to a chain at any time. */
static bool add_ring(struct pending_table *table)
{
	if (table->node_count <= table->rings.capacity + 1) {
		size_t count = rings_size() + !table->node_count;
		struct node_chunk *chunk = malloc(sizeof(*chunk) + count * sizeof(chunk->nodes[0]));

		if (!chunk)
			return false;
		chunk->next = table->chunks;
		table->chunks = chunk;
		table->node_count += count;
		while (count)
			add_spare(table, &chunk->nodes[--count]);
	}
	return rings_add(&table->rings);
}

static void review(struct pending_table *table, bool receives)
{
	struct hash_review *review = &table->reviews[receives];
	struct pending_hash *hash = &table->hashes[receives];
	size_t slots = slot_count(hash);
	uint64_t posts = (table->rings.stamp - review->since) / STAMP_STEP;

	if (slots == 1 ||
	    (posts < review->collisions * POSTS_PER_COLLISION &&
	     slots < table->rings.capacity * (slots < MANY_SLOTS ? MOST_SLOTS_PER_PLACE : 2)))
		grow_hash(table, hash);
	*review = (struct hash_review){ .since = table->rings.stamp };
	if (hash->mask)
		review->due = max_u64(slot_count(hash) / SLOTS_PER_COLLISION, FEWEST_COLLISIONS);
}

bool pending_make_room(struct pending_table *table, bool receives)
{
	if (unlikely(!rings_have_place(&table->rings)) && !add_ring(table) &&
	    !rings_find_any_place(&table->rings))
		return false;
	if (unlikely(table->reviews[receives].collisions >= table->reviews[receives].due))
		review(table, receives);
	return pending_can_chain(table, receives);
}

static struct pending_node *take_node(struct pending_table *table, const struct pending *transfer)
{
	struct pending_node *node = table->spares;

	table->spares = node->next;
	node->is = *transfer;
	node->marks = 0;
	node->weight = 0;
	node->flight = NULL;
	return node;
}

/* Moves a slot's own transfer to a chain, and returns the chain. */
static struct pending_node *chain_of(struct pending_table *table, struct pending *slot)
{
	if (slot->context == SLOT_CHAINED)
		return slot->owner.chain;
	if (slot->context == SLOT_FREE || !table->spares)
		return NULL;
	add_to_chain(slot, take_node(table, slot));
	return slot->owner.chain;
}

static struct pending_node *find_in_chain(struct pending_node *node, uint64_t context)
{
	while (node && node->is.context != context)
		node = node->next;
	return node;
}

static void add_duplicate(struct pending_node *oldest, struct pending_node *node)
{
	if (!(oldest->marks & MARK_DUPLICATE))
		oldest->newer = oldest->older = oldest;
	oldest->marks |= MARK_DUPLICATE;
	node->marks |= MARK_DUPLICATE;
	node->newer = oldest;
	node->older = oldest->older;
	node->older->newer = node;
	oldest->older = node;
}

struct pending_node *pending_chain(struct pending_table *table, bool receives,
				   const struct pending *transfer)
{
	struct pending *slot = pending_slot(&table->hashes[receives], transfer->context);
	struct pending_node *chain = chain_of(table, slot), *node = take_node(table, transfer);
	struct pending_node *oldest = find_in_chain(chain, transfer->context);

	if (oldest) {
		add_duplicate(oldest, node);
		return node;
	}
	table->reviews[receives].collisions += !!chain;
	add_to_chain(slot, node);
	return node;
}

const struct pending *pending_add(struct pending_table *table, bool receives,
				  const struct pending *transfer)
{
	struct pending *slot = pending_slot(&table->hashes[receives], transfer->context);

	if (slot->context != SLOT_FREE)
		return &pending_chain(table, receives, transfer)->is;
	*slot = *transfer;
	return slot;
}

struct pending_node *pending_oldest(struct pending_table *table, bool receives, uint64_t context)
{
	struct pending *slot = pending_slot(&table->hashes[receives], context);

	if (slot->context != context && slot->context != SLOT_CHAINED)
		return NULL;
	return find_in_chain(chain_of(table, slot), context);
}

/* From the newest duplicate back, since the callers have just posted theirs. */
struct pending_node *pending_with_id(struct pending_table *table, bool receives, uint64_t context,
				     uint64_t id)
{
	struct pending_node *oldest = pending_oldest(table, receives, context), *node = oldest;

	while (node) {
		if (node->marks & MARK_DUPLICATE)
			node = node->older;
		if (transfer_id(node->is.saved) == id)
			return node;
		if (node == oldest || transfer_id(node->is.saved) < id)
			break;
	}
	return NULL;
}

static struct pending_node *duplicate_on(struct pending_node *oldest, const struct fiscope_obj *ep)
{
	struct pending_node *node = oldest;

	while (node->is.owner.ep != ep) {
		node = node->marks & MARK_DUPLICATE ? node->newer : oldest;
		if (node == oldest)
			return NULL;
	}
	return node;
}

struct pending_node *pending_next_of(struct pending_table *table, bool receives,
				     const struct fiscope_obj *ep, size_t *cursor)
{
	for (; *cursor < slot_count(&table->hashes[receives]); ++*cursor) {
		struct pending *slot = &table->hashes[receives].slots[*cursor];

		if (slot->context != SLOT_CHAINED && slot->owner.ep != ep)
			continue;
		for (struct pending_node *node = chain_of(table, slot); node; node = node->next) {
			struct pending_node *found = duplicate_on(node, ep);

			if (found)
				return found;
		}
	}
	return NULL;
}

void pending_save_end(struct pending_table *table, struct record_transfer *saved,
		      struct fiscope_flight *flight, enum transfer_state state)
{
	if (state == TRANSFER_UNUSED)
		rings_take_back(&table->rings, saved);
	else
		STORE(saved->stamp, saved->stamp - transfer_state(saved) + state);
	if (unlikely(flight))
		STORE(flight->stamp, saved->stamp);
}

void pending_retire(struct pending_table *table, struct pending_node *node, bool receives,
		    enum transfer_state state)
{
	struct pending *slot = pending_slot(&table->hashes[receives], node->is.context);
	struct pending_node **link = &slot->owner.chain, *heir = node->next;

	while ((*link)->is.context != node->is.context)
		link = &(*link)->next;
	if (node->marks & MARK_DUPLICATE && node->newer != node) {
		heir = node->newer;
		heir->older = node->older;
		heir->older->newer = heir;
		if (*link == node)
			heir->next = node->next;
	}
	if (*link == node)
		*link = heir;
	if (!slot->owner.chain)
		slot->context = SLOT_FREE;
	pending_save_end(table, node->is.saved, node->flight, state);
	add_spare(table, node);
}
