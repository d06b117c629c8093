/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Address vectors. A peer is looked up on first use, so memory follows the peers really used. */

#include <string.h>

#include "prov/core/classes.h"
#include "prov/core/peer.h"

struct av {
	struct obj obj;
	struct map peers; /* by fi_addr_t, less its receive context */
	uint64_t addr_mask;
	/* Providers follow an fi_addr_t unchecked, so only those in this range are looked up. */
	uint64_t lowest;
	uint64_t beyond_highest;
	uint64_t size; /* insertions less removals */
	bool indexes_come_later; /* a table opened with FI_EVENT */
	bool has_strangers; /* a route was made for an address that could not be looked up */
	bool has_departed; /* peers may hold one without an address, which marks a removal */
	LIST_HEAD(, endpoint) users;
};

static int open_av(struct obj *obj, const struct fiscope_op *op)
{
	struct av *av = (struct av *)obj;
	const struct fi_av_attr *attr = op->av_attr;
	bool has_contexts = attr && attr->rx_ctx_bits > 0 && attr->rx_ctx_bits < 64;

	av->addr_mask = has_contexts ? UINT64_MAX >> attr->rx_ctx_bits : UINT64_MAX;
	av->lowest = UINT64_MAX;
	av->indexes_come_later = attr && attr->flags & FI_EVENT && attr->type == FI_AV_TABLE;
	/* Another process may have filled a named one. */
	if (attr && attr->name) {
		av->lowest = 0;
		av->beyond_highest = attr->count;
	}
	return 0;
}

void av_add_user(struct fiscope_obj *av, struct endpoint *ep)
{
	LIST_INSERT_HEAD(&((struct av *)av)->users, ep, in_av);
}

static void forget_routes(struct av *av)
{
	struct endpoint *ep;

	LIST_FOREACH (ep, &av->users, in_av)
		endpoint_forget_routes(&ep->obj.pub, NULL);
}

static size_t insertion_count(const struct fiscope_op *op)
{
	if (op->code == FISCOPE_OP_AV_INSERTSVC)
		return 1;
	return op->code == FISCOPE_OP_AV_INSERTSYM ? op->count * op->service_count : op->count;
}

static void unmark_departed(struct av *av)
{
	const struct fiscope_peer *peer;

	for (size_t cursor = 0; av->has_departed && (peer = map_next(&av->peers, &cursor));)
		if (!peer->len)
			peer_remember(&av->peers, peer->fi_addr, NULL);
	av->has_departed = false;
}

static void inserted(struct av *av, const struct fiscope_op *op)
{
	uint64_t lowest = av->lowest, beyond = av->beyond_highest;

	av->size += op->ret ? (uint64_t)op->ret : av->indexes_come_later * insertion_count(op);
	/* Only a table may be filled without results, or have them come later. Gaps fill first. */
	if (!op->addrs || (!op->ret && av->indexes_come_later)) {
		lowest = 0;
		beyond = max_u64(beyond, av->size);
		unmark_departed(av);
	}
	for (size_t i = 0; op->addrs && op->ret && i < insertion_count(op); i++) {
		if (op->addrs[i] == FI_ADDR_NOTAVAIL)
			continue;
		lowest = min_u64(lowest, op->addrs[i]);
		beyond = max_u64(beyond, op->addrs[i] + 1);
		if (av->has_departed)
			peer_remember(&av->peers, op->addrs[i], NULL);
	}
	STORE(av->lowest, lowest);
	STORE(av->beyond_highest, beyond);
	if (__atomic_exchange_n(&av->has_strangers, false, __ATOMIC_RELAXED))
		forget_routes(av);
}

/* A receive may still name a peer that has left, and that one must not be looked up again. */
static void removed(struct av *av, const struct fiscope_op *op)
{
	for (size_t i = 0; op->addrs && i < op->count; i++) {
		fi_addr_t addr = op->addrs[i] & av->addr_mask;

		if (!map_get(&av->peers, addr))
			continue;
		peer_remember(&av->peers, addr, peer_intern(av->obj.pub.addr_format, addr, "", 0));
		av->has_departed = true;
	}
	av->size -= min_u64(av->size, op->count);
	forget_routes(av);
}

static void after_av_call(struct obj *obj, struct fiscope_op *op)
{
	bool inserts = op->code == FISCOPE_OP_AV_INSERT || op->code == FISCOPE_OP_AV_INSERTSVC ||
		       op->code == FISCOPE_OP_AV_INSERTSYM;

	objs_lock();
	if (inserts && op->ret >= 0)
		inserted((struct av *)obj, op);
	else if (op->code == FISCOPE_OP_AV_REMOVE && !op->ret)
		removed((struct av *)obj, op);
	objs_unlock();
}

static bool may_look_up(const struct av *av, fi_addr_t addr)
{
	return !av->obj.closed && ORIGINAL(&av->obj, av)->lookup && addr >= LOAD(av->lowest) &&
	       addr < LOAD(av->beyond_highest);
}

const struct fiscope_peer *av_peer(struct fiscope_obj *pub, fi_addr_t addr)
{
	struct av *av = (struct av *)pub;
	const struct fiscope_peer *peer = map_get(&av->peers, addr & av->addr_mask);
	uint8_t address[LONGEST_ADDRESS];
	size_t len = sizeof(address);

	if (likely(peer && peer->len))
		return peer;
	addr &= av->addr_mask;
	memset(address, 0, sizeof(address));
	if (peer || !may_look_up(av, addr) ||
	    ORIGINAL(&av->obj, av)->lookup((struct fid_av *)pub->fid, addr, address, &len) ||
	    !len || len > sizeof(address)) {
		STORE(av->has_strangers, true);
		return peer_intern(pub->addr_format, addr, address, 0);
	}
	peer = peer_intern(pub->addr_format, addr, address, len);
	peer_remember(&av->peers, addr, peer);
	return peer;
}

static void release_av(struct obj *obj)
{
	map_free(&((struct av *)obj)->peers);
}

const struct obj_class av_class = {
	.size = sizeof(struct av),
	.tables = (const enum table_kind[]){ TABLE_av, TABLE_NONE },
	.open = open_av,
	.after = after_av_call,
	.release = release_av,
};
