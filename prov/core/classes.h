/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CLASSES_H
#define PROV_CORE_CLASSES_H

/* The classes of object that have state of their own, and what they ask of each other. */

#include "prov/core/lane.h"
#include "prov/core/obj.h"

extern const struct obj_class fabric_class, domain_class, endpoint_class, passive_endpoint_class,
	cq_class, eq_class, av_class;

ssize_t forward_unchanged(const struct fiscope_op *op);

/* fabric.c */

int fabric_interpose(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *hooked);
/* Decides, at a fabric's first call, whether it is the application's or a stacked provider's. */
void fabric_classify(struct obj *obj);

/* endpoint.c */

/* The latest route of one operation. It belongs to the lane of its direction. */
struct cached_route {
	uint64_t len;
	uint64_t flags;
	struct route route;
	const struct fiscope_peer *peer;
};

struct endpoint {
	struct obj obj;
	struct lane *lanes[2]; /* [receives] */
	struct cached_route routes[FISCOPE_OP_TRANSFER_END];
	struct lane *own_lane; /* for a direction without a CQ */
	struct srx_link *links; /* of a shared receive context */
	bool connecting;
	const struct fiscope_peer *connected_peer;
	uint64_t name_hash;
	LIST_HEAD(, endpoint) derived; /* aliases and contexts */
	LIST_ENTRY(endpoint) in_derived;
	LIST_ENTRY(endpoint) in_av;
};

static inline bool is_endpoint(const struct obj *obj)
{
	return obj->class == &endpoint_class;
}

static inline struct endpoint *endpoint_from(struct fiscope_obj *pub)
{
	return (struct endpoint *)pub;
}

/* An alias is its endpoint under other default flags; its transfers may outlive it. */
static inline struct endpoint *unaliased(struct fiscope_obj *ep)
{
	return endpoint_from(ep->fclass == FISCOPE_CLASS_ALIAS ? ep->parent : ep);
}

/* Forwards a call after which the provider may have replaced tables, or copied ours. */
ssize_t endpoint_forward(struct obj *obj, const struct fiscope_op *op);
/* Takes any object, so as to suit fiscope_each_obj(). */
void endpoint_forget_routes(struct fiscope_obj *pub, void *unused);
/* NULL if there is no memory for one. */
struct lane *endpoint_open_lane(struct endpoint *ep, bool receives);

/* route.c: needs the lane's lock. */

void route_build(struct cached_route *cached, struct lane *lane, struct fiscope_op *op);

static inline const struct cached_route *route_find(struct endpoint *ep, struct lane *lane,
						    struct fiscope_op *op)
{
	struct cached_route *cached = &ep->routes[op->code];

	op->account = &lane->account;
	/* An inner transfer's tally also depends on the application's call. */
	if (LOAD(cached->len) != op->len || cached->route.addr != op->addr ||
	    cached->flags != op->flags || !cached->route.tally || op->obj->inner)
		route_build(cached, lane, op);
	return cached;
}

/* cq.c */

/* Receives that are posted to a shared context complete on its endpoints' queues. */
struct srx_link {
	struct lane *lane; /* NULL once the context has closed */
	struct fiscope_obj *cq;
	struct srx_link *next_of_cq;
	struct srx_link *next_of_srx;
};

struct cq {
	struct obj obj;
	struct lane *fast_lane; /* lane, or no_lane if every entry needs the full path */
	size_t entry_size;
	struct lane *lane;
	struct srx_link *links;
	bool bypassed; /* FI_PEER: its entries go straight to another provider */
};

void cq_link_srx(struct cq *cq, struct endpoint *srx);
void cq_unlink_srx(struct endpoint *srx);

/* completion.c */

/* Matches the entries that a read returned, from the first given on, and tells the hooks. */
void complete_entries(struct cq *cq, struct fiscope_op *read, size_t first);
void complete_error(struct cq *cq, struct fiscope_op *read);
void abandon_transfers(struct lane *lane, struct fiscope_op *close);

/* eq.c: an event's fid is trusted only if it was offered here. */

int eq_expect(struct obj *obj);
void eq_unexpect(struct obj *obj);

/* av.c */

const struct fiscope_peer *av_peer(struct fiscope_obj *av, fi_addr_t addr);
void av_add_user(struct fiscope_obj *av, struct endpoint *ep);

#endif
