/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/endpoint.h"

#include "prov/core/av.h"
#include "prov/core/completion.h"
#include "prov/core/eq.h"
#include "prov/core/peer.h"
#include "prov/core/provider_call.h"
#include "prov/core/ranks.h"

#define DIRECTIONS (FI_TRANSMIT | FI_RECV)

void endpoint_outdate_kinds(struct fiscope_obj *pub, void *unused UNUSED)
{
	for (size_t i = 0; is_endpoint(obj_from(pub)) && i < 2; i++)
		kinds_outdate(&endpoint_from(pub)->kinds[i]);
}

static struct fiscope_side *side_of(struct endpoint *ep, bool receives)
{
	return receives ? &ep->obj.pub.rx : &ep->obj.pub.tx;
}

/* An alias uses its endpoint's table of pending transfers, which count as the endpoint's. */
struct pending_table *endpoint_open_table(struct endpoint *ep, bool receives)
{
	struct endpoint *owner = unaliased(&ep->obj.pub);
	struct pending_table *table;

	objs_lock();
	if (!owner->tables[receives] && !owner->own_table)
		owner->own_table = pending_table_open();
	table = owner->tables[receives] ? owner->tables[receives] : owner->own_table;
	STORE_RELEASE(owner->tables[receives], table);
	STORE_RELEASE(ep->tables[receives], table);
	objs_unlock();
	return table;
}

static void bind_cq(struct endpoint *ep, struct fiscope_obj *cq, bool receives, bool selective)
{
	struct fiscope_obj *pub = &ep->obj.pub;

	side_of(ep, receives)->selective = selective;
	if (!cq)
		return;
	if (pub->fclass == FISCOPE_CLASS_SRX_CTX) {
		cq_link_srx((struct cq *)cq, &ep->links, ep->own_table);
		return;
	}
	obj_hold(&side_of(ep, receives)->cq, cq);
	STORE_RELEASE(ep->tables[receives], ((struct cq *)cq)->table);
}

static void bind_av(struct endpoint *ep, struct fiscope_obj *av)
{
	if (ep->obj.pub.av || !av)
		return;
	obj_hold(&ep->obj.pub.av, av);
	av_add_user(av, &ep->kinds[false]);
	av_add_user(av, &ep->kinds[true]);
}

/* A shared context takes its CQ and its address vector from the endpoints that use it. */
static void pass_on_to_srx(struct endpoint *ep)
{
	struct fiscope_obj *pub = &ep->obj.pub;

	if (!pub->srx || obj_from(pub->srx)->closed)
		return;
	if (pub->rx.cq)
		bind_cq(endpoint_from(pub->srx), pub->rx.cq, true, pub->rx.selective);
	bind_av(endpoint_from(pub->srx), pub->av);
	endpoint_outdate_kinds(pub->srx, NULL);
}

static void bind_one(struct endpoint *ep, struct fiscope_obj *target, uint64_t flags)
{
	if (target->fclass == FISCOPE_CLASS_CQ && flags & FI_TRANSMIT)
		bind_cq(ep, target, false, flags & FI_SELECTIVE_COMPLETION);
	if (target->fclass == FISCOPE_CLASS_CQ && flags & FI_RECV)
		bind_cq(ep, target, true, flags & FI_SELECTIVE_COMPLETION);
	if (target->fclass == FISCOPE_CLASS_AV)
		bind_av(ep, target);
	if (target->fclass == FISCOPE_CLASS_SRX_CTX)
		obj_hold(&ep->obj.pub.srx, target);
	pass_on_to_srx(ep);
	endpoint_outdate_kinds(&ep->obj.pub, NULL);
}

static void bound(struct endpoint *ep, struct fiscope_obj *target, uint64_t flags)
{
	struct endpoint *derived;

	objs_lock();
	bind_one(ep, target, flags);
	LIST_FOREACH (derived, &ep->derived, in_derived)
		bind_one(derived, target, flags);
	objs_unlock();
}

static void set_op_flags(struct endpoint *ep, uint64_t flags)
{
	if (flags & DIRECTIONS)
		side_of(ep, !(flags & FI_TRANSMIT))->op_flags = flags & ~DIRECTIONS;
	endpoint_outdate_kinds(&ep->obj.pub, NULL);
}

