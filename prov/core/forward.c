/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Turns a descriptor back into the provider's call. */

#include "prov/core/args.h"
#include "prov/core/classes.h"

#define FORWARD_TRANSFER(id, name, table, slot, traits, shape, ...) \
	case FISCOPE_OP_##id:                                       \
		return ORIGINAL(obj, table)->slot(self EACH(FROM_OP, __VA_ARGS__));
#define FORWARD_CALL(id, name, table, slot, traits, type, self_type, ...) \
	case FISCOPE_OP_##id:                                             \
		return (ssize_t)ORIGINAL(obj, table)->slot(self EACH(FROM_OP, __VA_ARGS__));

ssize_t forward_unchanged(const struct fiscope_op *op)
{
	const struct obj *obj = obj_from(op->obj);
	void *self = op->obj->fid;

	switch (op->code) {
		FISCOPE_TRANSFERS(FORWARD_TRANSFER)
		FISCOPE_CALLS(FORWARD_CALL)
	default:
		return -FI_ENOSYS;
	}
}

/* The caller's message is never written to; a changed one goes as a copy. */
#define FORWARD_MESSAGE(op, member, changed, ...)                           \
	do {                                                                \
		struct fiscope_op rewritten = *(op);                        \
		__typeof__(*(op)->member) given = *(op)->member;            \
		__auto_type message = given;                                \
                                                                            \
		if (given.addr == (op)->addr && given.data == (op)->data && \
		    given.context == (op)->context && !(changed))           \
			break;                                              \
		message.addr = (op)->addr;                                  \
		message.data = (op)->data;                                  \
		message.context = (op)->context;                            \
		__VA_ARGS__;                                                \
		rewritten.member = &message;                                \
		return forward_unchanged(&rewritten);                       \
	} while (0)

static ssize_t forward_message(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	if (traits & FISCOPE_TAGGED)
		FORWARD_MESSAGE(op, tagged_msg, given.tag != op->tag, message.tag = op->tag);
	else if (traits & (FISCOPE_SEND | FISCOPE_RECV))
		FORWARD_MESSAGE(op, msg, false, (void)0);
	else if (traits & (FISCOPE_READ | FISCOPE_WRITE))
		FORWARD_MESSAGE(op, rma_msg, false, (void)0);
	else if (traits & FISCOPE_ATOMIC)
		FORWARD_MESSAGE(op, atomic_msg, false, (void)0);
	return forward_unchanged(op);
}

ssize_t fiscope_forward(const struct fiscope_op *op)
{
	struct obj *obj = obj_from(op->obj);

	if (fiscope_op_is_transfer(op->code))
		return op->msg ? forward_message(op) : forward_unchanged(op);
	if (op->code == FISCOPE_OP_CLOSE)
		return obj_close(obj);
	return is_endpoint(obj) ? endpoint_forward(obj, op) : forward_unchanged(op);
}
