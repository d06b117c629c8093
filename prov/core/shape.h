/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_SHAPE_H
#define PROV_CORE_SHAPE_H

/*
 * These functions fill in the members of struct fiscope_op that all transfers share. There is one
 * for each shape, or layout of arguments, that fiscope/ops.h names.
 */

#include <fiscope/hook.h>

#include "src/base/base.h"

/*
 * sizes[] is indexed by plain numbers, since libfabric's headers name only the types of their own
 * release. FI_VOID has size 0.
 */
ALWAYS_INLINE size_t datatype_size(enum fi_datatype datatype)
{
	static const uint8_t sizes[] = {
		1,
		1,
		2,
		2,
		4,
		4,
		8,
		8,
		sizeof(float),
		sizeof(double),
		2 * sizeof(float),
		2 * sizeof(double),
		sizeof(long double),
		2 * sizeof(long double),
		16,
		16,
		2,
		2,
		1,
		1,
	};

	return (size_t)datatype < sizeof(sizes) ? sizes[datatype] : 0;
}

ALWAYS_INLINE void shape_flat(struct fiscope_op *op UNUSED)
{
}

ALWAYS_INLINE void shape_iov(struct fiscope_op *op)
{
	for (size_t i = 0; op->iov && i < op->count; i++)
		op->len += op->iov[i].iov_len;
}

ALWAYS_INLINE void shape_elements(struct fiscope_op *op)
{
	op->len = op->count * datatype_size(op->datatype);
}

/* An atomic read has no operands, so its length is that of its result. */
ALWAYS_INLINE void shape_ioc(struct fiscope_op *op)
{
	bool reads = op->reduction == FI_ATOMIC_READ && op->resultv;
	const struct fi_ioc *ioc = reads ? op->resultv : op->ioc;
	size_t count = reads ? op->result_count : op->count;

	for (size_t i = 0; ioc && i < count; i++)
		op->len += ioc[i].count * datatype_size(op->datatype);
}

#define TAKE_MESSAGE(op, message, vector, address)  \
	do {                                        \
		(op)->vector = (message)->msg_iov;  \
		(op)->count = (message)->iov_count; \
		(op)->descs = (message)->desc;      \
		(op)->addr = (message)->address;    \
		(op)->context = (message)->context; \
	} while (0)

ALWAYS_INLINE void shape_msg(struct fiscope_op *op)
{
	if (!op->msg)
		return;
	TAKE_MESSAGE(op, op->msg, iov, addr);
	op->data = op->msg->data;
	shape_iov(op);
}

ALWAYS_INLINE void shape_tagged_msg(struct fiscope_op *op)
{
	if (!op->tagged_msg)
		return;
	TAKE_MESSAGE(op, op->tagged_msg, iov, addr);
	op->data = op->tagged_msg->data;
	op->tag = op->tagged_msg->tag;
	if (op->code == FISCOPE_OP_TRECVMSG) {
		op->ignore = op->tagged_msg->ignore;
		/* Providers ignore the vector of a probe, so callers need not set it. */
		if (op->flags & (FI_PEEK | FI_DISCARD))
			op->count = 0;
	}
	shape_iov(op);
}

ALWAYS_INLINE void shape_rma_msg(struct fiscope_op *op)
{
	if (!op->rma_msg)
		return;
	TAKE_MESSAGE(op, op->rma_msg, iov, addr);
	op->data = op->rma_msg->data;
	if (op->rma_msg->rma_iov && op->rma_msg->rma_iov_count) {
		op->offset = op->rma_msg->rma_iov->addr;
		op->key = op->rma_msg->rma_iov->key;
	}
	shape_iov(op);
}

ALWAYS_INLINE void shape_atomic_msg(struct fiscope_op *op)
{
	if (!op->atomic_msg)
		return;
	TAKE_MESSAGE(op, op->atomic_msg, ioc, addr);
	op->data = op->atomic_msg->data;
	op->datatype = op->atomic_msg->datatype;
	op->reduction = op->atomic_msg->op;
	if (op->atomic_msg->rma_iov && op->atomic_msg->rma_iov_count) {
		op->offset = op->atomic_msg->rma_iov->addr;
		op->key = op->atomic_msg->rma_iov->key;
	}
	shape_ioc(op);
}

ALWAYS_INLINE void shape_collective_msg(struct fiscope_op *op)
{
	if (!op->collective_msg)
		return;
	TAKE_MESSAGE(op, op->collective_msg, ioc, coll_addr);
	op->root = op->collective_msg->root_addr;
	op->datatype = op->collective_msg->datatype;
	op->reduction = op->collective_msg->op;
	shape_ioc(op);
}

#endif
