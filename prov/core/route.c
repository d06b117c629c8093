/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Works out who a transfer is with, where it is counted, and whether it will complete. */

#include "prov/core/chain.h"
#include "prov/core/classes.h"
#include "prov/core/peer.h"

/* Capabilities of libfabric 2; these bits meant other things, though not in caps, before. */
#define TAGGED_DIRECTED_RECV (1ULL << 45)
#define TAGGED_MULTI_RECV (1ULL << 46)
/* From 1.20: a receive's source is the handle of an authorization key. */
#define AUTH_KEY (1ULL << 57)

static bool has_new_cap(const struct fiscope_obj *ep, uint64_t cap)
{
	return ep->caps & cap && FI_MAJOR(fi_version()) >= 2;
}

static const struct fiscope_peer *connected_peer(struct endpoint *ep)
{
	const struct fiscope_peer *peer = LOAD_ACQUIRE(ep->connected_peer);
	const struct fi_ops_cm *cm = ORIGINAL(&ep->obj, cm);
	uint8_t address[LONGEST_ADDRESS] = { 0 };
	size_t len = sizeof(address);

	if (peer || !LOAD(ep->connecting) || !cm->getpeer ||
	    cm->getpeer((struct fid_ep *)ep->obj.pub.fid, address, &len) || len > sizeof(address))
		return peer;
	peer = peer_intern(ep->obj.pub.addr_format, FI_ADDR_NOTAVAIL, address, len);
	STORE_RELEASE(ep->connected_peer, peer);
	return peer;
}

const struct fiscope_peer *fiscope_peer_of(struct fiscope_obj *ep, fi_addr_t addr)
{
	if (ep->ep_type == FI_EP_MSG)
		return connected_peer(unaliased(ep));
	return ep->av && addr != FI_ADDR_UNSPEC ? av_peer(ep->av, addr) : NULL;
}

/* Without directed receives a source is ignored, and callers pass anything. */
static bool names_a_peer(const struct fiscope_op *op, unsigned int traits, uint64_t flags)
{
	if (traits & FISCOPE_COLLECTIVE || flags & FI_MULTICAST)
		return false;
	if (!(traits & FISCOPE_RECV) || op->obj->ep_type == FI_EP_MSG)
		return true;
	if (flags & AUTH_KEY)
		return false;
	return op->obj->caps & FI_DIRECTED_RECV ||
	       (traits & FISCOPE_TAGGED && has_new_cap(op->obj, TAGGED_DIRECTED_RECV));
}

static unsigned int receive_flags(const struct fiscope_op *op, unsigned int traits, uint64_t flags)
{
	bool tagged = traits & FISCOPE_TAGGED;

	if (tagged && traits & FISCOPE_FLAGS && flags & (FI_PEEK | FI_DISCARD))
		return FLIGHT_RECEIVES | FISCOPE_FLIGHT_PROBE;
	if (flags & FI_MULTI_RECV && (!tagged || has_new_cap(op->obj, TAGGED_MULTI_RECV)))
		return FLIGHT_RECEIVES | FISCOPE_FLIGHT_MULTI_RECV;
	return FLIGHT_RECEIVES;
}

static bool has_no_flags(const struct fiscope_obj *cq)
{
	return cq->cq_format == FI_CQ_FORMAT_CONTEXT;
}

static bool may_complete_without_flags(struct fiscope_obj *ep)
{
	const struct srx_link *link = LOAD_ACQUIRE(endpoint_from(ep)->links);

	while (link && !has_no_flags(link->cq))
		link = link->next_of_srx;
	return link || (ep->rx.cq && has_no_flags(ep->rx.cq));
}

static bool is_silent(const struct fiscope_op *op, unsigned int traits, uint64_t flags,
		      unsigned int flight_flags)
{
	const struct fiscope_side *side = traits & FISCOPE_RECV ? &op->obj->rx : &op->obj->tx;

	if (traits & FISCOPE_INJECT)
		return true;
	if (side->cq ? ((const struct cq *)side->cq)->bypassed :
		       op->obj->fclass != FISCOPE_CLASS_SRX_CTX)
		return true;
	/* A multi-receive buffer's release is always written, but only a flag shows it. */
	if (flight_flags & FISCOPE_FLIGHT_MULTI_RECV)
		return may_complete_without_flags(op->obj);
	return side->selective && !(flags & FI_COMPLETION);
}

void route_build(struct cached_route *cached, struct lane *lane, struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);
	uint64_t flags = fiscope_op_flags(op);
	unsigned int flight_flags = traits & FISCOPE_RECV ? receive_flags(op, traits, flags) : 0;
	struct fiscope_tally *tally;

	if (is_silent(op, traits, flags, flight_flags))
		flight_flags |= FISCOPE_FLIGHT_SILENT;
	if (op->obj->inner)
		flight_flags |= FISCOPE_FLIGHT_INNER;
	op->peer = names_a_peer(op, traits, flags) ? fiscope_peer_of(op->obj, op->addr) : NULL;
	tally = chain_tally(op);
	cached->peer = op->peer;
	cached->flags = op->flags;
	cached->route = (struct route){
		.peer_id = op->peer ? op->peer->id : 0,
		.code = (uint16_t)op->code,
		.flags = (uint16_t)flight_flags,
		.addr = op->addr,
		.ep = &unaliased(op->obj)->obj.pub,
		.tally = tally ? tally : &lane->unkept,
	};
	STORE(cached->len, op->len);
}
