/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope_forward() calls the provider with arguments that a hook may have changed. */

#include "prov/core/endpoint.h"
#include "prov/core/provider_call.h"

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
		return call_provider(&rewritten);                           \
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
	return call_provider(op);
}

ssize_t fiscope_forward(const struct fiscope_op *op)
{
	struct obj *obj = obj_from(op->obj);

	if (fiscope_op_is_transfer(op->code))
		return op->msg ? forward_message(op) : call_provider(op);
	if (op->code == FISCOPE_OP_CLOSE)
		return obj_close(obj);
	return is_endpoint(obj) ? endpoint_forward(obj, op) : call_provider(op);
}
