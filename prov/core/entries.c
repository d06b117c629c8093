/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is the top of the core: a hook registers here, and each ops table gets its entry points.
 * transfer_entries.h explains the full, fast and watched entry points.
 */

#include "prov/core/call.h"
#include "prov/core/endpoint.h"
#include "prov/core/fabric.h"
#include "prov/core/libfabric.h"
#include "prov/core/poll.h"
#include "prov/core/provider_call.h"
#include "prov/core/transfer_entries.h"

struct entries {
	enum fiscope_op_code code;
	table_slot full;
	table_slot fast; /* fast and watched are NULL if the operation has no such function. */
	table_slot watched;
};

/* The conditional makes the compiler check the entry point against the slot's type. */
#define CHECKED(table, slot, function) \
	(table_slot)(1 ? function : (__typeof__(((table_##table *)0)->slot))0)
#define TRANSFER_ENTRIES(id, name, table, slot, ...)                                  \
	[TABLE_##table][SLOT_INDEX(table, slot)] = { FISCOPE_OP_##id,                 \
						     CHECKED(table, slot, full_##id), \
						     CHECKED(table, slot, fast_##id), \
						     CHECKED(table, slot, watched_##id) },
#define CALL_ENTRIES(id, name, table, slot, ...)                                            \
	[TABLE_##table][SLOT_INDEX(table, slot)] = { FISCOPE_OP_##id,                       \
						     CHECKED(table, slot, full_##id), NULL, \
						     NULL },

/* clang-format off */
static const struct entries entries[TABLE_KIND_COUNT][ARRAY_SIZE(((struct table *)0)->slots)] = {
	FISCOPE_TRANSFERS(TRANSFER_ENTRIES)
	FISCOPE_CALLS(CALL_ENTRIES)
};
/* clang-format on */

static table_slot fast_entry(const struct entries *slot)
{
	switch (slot->code) {
	case FISCOPE_OP_CQ_READ:
		return CHECKED(cq, read, fast_CQ_READ);
	case FISCOPE_OP_CQ_READFROM:
		return CHECKED(cq, readfrom, fast_CQ_READFROM);
	case FISCOPE_OP_CNTR_READ:
		return CHECKED(cntr, read, fast_CNTR_READ);
	default:
		return slot->fast;
	}
}

static void posted_to_several(const struct fiscope_transfer *transfer)
{
	chain_posted(LOAD(endpoint_from(transfer->ep)->watches[transfer->code].hooks), transfer);
}

static void watch(struct obj *obj, enum fiscope_op_code code, table_slot path, unsigned int hooks)
{
	struct watch *watch = &endpoint_from(&obj->pub)->watches[code];
	const struct fiscope_hook *first;

	STORE(watch->hooks, (hook_set)hooks);
	first = chain_next(&hooks);
	STORE(watch->path, path ? path : provider_slot(obj, code));
	STORE(watch->posted, hooks ? posted_to_several : first->posted);
	RELEASE_FENCE();
}

/* What the hooks want is settled here, by the choice of function, and costs a call nothing. */
static table_slot choose(const struct tables *tables, enum table_kind kind, size_t index)
{
	const struct entries *slot = &entries[kind][index];
	struct obj *obj = CONTAINER_OF(tables, struct obj, tables);
	struct subscribers subscribers;
	table_slot path;

	if (!fast_entry(slot))
		return slot->full;
	subscribers = obj_subscribers(obj, slot->code);
	if (subscribers.calls || chain.sees_inner)
		return slot->full;
	path = LOAD(chain.tracks) ? fast_entry(slot) : NULL;
	if (!subscribers.posted || !slot->watched)
		return path;
	watch(obj, slot->code, path, subscribers.posted);
	return slot->watched;
}

struct fi_provider *fiscope_register(struct fiscope_hook *hook)
{
	libfabric_bind();
	entry_points = (struct entry_points){ choose, full_CLOSE };
	return chain_join(hook, fabric_interpose);
}
