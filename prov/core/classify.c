/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/classify.h"

#include "prov/core/av.h"
#include "prov/core/libfabric.h"
#include "prov/core/peer.h"
#include "prov/core/provider_call.h"

/* These are capabilities of libfabric 2. Earlier releases used the bits for other flags. */
#define TAGGED_DIRECTED_RECV (1ULL << 45)
#define TAGGED_MULTI_RECV (1ULL << 46)

static bool has_new_cap(const struct fiscope_obj *ep, uint64_t cap)
{
	return ep->caps & cap && FI_MAJOR(fiscope_libfabric()->version()) >= 2;
}

static NOINLINE const struct fiscope_peer *ask_for_peer(struct endpoint *ep)
{
	const struct fi_ops_cm *cm = ORIGINAL(&ep->obj, cm);
	const struct fiscope_peer *peer, *known = NULL;
	uint8_t address[LONGEST_ADDRESS] = { 0 };
	size_t len = sizeof(address);

	if (!LOAD(ep->connecting) || !cm->getpeer ||
	    cm->getpeer((struct fid_ep *)ep->obj.pub.fid, address, &len) || len > sizeof(address))
		return NULL;
	peer = peer_hold(ep->obj.pub.addr_format, FI_ADDR_NOTAVAIL, address, len);
	if (__atomic_compare_exchange_n(&ep->connected_peer, &known, peer, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return peer;
	peer_release(peer);
	return known;
}

static const struct fiscope_peer *connected_peer(struct endpoint *ep)
{
	const struct fiscope_peer *peer = LOAD_ACQUIRE(ep->connected_peer);

	return peer ? peer : ask_for_peer(ep);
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
		return TRANSFER_PROBE;
	if (flags & FI_MULTI_RECV && (!tagged || has_new_cap(op->obj, TAGGED_MULTI_RECV)))
		return TRANSFER_MULTI_RECV;
	return 0;
}

/*
 * Returns the smallest CQ format that a receive may complete in. Each format is a prefix of the
 * next.
 */
static enum fi_cq_format smallest_format(struct fiscope_obj *ep)
{
	const struct srx_link *link = LOAD_ACQUIRE(endpoint_from(ep)->links);
	enum fi_cq_format least = ep->rx.cq ? ep->rx.cq->cq_format : FI_CQ_FORMAT_TAGGED;

	for (; link; link = link->next_of_srx)
		least = link->cq->cq_format < least ? link->cq->cq_format : least;
	return least;
}

static bool is_silent(const struct fiscope_op *op, unsigned int traits, uint64_t flags,
		      unsigned int kind_flags)
{
	const struct fiscope_side *side = traits & FISCOPE_RECV ? &op->obj->rx : &op->obj->tx;

	if (traits & FISCOPE_INJECT)
		return true;
	if (side->cq ? ((const struct cq *)side->cq)->bypassed :
		       op->obj->fclass != FISCOPE_CLASS_SRX_CTX)
		return true;
	/*
	 * A multi-receive buffer's release is always written, but only the entry's FI_MULTI_RECV
	 * flag shows it, and FI_CQ_FORMAT_CONTEXT has no flags.
	 */
	if (kind_flags & TRANSFER_MULTI_RECV)
		return smallest_format(op->obj) == FI_CQ_FORMAT_CONTEXT;
	return side->selective && !(flags & FI_COMPLETION);
}

struct kind classify(struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);
	uint64_t flags = fiscope_op_flags(op);
	unsigned int kind_flags = traits & FISCOPE_RECV ? receive_flags(op, traits, flags) : 0;

	if (is_silent(op, traits, flags, kind_flags))
		kind_flags |= TRANSFER_SILENT;
	if (traits & FISCOPE_FLAGS && flags & FI_MORE)
		kind_flags |= TRANSFER_MORE;
	if (op->obj->inner)
		kind_flags |= TRANSFER_INNER;
	if (traits & FISCOPE_RECV && traits & FISCOPE_TAGGED &&
	    smallest_format(op->obj) == FI_CQ_FORMAT_TAGGED)
		kind_flags |= TRANSFER_TELLS_TAG;
	op->peer = names_a_peer(op, traits, flags) ? fiscope_peer_of(op->obj, op->addr) : NULL;
	return (struct kind){
		.provider = provider_slot(obj_from(op->obj), op->code),
		.is = { op->peer ? op->peer->id : 0, (uint16_t)op->code, (uint16_t)kind_flags },
	};
}
