/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/peers.h"

#include <pthread.h>

#include "prov/perf/parts.h"
#include "src/base/hash_set.h"
#include "src/base/heap.h"

#define BUSIEST_KEPT 1024
/* When peers are ranked by traffic, each transfer adds this many bytes. */
#define BYTES_PER_TRANSFER 64

struct owned_block {
	uint64_t key;
	enum block_type type;
	size_t size; /* The size leaves out the block's padding. */
	struct block *block;
	struct owned_block *next;
};

struct peer {
	struct hash_link in_alive;
	uint64_t traffic; /* The traffic is summed when the peer is removed. */
	struct owned_block *blocks;
};

static struct peers {
	pthread_mutex_t lock;
	struct hash_set alive; /* The key is the peer's id. */
	struct owned_block *spares[BLOCK_TYPE_COUNT];
	struct peer *kept[BUSIEST_KEPT]; /* This is a min-heap by traffic. */
	size_t kept_count;
} peers = { .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };

static struct peer *find_peer(uint32_t id)
{
	return (struct peer *)hash_set_find(&peers.alive, id, NULL);
}

static void *find_block(const struct peer *peer, uint64_t key)
{
	for (struct owned_block *owned = peer->blocks; owned; owned = owned->next)
		if (owned->key == key)
			return owned->block;
	return NULL;
}

/* The type is written last, since readers skip a block while it is BLOCK_NONE. */
static struct owned_block *reuse_block(const struct new_block *contents)
{
	struct owned_block **link = &peers.spares[contents->type], *owned;

	while (*link && (*link)->size != contents->fixed_size + contents->tail_size)
		link = &(*link)->next;
	if (!(owned = *link))
		return NULL;
	*link = owned->next;
	memcpy(owned->block + 1, (const struct block *)contents->fixed + 1,
	       contents->fixed_size - sizeof(struct block));
	if (contents->tail_size)
		memcpy((char *)owned->block + contents->fixed_size, contents->tail,
		       contents->tail_size);
	STORE_RELEASE(owned->block->type, contents->type);
	return owned;
}

/* If memory runs out, the block is still added, but it can never be reused. */
static void *add_block(struct peer *peer, uint64_t key, const struct new_block *contents)
{
	struct owned_block *owned = reuse_block(contents);

	if (!owned) {
		owned = heap_alloc(sizeof(*owned));
		if (!owned)
			return writer_intern(key, contents);
		*owned = (struct owned_block){ .type = contents->type,
					       .size = contents->fixed_size + contents->tail_size,
					       .block = writer_append(contents) };
	}
	if (!owned->block) {
		heap_free(owned);
		return NULL;
	}
	owned->key = key;
	owned->next = peer->blocks;
	peer->blocks = owned;
	return owned->block;
}

static void *find_or_add(uint32_t peer_id, uint64_t key, const struct new_block *contents)
{
	struct peer *peer = NULL;
	void *block = NULL;

	if (peer_id) {
		pthread_mutex_lock(&peers.lock);
		peer = find_peer(peer_id);
		block = peer ? find_block(peer, key) : NULL;
		if (peer && !block && contents)
			block = add_block(peer, key, contents);
		pthread_mutex_unlock(&peers.lock);
	}
	if (peer)
		return block;
	return contents ? writer_intern(key, contents) : writer_find(key);
}

void *peers_find(uint32_t peer_id, uint64_t key)
{
	return find_or_add(peer_id, key, NULL);
}

void *peers_intern(uint32_t peer_id, uint64_t key, const struct new_block *contents)
{
	return find_or_add(peer_id, key, contents);
}

void peers_add(const struct fiscope_peer *added)
{
	struct record_peer block = { .id = added->id,
				     .addr_format = added->addr_format,
				     .fi_addr = added->fi_addr,
				     .len = (uint32_t)added->len };
	struct peer *peer;

	pthread_mutex_lock(&peers.lock);
	if (!find_peer(added->id) && (peer = heap_alloc(sizeof(*peer))))
		hash_set_add(&peers.alive, &peer->in_alive, added->id);
	pthread_mutex_unlock(&peers.lock);
	peers_intern(added->id, block_key(BLOCK_PEER, 0, added->id),
		     NEW_BLOCK(BLOCK_PEER, block, .tail = added->address, .tail_size = added->len));
}

