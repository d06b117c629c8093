/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/cq.h"

#include <stdlib.h>
#include <string.h>

#include "prov/core/warn.h"

/* Providers that pick a format without writing it back pick the smallest, except for lpp. */
static enum fi_cq_format format_of(const struct obj *obj, const struct fi_cq_attr *attr)
{
	if (attr && attr->format != FI_CQ_FORMAT_UNSPEC)
		return attr->format;
	return strcmp(obj->pub.hooked->name, "lpp") ? FI_CQ_FORMAT_CONTEXT : FI_CQ_FORMAT_TAGGED;
}

static size_t entry_size_of(enum fi_cq_format format)
{
	static const size_t sizes[] = {
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};

	return (size_t)format < ARRAY_SIZE(sizes) ? sizes[format] : 0;
}

static int open_cq(struct obj *obj, const struct fiscope_op *op)
{
	struct cq *cq = (struct cq *)obj;

	obj->pub.cq_format = format_of(obj, op->cq_attr);
	cq->entry_size = entry_size_of(obj->pub.cq_format);
	cq->bypassed = !cq->entry_size || (op->cq_attr && op->cq_attr->flags & FI_PEER);
	cq->table = pending_table_open();
	cq->fast_receives = &no_table;
	return cq->table ? 0 : -FI_ENOMEM;
}

static void choose_fast_tables(struct obj *obj)
{
	struct cq *cq = (struct cq *)obj;
	const struct srx_link *link = cq->links;
	struct pending_table *receives = link && link->table ? link->table : cq->table;

	if (cq->bypassed || cq_subscribers(cq).completions || (link && link->next_of_cq) ||
	    (receives != cq->table && cq->has_receives))
		receives = &no_table;
	STORE_RELEASE(cq->fast_receives, receives);
}

void cq_expect_receives(struct cq *cq, const struct pending_table *table)
{
	if (table != cq->table || LOAD(cq->has_receives))
		return;
	objs_lock();
	STORE(cq->has_receives, true);
	choose_fast_tables(&cq->obj);
	objs_unlock();
}

/*
 * Threads that read the CQ walk its srx_links without a lock, so a link is reused, and freed only
 * with the queue.
 */
static struct srx_link *vacant_link(struct cq *cq)
{
	struct srx_link *link;

	for (link = cq->links; link; link = link->next_of_cq)
		if (!link->table)
			return link;
	link = calloc(1, sizeof(*link));
	if (link) {
		link->next_of_cq = cq->links;
		STORE_RELEASE(cq->links, link);
	}
	return link;
}

void cq_link_srx(struct cq *cq, struct srx_link **links, struct pending_table *table)
{
	struct srx_link *link;

	for (link = *links; link; link = link->next_of_srx)
		if (link->cq == &cq->obj.pub)
			return;
	link = vacant_link(cq);
	if (!link) {
		warn_no_memory();
		return;
	}
	obj_hold(&link->cq, &cq->obj.pub);
	link->next_of_srx = *links;
	STORE_RELEASE(*links, link);
	STORE_RELEASE(link->table, table);
	choose_fast_tables(&cq->obj);
}

void cq_unlink_srx(struct srx_link **links)
{
	objs_lock();
	while (*links) {
		struct srx_link *link = *links;
		struct fiscope_obj *cq = link->cq;

		*links = link->next_of_srx;
		link->cq = NULL;
		STORE(link->table, NULL);
		choose_fast_tables(obj_from(cq));
		obj_hold(&cq, NULL);
	}
	objs_unlock();
}

static void release_cq(struct obj *obj)
{
	struct cq *cq = (struct cq *)obj;

	if (cq->table)
		pending_table_close(cq->table);
	for (struct srx_link *link = cq->links, *next; link; link = next) {
		next = link->next_of_cq;
		free(link);
	}
}

const struct obj_class cq_class = {
	.size = sizeof(struct cq),
	.tables = (const enum table_kind[]){ TABLE_cq, TABLE_NONE },
	.open = open_cq,
	.subscribed = choose_fast_tables,
	.release = release_cq,
};
