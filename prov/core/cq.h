/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CQ_H
#define PROV_CORE_CQ_H

/*
 * Each completion queue has tables of pending transfers (pending.h) in which its entries are looked
 * up. full_path.h explains the fast and the full path.
 */

#include "prov/core/obj.h"
#include "prov/core/pending.h"

/*
 * Receives that are posted to a shared context complete on its endpoints' queues. A link joins one
 * such context to one such queue.
 */
struct srx_link {
	/* This is the context's table, or NULL once the context has closed. */
	struct pending_table *table;
	struct fiscope_obj *cq;
	struct srx_link *next_of_cq;
	struct srx_link *next_of_srx;
};

struct cq {
	struct obj obj;
	struct pending_table *table;
	/*
	 * The fast path finds receives here: in the queue's own table, or that of its one shared
	 * context. It is no_table if every entry needs the full path.
	 */
	struct pending_table *fast_receives;
	/*
	 * This is the provider's readfrom if its read is known only to call that, and otherwise
	 * NULL.
	 */
	__typeof__(((table_cq *)0)->readfrom) readfrom;
	/* The size is 0 for a format of a later libfabric, whose entries cannot be walked. */
	size_t entry_size;
	struct srx_link *links;
	bool has_receives; /* The queue's own table has held a receive. */
	/* The format is unknown, or FI_PEER sends the entries straight to another provider. */
	bool bypassed;
};

extern const struct obj_class cq_class;

static inline struct subscribers cq_subscribers(const struct cq *cq)
{
	return obj_subscribers(&cq->obj, FISCOPE_OP_CQ_READ);
}

/* Call this before adding to table a receive that will complete on cq. */
void cq_expect_receives(struct cq *cq, const struct pending_table *table);

/* links is the shared context's list. cq_link_srx() needs objs_lock(). */
void cq_link_srx(struct cq *cq, struct srx_link **links, struct pending_table *table);
void cq_unlink_srx(struct srx_link **links);

#endif
