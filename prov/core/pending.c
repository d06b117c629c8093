/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* pending.h explains a table's slots, chains and nodes, and rings.h its rings. */
#include "prov/core/pending.h"

#include "src/base/heap.h"
#include "src/system/signals.h"

/* With this many slots, no two cache lines of one 16 KiB region of contexts collide. */
#define FIRST_SLOT_COUNT 256
/* Random contexts cause one collision per this many slots in a hash that is a quarter full. */
#define SLOTS_PER_COLLISION 32
/* A hash stops growing once it has this many slots for each transfer that the rings can hold. */
#define SLOTS_PER_PLACE 2

struct node_chunk {
	struct node_chunk *next;
	struct pending_node nodes[];
};

struct pending_table no_table;

static const struct pending no_slot = { .context = SLOT_CHAINED };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* It guards the lists of tables. */
static struct pending_table *all_tables, *vacant_tables;
static uint64_t table_count;

static void make_empty(struct pending_table *table)
{
	for (size_t receives = 0; receives < 2; receives++) {
		table->hashes[receives] = (struct pending_hash){ (struct pending *)&no_slot, 0 };
		table->collisions[receives] = 0;
	}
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
		table->account = (struct fiscope_slots){ 0 };
	} else if ((table = heap_alloc(sizeof(*table)))) {
		table->next = all_tables;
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

static void free_slots(struct pending *slots)
{
	if (slots != &no_slot)
		heap_free(slots);
}

void pending_table_forget_parent(struct pending_table *table)
{
	free_slots(table->hashes[false].slots);
	free_slots(table->hashes[true].slots);
	rings_forget_parent(&table->rings);
	make_empty(table);
	table->inherited = false;
}

void pending_each_peer(void (*visit)(uint32_t peer_id))
{
	for (struct pending_table *table = LOAD_ACQUIRE(all_tables); table; table = table->next)
		rings_each_peer(&table->rings, visit);
}

static size_t slot_count(const struct pending_table *table, bool receives)
{
	return table->hashes[receives].mask / sizeof(struct pending) + 1;
}

ALWAYS_INLINE void add_to_chain(struct pending_table *table, bool receives, struct pending *slot,
				struct pending_node *node)
{
	node->next = slot->context == SLOT_CHAINED ? slot->chain : NULL;
	table->collisions[receives] += !!node->next;
	if (slot->context != SLOT_CHAINED)
		slot->context = SLOT_FREE;
	/* The table must be consistent wherever a signal handler jumps out. */
	SIGNAL_FENCE();
	slot->chain = node;
	SIGNAL_FENCE();
	slot->context = SLOT_CHAINED;
}

/* Doubles the hash. Transfers that had different slots still have different ones afterwards. */
static bool grow_hash(struct pending_table *table, bool receives)
{
	static struct record_transfer nowhere;
	size_t old_count = slot_count(table, receives);
	size_t count = max_u64(2 * old_count, FIRST_SLOT_COUNT);
	struct pending *old = table->hashes[receives].slots;
	struct pending *slots = heap_alloc(count * sizeof(*slots));

	/* A hash that cannot grow only gets longer chains. */
	table->collisions[receives] = 0;
	if (!slots)
		return false;
	/* A free slot's pointers are safe to follow, in case a job's context is SLOT_FREE. */
	for (size_t i = 0; i < count; i++)
		slots[i] = (struct pending){ SLOT_FREE, &nowhere, &table->unstored, { NULL } };
	table->hashes[receives] = (struct pending_hash){ slots, (count - 1) * sizeof(*slots) };
	for (size_t i = 0; i < old_count; i++) {
		if (old[i].context == SLOT_CHAINED) {
			for (struct pending_node *node = old[i].chain, *next; node; node = next) {
				next = node->next;
				add_to_chain(table, receives,
					     pending_slot(table, receives, node->is.context), node);
			}
		} else if (old[i].context != SLOT_FREE) {
			*pending_slot(table, receives, old[i].context) = old[i];
		}
	}
	free_slots(old);
	return true;
}

static void add_spare(struct pending_table *table, struct pending_node *node)
{
	SIGNAL_FENCE();
	node->next = table->spares;
	SIGNAL_FENCE();
	table->spares = node;
}

/*
 * A node is allocated for each entry of the ring, so that any transfer can be moved to a chain at
 * any time.
 */
static bool add_ring(struct pending_table *table)
{
	if (table->node_count <= table->rings.capacity + 1) {
		size_t count = rings_size() + !table->node_count;
		struct node_chunk *chunk =
			heap_alloc(sizeof(*chunk) + count * sizeof(chunk->nodes[0]));

		if (!chunk)
			return false;
		chunk->next = table->chunks;
		table->chunks = chunk;
		table->node_count += count;
		while (count)
			add_spare(table, &chunk->nodes[--count]);
	}
	for (size_t receives = 0; receives < 2; receives++)
		if (table->hashes[receives].slots == &no_slot && !grow_hash(table, receives))
			return false;
	return rings_add(&table->rings);
}

static NOINLINE bool find_place(struct pending_table *table)
{
	bool added = false;
	struct deferral signals;

	if (rings_find_place(&table->rings))
		return true;
	if (rings_may_grow(&table->rings)) {
		signals_defer(&signals);
		added = add_ring(table);
		signals_resume(&signals);
	}
	return added || rings_find_any_place(&table->rings);
}

/*
 * Each hash grows only when its own contexts collide. The hash of a job's few transmits then stays
 * in the cache, however many receives the job has posted.
 */
static bool is_crowded(const struct pending_table *table, bool receives)
{
	size_t count = slot_count(table, receives);

	return table->collisions[receives] > (ssize_t)(count / SLOTS_PER_COLLISION) &&
	       count < SLOTS_PER_PLACE * table->rings.capacity;
}

static NOINLINE void spread_out(struct pending_table *table, bool receives)
{
	struct deferral signals;

	signals_defer(&signals);
	grow_hash(table, receives);
	signals_resume(&signals);
}

bool pending_make_room(struct pending_table *table, bool receives)
{
	if (unlikely(is_crowded(table, receives)))
		spread_out(table, receives);
	return rings_next_free(&table->rings) || find_place(table);
}

ALWAYS_INLINE struct pending_node *take_node(struct pending_table *table, struct pending transfer)
{
	struct pending_node *node = table->spares;

	table->spares = node->next;
	node->is = transfer;
	node->marks = 0;
	node->weight = 0;
	return node;
}

/* Returns the slot's chain, after moving into it any transfer that the slot holds directly. */
ALWAYS_INLINE struct pending_node *chain_of(struct pending_table *table, bool receives,
					    struct pending *slot)
{
	if (slot->context == SLOT_CHAINED)
		return slot->chain;
	if (slot->context == SLOT_FREE || !table->spares)
		return NULL;
	add_to_chain(table, receives, slot, take_node(table, *slot));
	return slot->chain;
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
	node->marks |= MARK_DUPLICATE;
	node->newer = oldest;
	node->older = oldest->older;
	SIGNAL_FENCE();
	oldest->marks |= MARK_DUPLICATE;
	node->older->newer = node;
	oldest->older = node;
}

struct pending_node *pending_chain(struct pending_table *table, bool receives,
				   struct pending transfer)
{
	struct pending *slot = pending_slot(table, receives, transfer.context);
	struct pending_node *oldest, *node;

	if (!table->spares || !table->spares->next)
		return NULL;
	oldest = find_in_chain(chain_of(table, receives, slot), transfer.context);
	node = take_node(table, transfer);
	if (oldest)
		add_duplicate(oldest, node);
	else
		add_to_chain(table, receives, slot, node);
	return node;
}

void pending_collide(struct pending_table *table, bool receives, struct pending transfer)
{
	pending_chain(table, receives, transfer);
	if (unlikely(is_crowded(table, receives)))
		spread_out(table, receives);
}

struct pending_node *pending_oldest(struct pending_table *table, bool receives, uint64_t context)
{
	struct pending *slot = pending_slot(table, receives, context);

	if (!pending_may_hold(table, receives, context))
		return NULL;
	return find_in_chain(chain_of(table, receives, slot), context);
}

/* The search starts at the newest duplicate, since the callers have just posted theirs. */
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

	while (node->is.ep != ep) {
		node = node->marks & MARK_DUPLICATE ? node->newer : oldest;
		if (node == oldest)
			return NULL;
	}
	return node;
}

