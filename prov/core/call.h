/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CALL_H
#define PROV_CORE_CALL_H

/* This is the full path (see full_path.h) of every call that is not a transfer. */

#include "prov/core/args.h"
#include "prov/core/full_path.h"

#define DECLARE_CALL(id, name, table, slot, traits, type, self_type, ...) \
	type full_##id(self_type *self EACH(AS_PARAMETER, __VA_ARGS__));
FISCOPE_CALLS(DECLARE_CALL)

ALWAYS_INLINE enum fiscope_activity activity_after_poll(bool empty)
{
	return empty ? FISCOPE_AFTER_EMPTY_POLL : FISCOPE_AFTER_PRODUCTIVE_POLL;
}

/* Counts a call that has returned, matches the entries that it read, and tells the hooks. */
void call_finish(struct thread *thread, hook_set hooks, struct fiscope_op *op);

#endif
