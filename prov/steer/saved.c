/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/saved.h"

#include <string.h>

#define ALIGNMENT _Alignof(max_align_t)
#define MAX_PIECES 10

static size_t remote_count(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	if (!op->msg || traits & FISCOPE_SEND)
		return 0;
	return traits & FISCOPE_ATOMIC ? op->atomic_msg->rma_iov_count : op->rma_msg->rma_iov_count;
}

size_t op_saved_size(const struct fiscope_op *op, bool with_payload)
{
	size_t vectors = (op->iov || op->ioc ? op->count : 0) + op->result_count +
			 op->compare_count + remote_count(op);

	return (op->msg ? sizeof(struct fi_msg_atomic) : 0) + MAX_PIECES * ALIGNMENT +
	       vectors * (sizeof(struct fi_rma_iov) + ALIGNMENT) +
	       (with_payload ? op->len * (op->compare ? 2 : 1) : 0);
}

static void *keep(char **buffer, const void *bytes, size_t size)
{
	void *kept = bytes ? memcpy(*buffer, bytes, size) : NULL;

	*buffer += bytes ? (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1) : 0;
	return kept;
}

#define KEEP(buffer, array, count) keep(buffer, array, (count) * sizeof(*(array)))

/* total is the length of all the vector's elements, or 0 to copy only the vector. */
static const struct fi_ioc *keep_ioc(char **buffer, const struct fi_ioc *ioc, size_t count,
				     size_t total)
{
	struct fi_ioc *kept = KEEP(buffer, ioc, count);
	size_t elements = 0;

	for (size_t i = 0; kept && i < count; i++)
		elements += kept[i].count;
	for (size_t i = 0; total && elements && i < count; i++)
		kept[i].addr = keep(buffer, kept[i].addr, total / elements * kept[i].count);
	return kept;
}

static void keep_operands(struct fiscope_op *op, char **buffer, bool with_payload)
{
	bool reads =
		fiscope_op_traits(op->code) & FISCOPE_ATOMIC && op->reduction == FI_ATOMIC_READ;
	size_t payload = with_payload && !reads ? op->len : 0;
	struct iovec *iov = KEEP(buffer, op->iov, op->count);

	for (size_t i = 0; payload && iov && i < op->count; i++)
		iov[i].iov_base = keep(buffer, iov[i].iov_base, iov[i].iov_len);
	op->iov = iov;
	op->ioc = keep_ioc(buffer, op->ioc, op->count, payload);
	if (payload && !op->iov && !op->ioc)
		op->buf = keep(buffer, op->buf, payload);
	if (op->compare_count)
		op->comparev = keep_ioc(buffer, op->comparev, op->compare_count, payload);
	else if (payload)
		op->compare = keep(buffer, op->compare, payload);
	if (op->result_count)
		op->resultv = KEEP(buffer, op->resultv, op->result_count);
}

/* A copied payload is not registered, so it has no descriptor. */
static void keep_descriptors(struct fiscope_op *op, char **buffer, bool with_payload)
{
	if (with_payload)
		op->desc = op->compare_desc = NULL;
	if (op->iov || op->ioc)
		op->descs = KEEP(buffer, op->descs, op->count);
	if (op->compare_count)
		op->compare_descs = KEEP(buffer, op->compare_descs, op->compare_count);
	if (op->result_count)
		op->result_descs = KEEP(buffer, op->result_descs, op->result_count);
}

static void keep_message(struct fiscope_op *op, char **buffer)
{
	unsigned int traits = fiscope_op_traits(op->code);
	size_t remotes = remote_count(op);

	if (traits & FISCOPE_TAGGED)
		op->tagged_msg =
			keep(buffer,
			     &(struct fi_msg_tagged){ op->iov, op->descs, op->count, op->addr,
						      op->tag, 0, op->context, op->data },
			     sizeof(*op->tagged_msg));
	else if (traits & FISCOPE_SEND)
		op->msg = keep(buffer,
			       &(struct fi_msg){ op->iov, op->descs, op->count, op->addr,
						 op->context, op->data },
			       sizeof(*op->msg));
	else if (traits & FISCOPE_ATOMIC)
		op->atomic_msg =
			keep(buffer,
			     &(struct fi_msg_atomic){
				     op->ioc, op->descs, op->count, op->addr,
				     KEEP(buffer, op->atomic_msg->rma_iov, remotes), remotes,
				     op->datatype, op->reduction, op->context, op->data },
			     sizeof(*op->atomic_msg));
	else
		op->rma_msg =
			keep(buffer,
			     &(struct fi_msg_rma){ op->iov, op->descs, op->count, op->addr,
						   KEEP(buffer, op->rma_msg->rma_iov, remotes),
						   remotes, op->context, op->data },
			     sizeof(*op->rma_msg));
}

void op_save(struct fiscope_op *op, void *buffer, bool with_payload)
{
	char *next = buffer;

	keep_operands(op, &next, with_payload);
	keep_descriptors(op, &next, with_payload);
	if (op->msg)
		keep_message(op, &next);
	op->flags &= ~FI_MORE;
}