static void inherit(struct endpoint *ep, struct endpoint *from)
{
	const struct fiscope_obj *source = &from->obj.pub;
	struct fiscope_obj *pub = &ep->obj.pub;

	pub->ep_type = source->ep_type;
	pub->caps = source->caps;
	pub->mode = source->mode;
	pub->tx.op_flags = source->tx.op_flags;
	pub->rx.op_flags = source->rx.op_flags;
	bind_cq(ep, source->tx.cq, false, source->tx.selective);
	bind_cq(ep, source->rx.cq, true, source->rx.selective);
	bind_av(ep, source->av);
	obj_hold(&pub->srx, source->srx);
	LIST_INSERT_HEAD(&from->derived, ep, in_derived);
}

static void take_info(struct fiscope_obj *pub, const struct fi_info *info)
{
	pub->ep_type = info->ep_attr ? info->ep_attr->type : FI_EP_UNSPEC;
	pub->caps = info->caps;
	pub->mode = info->mode | (info->rx_attr ? info->rx_attr->mode : 0);
	pub->tx.op_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
	pub->rx.op_flags = info->rx_attr ? info->rx_attr->op_flags : 0;
}

static int open_endpoint(struct obj *obj, const struct fiscope_op *op)
{
	struct endpoint *ep = (struct endpoint *)obj;
	struct fiscope_obj *pub = &obj->pub;

	kinds_init(&ep->kinds[false], &unaliased(pub)->obj.pub);
	kinds_init(&ep->kinds[true], &unaliased(pub)->obj.pub);
	if (is_endpoint(obj_from(pub->parent)))
		inherit(ep, endpoint_from(pub->parent));
	switch (pub->fclass) {
	case FISCOPE_CLASS_ALIAS:
		set_op_flags(ep, ((const struct fi_alias *)op->arg)->flags);
		return 0;
	case FISCOPE_CLASS_TX_CTX:
		if (op->tx_attr)
			pub->tx.op_flags = op->tx_attr->op_flags;
		return 0;
	case FISCOPE_CLASS_RX_CTX:
	case FISCOPE_CLASS_SRX_CTX:
		if (op->rx_attr) {
			pub->rx.op_flags = op->rx_attr->op_flags;
			pub->caps |= op->rx_attr->caps;
			pub->mode |= op->rx_attr->mode;
		}
		return pub->fclass == FISCOPE_CLASS_RX_CTX || endpoint_open_table(ep, true) ?
			       0 :
			       -FI_ENOMEM;
	default:
		if (op->info)
			take_info(pub, op->info);
		return pub->ep_type == FI_EP_MSG ? eq_expect(obj) : 0;
	}
}

static bool is_control(const struct fiscope_op *op, int command)
{
	return op->code == FISCOPE_OP_CONTROL && op->command == command;
}

/* Returns NULL unless the call made an alias or a context. */
static struct fid *derived_by(const struct fiscope_op *op)
{
	if (is_control(op, FI_ALIAS))
		return *((const struct fi_alias *)op->arg)->fid;
	if (op->code == FISCOPE_OP_TX_CONTEXT || op->code == FISCOPE_OP_RX_CONTEXT)
		return *op->opened;
	return NULL;
}

static void retake_cq(struct fiscope_obj *cq)
{
	if (cq && obj_from(cq)->opens && tables_take(&obj_from(cq)->tables))
		STORE(((struct cq *)cq)->readfrom, NULL);
}

/*
 * In fi_enable(), providers modify or replace the endpoint's data-transfer ops tables, and those of
 * its CQs. So the endpoint's originals are restored for the call, and all are taken over
 * afterwards.
 */
ssize_t endpoint_forward(struct obj *obj, const struct fiscope_op *op)
{
	ssize_t ret;

	if (op->code == FISCOPE_OP_CANCEL)
		return call_provider(op);
	if (is_control(op, FI_ENABLE)) {
		objs_lock();
		tables_return(&obj->tables, POSITION_msg);
		objs_unlock();
	}
	ret = call_provider(op);
	objs_lock();
	if (!ret && derived_by(op))
		tables_disown(derived_by(op), &obj->tables);
	if (tables_take(&obj->tables))
		endpoint_outdate_kinds(&obj->pub, NULL);
	retake_cq(obj->pub.tx.cq);
	retake_cq(obj->pub.rx.cq);
	objs_unlock();
	return ret;
}

