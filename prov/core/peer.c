/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/peer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "prov/core/chain.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map peers;
static uint32_t last_id;

static bool is_same(const struct fiscope_peer *peer, const struct fiscope_peer *wanted)
{
	if (peer->len != wanted->len || peer->addr_format != wanted->addr_format)
		return false;
	return peer->len ? !memcmp(peer->address, wanted->address, peer->len) :
			   peer->fi_addr == wanted->fi_addr;
}

/* Leaves *key at the peer's key, or at a free one. */
static struct fiscope_peer *find(const struct fiscope_peer *wanted, uint64_t *key)
{
	struct fiscope_peer *peer;

	while ((peer = map_get(&peers, *key)) && !is_same(peer, wanted))
		++*key;
	return peer;
}

static struct fiscope_peer *add(const struct fiscope_peer *wanted, uint64_t key)
{
	struct fiscope_peer *peer = malloc(sizeof(*peer) + wanted->len);

	if (!peer)
		return NULL;
	*peer = *wanted;
	peer->id = ++last_id;
	peer->address = memcpy(peer + 1, wanted->address, wanted->len);
	if (!map_put(&peers, key, peer))
		return peer;
	free(peer);
	return NULL;
}

const struct fiscope_peer *peer_intern(uint32_t addr_format, fi_addr_t fi_addr, const void *address,
				       size_t len)
{
	struct fiscope_peer wanted = { 0, addr_format, fi_addr, len, address };
	uint64_t key = len ? hash_bytes(address, len) : hash_u64(fi_addr);
	struct fiscope_peer *peer = find(&wanted, &key);

	if (peer)
		return peer;
	pthread_mutex_lock(&lock);
	peer = find(&wanted, &key);
	if (!peer)
		peer = add(&wanted, key);
	pthread_mutex_unlock(&lock);
	if (!peer)
		warn_no_memory();
	return peer;
}

/* A failure only costs another look-up. */
void peer_remember(struct map *map, fi_addr_t fi_addr, const struct fiscope_peer *peer)
{
	pthread_mutex_lock(&lock);
	map_put(map, fi_addr, (void *)peer);
	pthread_mutex_unlock(&lock);
}

void peers_before_fork(void)
{
	pthread_mutex_lock(&lock);
}

void peers_after_fork(void)
{
	pthread_mutex_unlock(&lock);
}
