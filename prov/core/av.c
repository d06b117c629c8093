/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/av.h"

#include <string.h>

#include "prov/core/peer.h"

/*
 * An address of the lnx provider is a header of this size, and then the address of the first
 * provider that it links. The header's last 8 bytes give the length of that first address.
 */
#define LNX_HEADER_SIZE 144
#define LNX_LONGEST_LINK_ADDRESS 64

struct av {
	struct obj obj;
	struct map peers; /* The key is the fi_addr_t without its receive context. */
	struct removals removals;
	/*
	 * Providers do not validate an fi_addr_t, so only those from lowest up to beyond_highest
	 * are passed to fi_av_lookup().
	 */
	uint64_t lowest;
	uint64_t beyond_highest;
	uint64_t size; /* This is the number of insertions less that of removals. */
	size_t address_len; /* The length is 0 if unknown. */
	enum { LOOKUP_UNTRIED, LOOKUP_WORKS, LOOKUP_MISSING } lookup;
	/* The AV is an FI_AV_TABLE with FI_EVENT, whose insertions finish asynchronously. */
	bool indexes_come_later;
	/*
	 * The look-up of some address failed. Endpoints may have cached that result (kinds.h), so
	 * the next insertion invalidates their caches.
	 */
	bool has_unknown_addrs;
	bool has_removed; /* The map of peers may hold removed_peer. */
	LIST_HEAD(, kinds) users;
};

/* This marks a removed address. A receive may still name one, and it must not be looked up again. */
static const struct fiscope_peer removed_peer;

/* Under this flag a completion's source is a value of the application's, such as a pointer. */
#define AV_USER_ID (1ULL << 41)

static void note_user_ids(struct av *av, uint64_t flags)
{
	if (flags & AV_USER_ID)
		STORE(obj_from(av->obj.pub.parent)->has_user_ids, true);
}

static int open_av(struct obj *obj, const struct fiscope_op *op)
{
	struct av *av = (struct av *)obj;
	const struct fi_av_attr *attr = op->av_attr;
	bool has_contexts = attr && attr->rx_ctx_bits > 0 && attr->rx_ctx_bits < 64;

	av->removals.addr_mask = has_contexts ? UINT64_MAX >> attr->rx_ctx_bits : UINT64_MAX;
	av->lowest = UINT64_MAX;
	note_user_ids(av, attr ? attr->flags : 0);
	av->indexes_come_later = attr && attr->flags & FI_EVENT && attr->type == FI_AV_TABLE;
	/* Another process may have filled an address vector that has a name. */
	if (attr && attr->name) {
		av->lowest = 0;
		av->beyond_highest = attr->count;
	}
	return 0;
}

void av_add_user(struct fiscope_obj *pub, struct kinds *kinds)
{
	struct av *av = (struct av *)pub;

	LIST_INSERT_HEAD(&av->users, kinds, in_av);
	STORE_RELEASE(kinds->removals, &av->removals);
	kinds_outdate(kinds);
}

void av_set_address_len(struct fiscope_obj *av, size_t len)
{
	STORE(((struct av *)av)->address_len, len);
}

static void tell_users(struct av *av, void (*tell)(struct kinds *kinds))
{
	struct kinds *kinds;

	LIST_FOREACH (kinds, &av->users, in_av)
		tell(kinds);
}

static int look_up(const struct av *av, fi_addr_t addr, uint8_t *address, size_t *len)
{
	const struct fi_ops_av *ops = ORIGINAL(&av->obj, av);

	*len = LONGEST_ADDRESS;
	memset(address, 0, *len);
	return ops->lookup ? ops->lookup((struct fid_av *)av->obj.pub.fid, addr, address, len) :
			     -FI_ENOSYS;
}

/*
 * lnx has no fi_av_lookup(), its fi_getname() gives no length, and its addresses vary in length. So
 * when one call inserts several, only the first (n == 0) can be located. The peer is identified by
 * the lnx header and the first linked provider's address.
 */
static void take_lnx_address(struct av *av, const struct fiscope_op *op, size_t n)
{
	uint64_t first_len;

	memcpy(&first_len, (const char *)op->buf + LNX_HEADER_SIZE - sizeof(first_len),
	       sizeof(first_len));
	if (!n && first_len <= LNX_LONGEST_LINK_ADDRESS)
		peer_put(&av->peers, op->addrs[0],
			 peer_hold(av->obj.pub.addr_format, op->addrs[0], op->buf,
				   LNX_HEADER_SIZE + first_len));
}

