/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/classes.h"

/* Providers that pick a format without writing it back pick the smallest, but for one. */
static enum fi_cq_format format_of(const struct obj *obj, const struct fi_cq_attr *attr)
{
	if (attr && attr->format != FI_CQ_FORMAT_UNSPEC)
		return attr->format;
	return strcmp(obj->pub.hooked->name, "lpp") ? FI_CQ_FORMAT_CONTEXT : FI_CQ_FORMAT_TAGGED;
}

/* 0 for a format from a later libfabric, whose entries we cannot walk. */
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
	cq->lane = lane_open();
	cq->fast_lane = cq->bypassed ? &no_lane : cq->lane;
	return cq->lane ? 0 : -FI_ENOMEM;
}

static void after_cq_call(struct obj *obj, struct fiscope_op *op)
{
	if (op->ret <= 0 || !(fiscope_op_traits(op->code) & FISCOPE_POLL))
		return;
	if (op->code == FISCOPE_OP_CQ_READERR)
		complete_error((struct cq *)obj, op);
	else
		complete_entries((struct cq *)obj, op, 0);
}

/* Readers walk the links without a lock, so they are reused, and freed only with the queue. */
static struct srx_link *vacant_link(struct cq *cq)
{
	struct srx_link *link;

	for (link = cq->links; link; link = link->next_of_cq)
		if (!link->lane)
			return link;
	link = calloc(1, sizeof(*link));
	if (link) {
		link->next_of_cq = cq->links;
		STORE_RELEASE(cq->links, link);
	}
	return link;
}

void cq_link_srx(struct cq *cq, struct endpoint *srx)
{
	struct srx_link *link;

	for (link = srx->links; link; link = link->next_of_srx)
		if (link->cq == &cq->obj.pub)
			return;
	link = vacant_link(cq);
	if (!link) {
		warn_no_memory();
		return;
	}
	obj_hold(&link->cq, &cq->obj.pub);
	link->next_of_srx = srx->links;
	STORE_RELEASE(srx->links, link);
	STORE_RELEASE(link->lane, srx->own_lane);
	STORE(cq->fast_lane, &no_lane);
}

void cq_unlink_srx(struct endpoint *srx)
{
	objs_lock();
	while (srx->links) {
		struct srx_link *link = srx->links;
		struct fiscope_obj *cq = link->cq;

		srx->links = link->next_of_srx;
		link->cq = NULL;
		STORE(link->lane, NULL);
		obj_hold(&cq, NULL);
	}
	objs_unlock();
}

static void release_cq(struct obj *obj)
{
	struct cq *cq = (struct cq *)obj;

	if (cq->lane)
		lane_close(cq->lane);
	for (struct srx_link *link = cq->links, *next; link; link = next) {
		next = link->next_of_cq;
		free(link);
	}
}

const struct obj_class cq_class = {
	.size = sizeof(struct cq),
	.tables = (const enum table_kind[]){ TABLE_cq, TABLE_NONE },
	.open = open_cq,
	.after = after_cq_call,
	.release = release_cq,
};