struct pending_node *pending_next_of(struct pending_table *table, bool receives,
				     const struct fiscope_obj *ep, size_t *cursor)
{
	for (; *cursor < slot_count(table, receives); ++*cursor) {
		struct pending *slot = &table->hashes[receives].slots[*cursor];

		if (slot->context != SLOT_CHAINED && slot->ep != ep)
			continue;
		for (struct pending_node *node = chain_of(table, receives, slot); node;
		     node = node->next) {
			struct pending_node *found = duplicate_on(node, ep);

			if (found)
				return found;
		}
	}
	return NULL;
}

void pending_retire(struct pending_table *table, struct pending_node *node, bool receives,
		    enum transfer_state state)
{
	struct pending *slot = pending_slot(table, receives, node->is.context);
	struct pending_node **link = &slot->chain, *successor = node->next;

	while ((*link)->is.context != node->is.context)
		link = &(*link)->next;
	if (node->marks & MARK_DUPLICATE && node->newer != node) {
		successor = node->newer;
		successor->older = node->older;
		successor->older->newer = successor;
		if (*link == node)
			successor->next = node->next;
	} else {
		table->collisions[receives] -= !!slot->chain->next;
	}
	if (*link == node)
		*link = successor;
	if (!slot->chain)
		slot->context = SLOT_FREE;
	rings_end(&table->rings, node->is.saved, state);
	add_spare(table, node);
}