static void announce_name(struct obj *obj, uint64_t *announced)
{
	const struct fi_ops_cm *cm = ORIGINAL(obj, cm);
	uint8_t address[LONGEST_ADDRESS] = { 0 };
	struct fiscope_peer name = { .addr_format = obj->pub.addr_format,
				     .fi_addr = FI_ADDR_NOTAVAIL,
				     .len = sizeof(address),
				     .address = address };
	uint64_t hash;

	if (!cm || !cm->getname || cm->getname(obj->pub.fid, address, &name.len) ||
	    name.len > sizeof(address))
		return;
	if (obj->pub.av)
		av_set_address_len(obj->pub.av, name.len);
	hash = hash_bytes(address, name.len);
	if (__atomic_exchange_n(announced, hash, __ATOMIC_RELAXED) != hash) {
		if (!obj->pub.inner)
			ranks_share(&name);
		fiscope_emit(&(struct fiscope_event){
			.kind = FISCOPE_EVENT_NAME, .obj = &obj->pub, .address = &name });
	}
}

static void enabled(struct endpoint *ep)
{
	struct obj *parent = obj_from(ep->obj.pub.parent);

	if (is_endpoint(parent))
		ep = (struct endpoint *)parent;
	if (ep->obj.pub.ep_type != FI_EP_MSG && ep->obj.pub.fclass != FISCOPE_CLASS_SRX_CTX)
		announce_name(&ep->obj, &ep->name_hash);
}

static void after_endpoint_call(struct obj *obj, struct fiscope_op *op)
{
	struct endpoint *ep = (struct endpoint *)obj;

	if (op->ret)
		return;
	if (op->code == FISCOPE_OP_BIND && fiscope_obj_of(op->target)) {
		bound(unaliased(&obj->pub), fiscope_obj_of(op->target), op->flags);
	} else if (op->code == FISCOPE_OP_CONNECT || op->code == FISCOPE_OP_ACCEPT) {
		STORE(ep->connecting, true);
		endpoint_outdate_kinds(&obj->pub, NULL);
		announce_name(obj, &ep->name_hash);
	} else if (is_control(op, FI_ENABLE)) {
		enabled(ep);
	} else if (is_control(op, FI_SETOPSFLAG)) {
		set_op_flags(ep, *(const uint64_t *)op->arg);
	} else if (is_control(op, FI_ALIAS)) {
		obj_create(derived_by(op), FISCOPE_CLASS_ALIAS, &endpoint_class,
			   &unaliased(&obj->pub)->obj, op);
	}
}

static void close_endpoint(struct obj *obj, struct fiscope_op *op)
{
	struct endpoint *ep = (struct endpoint *)obj;

	for (size_t receives = 0; receives < 2; receives++)
		if (ep->tables[receives])
			abandon_transfers(ep->tables[receives], receives, op);
	cq_unlink_srx(&ep->links);
}

static void release_endpoint(struct obj *obj)
{
	struct endpoint *ep = (struct endpoint *)obj;

	eq_unexpect(obj);
	if (is_endpoint(obj_from(obj->pub.parent)))
		LIST_REMOVE(ep, in_derived);
	for (size_t receives = 0; receives < 2; receives++) {
		if (obj->pub.av)
			LIST_REMOVE(&ep->kinds[receives], in_av);
		kinds_free(&ep->kinds[receives]);
	}
	if (ep->own_table)
		pending_table_close(ep->own_table);
	peer_release(ep->connected_peer);
	obj_hold(&obj->pub.tx.cq, NULL);
	obj_hold(&obj->pub.rx.cq, NULL);
	obj_hold(&obj->pub.av, NULL);
	obj_hold(&obj->pub.srx, NULL);
}

const struct obj_class endpoint_class = {
	.size = sizeof(struct endpoint),
	.tables = (const enum table_kind[]){ TABLE_ep, TABLE_cm, TABLE_msg, TABLE_rma, TABLE_tagged,
					     TABLE_atomic, TABLE_collective, TABLE_NONE },
	.open = open_endpoint,
	.after = after_endpoint_call,
	.close = close_endpoint,
	.release = release_endpoint,
};

static int open_passive(struct obj *obj, const struct fiscope_op *op)
{
	if (op->info) {
		take_info(&obj->pub, op->info);
		obj->pub.addr_format = op->info->addr_format;
	}
	return eq_expect(obj);
}

static void after_passive_call(struct obj *obj, struct fiscope_op *op)
{
	uint64_t announced = 0;

	if (op->code == FISCOPE_OP_LISTEN && !op->ret)
		announce_name(obj, &announced);
}

const struct obj_class passive_endpoint_class = {
	.size = sizeof(struct obj),
	.tables = (const enum table_kind[]){ TABLE_ep, TABLE_cm, TABLE_NONE },
	.open = open_passive,
	.after = after_passive_call,
	.release = eq_unexpect,
};
