/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CQ_H
#define PROV_CORE_CQ_H

/* Completion queues, and the pending tables that their entries are looked up in. */

#include "prov/core/obj.h"
#include "prov/core/pending.h"

/* Receives that are posted to a shared context complete on its endpoints' queues. */
struct srx_link {
	struct pending_table *table; /* the context's; NULL once that has closed */
	struct fiscope_obj *cq;
	struct srx_link *next_of_cq;
	struct srx_link *next_of_srx;
};

struct cq {
	struct obj obj;
	struct pending_table *table;
	/* table, or that of the one shared context; no_table if every entry needs the full path. */
	struct pending_table *fast_receives;
	/* The provider's readfrom, if its read is known only to call that; else NULL. */
	__typeof__(((table_cq *)0)->readfrom) readfrom;
	size_t entry_size; /* 0 for a format from a later libfabric, whose entries we cannot walk */
	struct srx_link *links;
	bool has_receives; /* in its own table */
	bool bypassed; /* that, or FI_PEER: its entries go straight to another provider */
};

extern const struct obj_class cq_class;

static inline struct subscribers cq_subscribers(const struct cq *cq)
{
	return obj_subscribers(&cq->obj, FISCOPE_OP_CQ_READ);
}

/* Before a receive that will complete on this queue is entered in a table. */
void cq_expect_receives(struct cq *cq, const struct pending_table *table);

/* links is the context's list. The first needs objs_lock(). */
void cq_link_srx(struct cq *cq, struct srx_link **links, struct pending_table *table);
void cq_unlink_srx(struct srx_link **links);

#endif
