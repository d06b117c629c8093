/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/av.h"

#include <pthread.h>
#include <stdlib.h>

#include "src/base/map.h"

/*
 * A large job inserts every rank and talks to few, so only this many peers' ranks are looked up at
 * insertion. The rest are looked up on first use.
 */
#define RANKS_FOUND_AHEAD 256
#define LONGEST_ADDRESS 256

struct addresses {
	pthread_mutex_t lock; /* Only writers take the lock. */
	struct map inserted;
	fi_addr_t next_index;
	size_t ranks_found;
	bool known; /* This is false for an FI_EVENT vector, which reports its addresses later. */
};

int av_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	struct addresses *addresses = STATE_IN(obj->slots) = calloc(1, sizeof(*addresses));

	if (!addresses)
		return -FI_ENOMEM;
	pthread_mutex_init(&addresses->lock, NULL);
	addresses->known = !op->av_attr || !(op->av_attr->flags & FI_EVENT);
	return 0;
}

void av_closed(struct fiscope_obj *obj)
{
	struct addresses *addresses = STATE_IN(obj->slots);

	pthread_mutex_destroy(&addresses->lock);
	map_free(&addresses->inserted);
	free(addresses);
}

static size_t addresses_named(const struct fiscope_op *op)
{
	if (op->code == FISCOPE_OP_AV_INSERTSVC)
		return 1;
	return op->code == FISCOPE_OP_AV_INSERTSYM ? op->count * op->service_count : op->count;
}

/* If the application asks for no fi_addr_t values, an FI_AV_TABLE assigns them in order. */
void av_changed(const struct fiscope_op *op)
{
	struct addresses *addresses = STATE_IN(op->obj->slots);
	bool removes = op->code == FISCOPE_OP_AV_REMOVE;
	size_t count = op->addrs ? addresses_named(op) : (size_t)op->ret;

	if (!addresses->known || op->ret < !removes)
		return;
	pthread_mutex_lock(&addresses->lock);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t addr = op->addrs ? op->addrs[i] : addresses->next_index;

		if (addr == FI_ADDR_NOTAVAIL)
			continue;
		map_put(&addresses->inserted, addr, removes ? NULL : addresses);
		addresses->next_index += !removes && addr == addresses->next_index;
	}
	pthread_mutex_unlock(&addresses->lock);
}

bool av_reaches(const struct fiscope_obj *ep, fi_addr_t addr)
{
	return ep->av && ep->ep_type != FI_EP_MSG &&
	       map_get(&((struct addresses *)STATE_IN(ep->av->slots))->inserted, addr);
}

void av_find_ranks(const struct fiscope_op *insertion)
{
	struct addresses *addresses = STATE_IN(insertion->obj->slots);
	size_t count = insertion->addrs && insertion->ret > 0 ? addresses_named(insertion) : 0;

	if (ATOMIC_ADD(addresses->ranks_found, count) > RANKS_FOUND_AHEAD)
		return;
	for (size_t i = 0; i < count; i++) {
		char address[LONGEST_ADDRESS] = "";
		struct fiscope_peer peer = { .addr_format = insertion->obj->addr_format,
					     .len = sizeof(address),
					     .address = address };

		if (insertion->addrs[i] != FI_ADDR_NOTAVAIL &&
		    !fi_av_lookup((struct fid_av *)insertion->obj->fid, insertion->addrs[i],
				  address, &peer.len) &&
		    peer.len <= sizeof(address))
			fiscope_peer_rank(&peer);
	}
}
