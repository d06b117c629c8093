/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/counter.h"

bool counter_move_is_awaited;

bool counter_has_moved(struct fiscope_op *read)
{
	struct counter *counter = (struct counter *)read->obj;
	bool errors = read->code == FISCOPE_OP_CNTR_READERR;

	read->data = LOAD(counter->latest[errors]);
	if (read->data == (uint64_t)read->ret)
		return false;
	STORE(counter->latest[errors], (uint64_t)read->ret);
	/*
	 * A value that fi_cntr_wait() has already reported does not clear counter_move_is_awaited.
	 */
	if (!errors && !read->obj->inner && (uint64_t)read->ret != LOAD(counter->reached))
		STORE(counter_move_is_awaited, false);
	return true;
}