/* Where the provider has no fi_av_lookup(), an insertion is the only time to see an address. */
static void take_address(struct av *av, const struct fiscope_op *op, size_t n)
{
	size_t len = LOAD(av->address_len), found_len;
	uint8_t address[LONGEST_ADDRESS];

	if (op->code == FISCOPE_OP_AV_INSERT && !strcmp(av->obj.pub.provider, "lnx")) {
		take_lnx_address(av, op, n);
		return;
	}
	if (op->code != FISCOPE_OP_AV_INSERT || !len || av->obj.pub.addr_format == FI_ADDR_STR)
		return;
	if (av->lookup == LOOKUP_UNTRIED)
		av->lookup = look_up(av, op->addrs[n], address, &found_len) == -FI_ENOSYS ?
				     LOOKUP_MISSING :
				     LOOKUP_WORKS;
	if (av->lookup == LOOKUP_MISSING)
		peer_put(&av->peers, op->addrs[n],
			 peer_hold(av->obj.pub.addr_format, op->addrs[n],
				   (const char *)op->buf + n * len, len));
}

static size_t insertion_count(const struct fiscope_op *op)
{
	if (op->code == FISCOPE_OP_AV_INSERTSVC)
		return 1;
	return op->code == FISCOPE_OP_AV_INSERTSYM ? op->count * op->service_count : op->count;
}

static void unmark_removed(struct av *av)
{
	const struct map_table *table = av->peers.table;

	for (size_t i = 0; av->has_removed && table && i <= table->mask; i++)
		if (table->entries[i].value == &removed_peer)
			peer_put(&av->peers, table->entries[i].key, NULL);
	av->has_removed = false;
}

static void inserted(struct av *av, const struct fiscope_op *op)
{
	uint64_t lowest = av->lowest, beyond = av->beyond_highest;

	note_user_ids(av, op->flags);
	av->size += op->ret ? (uint64_t)op->ret : av->indexes_come_later * insertion_count(op);
	/*
	 * Only an FI_AV_TABLE may return no addresses, or return them later. It reuses free indexes
	 * first, so a new index is below av->size.
	 */
	if (!op->addrs || (!op->ret && av->indexes_come_later)) {
		lowest = 0;
		beyond = max_u64(beyond, av->size);
		unmark_removed(av);
	}
	for (size_t i = 0; op->addrs && op->ret && i < insertion_count(op); i++) {
		if (op->addrs[i] == FI_ADDR_NOTAVAIL)
			continue;
		lowest = min_u64(lowest, op->addrs[i]);
		beyond = max_u64(beyond, op->addrs[i] + 1);
		if (map_get(&av->peers, op->addrs[i]) == &removed_peer)
			peer_put(&av->peers, op->addrs[i], NULL);
		take_address(av, op, i);
	}
	STORE(av->lowest, lowest);
	STORE(av->beyond_highest, beyond);
	if (__atomic_exchange_n(&av->has_unknown_addrs, false, __ATOMIC_RELAXED))
		tell_users(av, kinds_outdate);
}

static void removed(struct av *av, const struct fiscope_op *op)
{
	for (size_t i = 0; op->addrs && i < op->count; i++) {
		fi_addr_t addr = op->addrs[i] & av->removals.addr_mask;

		STORE_RELEASE(av->removals.addrs[av->removals.count % REMOVALS_KEPT], addr);
		__atomic_add_fetch(&av->removals.count, 1, __ATOMIC_SEQ_CST);
		if (!map_get(&av->peers, addr))
			continue;
		peer_put(&av->peers, addr, &removed_peer);
		av->has_removed = true;
	}
	av->size -= min_u64(av->size, op->count);
	tell_users(av, kinds_close_fast_path);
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
	return !av->obj.closed && addr >= LOAD(av->lowest) && addr < LOAD(av->beyond_highest);
}

const struct fiscope_peer *av_peer(struct fiscope_obj *pub, fi_addr_t addr)
{
	struct av *av = (struct av *)pub;
	const struct fiscope_peer *peer = map_get(&av->peers, addr & av->removals.addr_mask);
	uint8_t address[LONGEST_ADDRESS];
	size_t len;

	if (likely(peer && peer->len))
		return peer;
	addr &= av->removals.addr_mask;
	if (peer || !may_look_up(av, addr) || look_up(av, addr, address, &len) || !len ||
	    len > sizeof(address)) {
		STORE(av->has_unknown_addrs, true);
		return peer_hold(pub->addr_format, addr, "", 0);
	}
	peer = peer_hold(pub->addr_format, addr, address, len);
	peer_put(&av->peers, addr, peer);
	return peer;
}

static void release_av(struct obj *obj)
{
	struct av *av = (struct av *)obj;
	const struct fiscope_peer *peer;

	for (size_t cursor = 0; (peer = map_next(&av->peers, &cursor));)
		peer_release(peer);
	map_free(&av->peers);
}

const struct obj_class av_class = {
	.size = sizeof(struct av),
	.tables = (const enum table_kind[]){ TABLE_av, TABLE_NONE },
	.open = open_av,
	.after = after_av_call,
	.release = release_av,
};
