/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_ENDPOINT_H
#define PROV_CORE_ENDPOINT_H

/* This file tracks what each kind of endpoint is bound to, and the default flags of its transfers. */

#include "prov/core/cq.h"
#include "prov/core/kinds.h"

/*
 * For one operation, the watched_ entry point (transfer_entries.h) makes the transfer by calling
 * path, and then tells the hooks by calling posted.
 */
struct watch {
	table_slot path;
	void (*posted)(const struct fiscope_transfer *transfer);
	hook_set hooks;
};

struct endpoint {
	struct obj obj;
	/* kinds (kinds.h) and tables (pending.h) have transmits at index 0 and receives at 1. */
	struct kinds kinds[2];
	struct pending_table *tables[2]; /* A direction's table is NULL until it has one. */
	struct pending_table *own_table; /* A direction without a CQ uses this table. */
	struct srx_link *links; /* Only a shared receive context has links. */
	bool connecting;
	const struct fiscope_peer *connected_peer;
	uint64_t name_hash;
	LIST_HEAD(, endpoint) derived; /* These are its aliases and contexts. */
	LIST_ENTRY(endpoint) in_derived;
	struct watch watches[FISCOPE_OP_TRANSFER_END];
};

extern const struct obj_class endpoint_class, passive_endpoint_class;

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

/*
 * Forwards a call after which the provider may have replaced its ops tables, or copied ours into a
 * new object.
 */
ssize_t endpoint_forward(struct obj *obj, const struct fiscope_op *op);
/*
 * Invalidates an endpoint's cache of kinds (kinds.h). It ignores other objects, so as to suit
 * fiscope_each_obj().
 */
void endpoint_outdate_kinds(struct fiscope_obj *pub, void *unused);
/* Gives a direction without a CQ a pending table. Returns NULL if there is no memory for one. */
struct pending_table *endpoint_open_table(struct endpoint *ep, bool receives);

#endif