static bool merge_counts(const struct record_counts *counts)
{
	struct record_counts empty = { .category = counts->category, .domain = counts->domain },
			     *sum;

	empty.category.peer = PEER_REMOVED;
	sum = writer_intern(block_key(BLOCK_COUNTS, counts->domain, category_bits(empty.category)),
			    NEW_BLOCK(BLOCK_COUNTS, empty));
	if (!sum)
		return false;
#define ADD(member) OWNER_ADD(sum->member, counts->member)
	ADD(totals.count);
	ADD(totals.bytes);
	ADD(totals.completed);
	ADD(totals.received);
	ADD(totals.tag_sum);
	ADD(eagain);
	ADD(errors);
	ADD(untracked);
	ADD(ambiguous);
	ADD(abandoned);
	ADD(latency_weight);
	ADD(latency_sum);
	ADD(pmu_weight);
	ADD(pmu_sum);
#undef ADD
	sum->lengths_unknown |= counts->lengths_unknown;
	return true;
}

static bool merge_error(const struct record_error *error)
{
	struct record_error first = *error, *sum;

	first.category.peer = PEER_REMOVED;
	first.count = 0;
	sum = writer_intern(block_key(BLOCK_ERROR,
				      (uint64_t)error->error << 1 | !!error->in_completion,
				      category_bits(first.category)),
			    NEW_BLOCK(BLOCK_ERROR, first));
	if (!sum)
		return false;
	OWNER_ADD(sum->count, error->count);
	atomic_raise(&sum->last, error->last);
	return true;
}

/* Merges a peer's blocks into PEER_REMOVED. A block stays if the record has no space for that. */
static void merge_peer(struct peer *peer)
{
	for (struct owned_block *owned = peer->blocks, *next; owned; owned = next) {
		next = owned->next;
		if ((owned->type == BLOCK_COUNTS && !merge_counts((void *)owned->block)) ||
		    (owned->type == BLOCK_ERROR && !merge_error((void *)owned->block))) {
			heap_free(owned);
			continue;
		}
		STORE(owned->block->type, BLOCK_NONE);
		memset(owned->block + 1, 0, owned->size - sizeof(struct block));
		owned->next = peers.spares[owned->type];
		peers.spares[owned->type] = owned;
	}
	heap_free(peer);
}

/*
 * Adds a removed peer to peers.kept. If that is full, returns the least busy peer, which drops out.
 */
static struct peer *keep_busiest(struct peer *peer)
{
	struct peer **heap = peers.kept, *least;
	size_t at = peers.kept_count;

	if (at < BUSIEST_KEPT) {
		for (peers.kept_count++; at && heap[(at - 1) / 2]->traffic > peer->traffic;
		     at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
		heap[at] = peer;
		return NULL;
	}
	least = heap[0];
	if (peer->traffic <= least->traffic)
		return peer;
	at = 0;
	for (size_t child = 1; child < BUSIEST_KEPT; at = child, child = 2 * at + 1) {
		child +=
			child + 1 < BUSIEST_KEPT && heap[child + 1]->traffic < heap[child]->traffic;
		if (heap[child]->traffic >= peer->traffic)
			break;
		heap[at] = heap[child];
	}
	heap[at] = peer;
	return least;
}

void peers_removed(const struct fiscope_peer *removed)
{
	struct peer *peer;

	pthread_mutex_lock(&peers.lock);
	peer = find_peer(removed->id);
	if (peer) {
		hash_set_remove(&peers.alive, &peer->in_alive);
		for (struct owned_block *owned = peer->blocks; owned; owned = owned->next) {
			const struct record_counts *counts = (void *)owned->block;

			if (owned->type == BLOCK_COUNTS)
				peer->traffic += counts->totals.bytes +
						 counts->totals.count * BYTES_PER_TRANSFER;
		}
		peer = keep_busiest(peer);
	}
	if (peer)
		merge_peer(peer);
	pthread_mutex_unlock(&peers.lock);
}

/* Nothing is freed, since a signal handler that forks may return to a look-up. */
void peers_forked(void)
{
	static void *inherited[2] UNUSED;

	STORE(inherited[0], peers.alive.buckets);
	STORE(inherited[1], peers.alive.only_bucket);
	peers = (struct peers){ .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };
}

/* If longjmp() left this error-checking mutex locked, the lock fails and the unlock frees it. */
void peers_call_left(void)
{
	pthread_mutex_lock(&peers.lock);
	pthread_mutex_unlock(&peers.lock);
}
