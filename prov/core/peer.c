/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer is released when its reference count, holds, falls to 0. It is freed later, once no table
 * of pending transfers (pending.h) names it.
 */
#include "prov/core/peer.h"

#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/pending.h"
#include "prov/core/warn.h"
#include "src/base/hash_set.h"
#include "src/base/heap.h"

/* Released peers are scanned for freeing each time that this many more have been released. */
#define RELEASED_BATCH 4096

struct peer {
	struct fiscope_peer pub;
	struct hash_link in_set;
	size_t holds;
	bool listed; /* The peer is on the released list, though it may be held again. */
	bool in_table; /* A pending table names the peer. */
	struct peer *next_released;
};

static struct peers {
	pthread_mutex_t lock;
	struct hash_set all; /* The key is the address. */
	uint32_t last_id;
	struct peer *released;
	size_t newly_released;
	struct map by_id; /* This holds the released peers during a scan. */
} peers = { .lock = PTHREAD_MUTEX_INITIALIZER };

void peers_lock(void)
{
	pthread_mutex_lock(&peers.lock);
}

void peers_unlock(void)
{
	pthread_mutex_unlock(&peers.lock);
}

void peers_forked(void)
{
	peers.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* A peer whose address is unknown is identified by its fi_addr_t. */
static uint64_t key_of(const struct fiscope_peer *peer)
{
	return peer->len ? hash_bytes(peer->address, peer->len) : peer->fi_addr;
}

static struct peer *find(const struct fiscope_peer *wanted)
{
	uint64_t key = key_of(wanted);

	for (struct hash_link *link = NULL; (link = hash_set_find(&peers.all, key, link));) {
		struct peer *peer = CONTAINER_OF(link, struct peer, in_set);

		if (peer->pub.addr_format == wanted->addr_format && peer->pub.len == wanted->len &&
		    !memcmp(peer->pub.address, wanted->address, wanted->len))
			return peer;
	}
	return NULL;
}

static void note_in_table(uint32_t peer_id)
{
	struct peer *peer = map_get(&peers.by_id, peer_id);

	if (peer)
		peer->in_table = true;
}

/* Takes the released peers that no pending table names out of the set, and returns their list. */
static struct peer *take_unused(void)
{
	struct peer *unused = NULL, **link = &peers.released, *peer;

	peers.newly_released = 0;
	for (peer = peers.released; peer; peer = peer->next_released)
		peer->in_table = map_put(&peers.by_id, peer->pub.id, peer) != 0;
	pending_each_peer(note_in_table);
	map_free(&peers.by_id);
	while ((peer = *link)) {
		if (!peer->holds && peer->in_table) {
			link = &peer->next_released;
			continue;
		}
		*link = peer->next_released;
		peer->listed = false;
		if (peer->holds)
			continue;
		hash_set_remove(&peers.all, &peer->in_set);
		peer->next_released = unused;
		unused = peer;
	}
	return unused;
}

static struct peer *add(const struct fiscope_peer *wanted)
{
	struct peer *peer = heap_alloc(sizeof(*peer) + wanted->len);

	if (!peer)
		return NULL;
	*peer = (struct peer){ .pub = *wanted };
	peer->pub.id = ++peers.last_id;
	peer->pub.address = memcpy(peer + 1, wanted->address, wanted->len);
	hash_set_add(&peers.all, &peer->in_set, key_of(wanted));
	return peer;
}

const struct fiscope_peer *peer_hold(uint32_t addr_format, fi_addr_t fi_addr, const void *address,
				     size_t len)
{
	struct fiscope_peer wanted = { 0, addr_format, fi_addr, len, address };
	struct peer *known, *peer, *unused = NULL;

	peers_lock();
	known = find(&wanted);
	peer = known ? known : add(&wanted);
	if (peer)
		peer->holds++;
	if (!known && peers.newly_released >= RELEASED_BATCH)
		unused = take_unused();
	peers_unlock();
	for (struct peer *next; unused; unused = next) {
		next = unused->next_released;
		chain_peer_removed(&unused->pub);
		heap_free(unused);
	}
	if (!peer)
		warn_no_memory();
	return peer ? &peer->pub : NULL;
}

static void release(const struct fiscope_peer *pub)
{
	struct peer *peer = (struct peer *)pub;

	if (!pub || !pub->len || --peer->holds || peer->listed)
		return;
	peer->listed = true;
	peer->next_released = peers.released;
	peers.released = peer;
	peers.newly_released++;
}

void peer_release(const struct fiscope_peer *peer)
{
	peers_lock();
	release(peer);
	peers_unlock();
}

/*
 * If map_put() finds no memory, the address is looked up again later and the peer is never freed.
 */
void peer_put(struct map *map, fi_addr_t fi_addr, const struct fiscope_peer *peer)
{
	peers_lock();
	release(map_get(map, fi_addr));
	map_put(map, fi_addr, (void *)peer);
	peers_unlock();
}
