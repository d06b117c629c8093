/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_ENTRIES_H
#define PROV_CORE_ENTRIES_H

/* The functions that stand in a hooked object's tables. */

#include "prov/core/args.h"
#include "prov/core/tables.h"

#define DECLARE_TRANSFER(id, name, table, slot, traits, shape, ...) \
	ssize_t enter_##id(struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__));
#define DECLARE_CALL(id, name, table, slot, traits, type, self_type, ...) \
	type enter_##id(self_type *self EACH(AS_PARAMETER, __VA_ARGS__));
FISCOPE_TRANSFERS(DECLARE_TRANSFER)
FISCOPE_CALLS(DECLARE_CALL)

/* These stand in front of the entries of the same calls. */
ssize_t fast_cq_read(struct fid_cq *self, void *entries, size_t count);
ssize_t fast_cq_readfrom(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources);
uint64_t fast_cntr_read(struct fid_cntr *self);

/* NULL for a slot that is left to the provider. */
table_slot entry_for(enum table_kind kind, size_t index);

static inline bool is_intercepted(const struct fid *fid)
{
	const struct fi_ops *ops = LOAD_ACQUIRE(fid->ops);

	return ops && ops->close == enter_CLOSE;
}

#endif
