/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/provider_call.h"

#include "prov/core/args.h"

#define FORWARD_TRANSFER(id, name, table, slot, traits, shape, ...) \
	case FISCOPE_OP_##id:                                       \
		return ORIGINAL(obj, table)->slot(self EACH(FROM_OP, __VA_ARGS__));
#define FORWARD_CALL(id, name, table, slot, traits, type, self_type, ...) \
	case FISCOPE_OP_##id:                                             \
		return (ssize_t)ORIGINAL(obj, table)->slot(self EACH(FROM_OP, __VA_ARGS__));

#define SLOT_OF_TRANSFER(id, name, table, slot, ...) \
	case FISCOPE_OP_##id:                        \
		return (table_slot)ORIGINAL(ep, table)->slot;

table_slot provider_slot(const struct obj *ep, enum fiscope_op_code code)
{
	switch (code) {
		FISCOPE_TRANSFERS(SLOT_OF_TRANSFER)
	default:
		return NULL;
	}
}

ssize_t call_provider(const struct fiscope_op *op)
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
