/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/eq.h"

#include <search.h>

static void *expected;

static int compare_fids(const void *a, const void *b)
{
	uintptr_t left = (uintptr_t)((const struct fiscope_obj *)a)->fid;
	uintptr_t right = (uintptr_t)((const struct fiscope_obj *)b)->fid;

	return (left > right) - (left < right);
}

/* A new object replaces a closed one that had the same address and whose state is still held. */
int eq_expect(struct obj *obj)
{
	struct obj **node = tsearch(obj, &expected, compare_fids);

	if (node)
		*node = obj;
	return node ? 0 : -FI_ENOMEM;
}

void eq_unexpect(struct obj *obj)
{
	struct obj **node = tfind(obj, &expected, compare_fids);

	if (node && *node == obj)
		tdelete(obj, &expected, compare_fids);
}

static bool read_a_connection_event(const struct fiscope_op *op)
{
	if (op->code != FISCOPE_OP_EQ_READ && op->code != FISCOPE_OP_EQ_SREAD)
		return false;
	if (op->ret < (ssize_t)sizeof(fid_t) || op->flags & FI_PEEK || !op->event || !op->rbuf)
		return false;
	return *op->event == FI_CONNREQ || *op->event == FI_CONNECTED || *op->event == FI_SHUTDOWN;
}

struct obj *eq_connection_of(const struct fiscope_op *read)
{
	struct fiscope_obj key;
	struct obj **node;

	if (!read_a_connection_event(read))
		return NULL;
	key.fid = ((const struct fi_eq_cm_entry *)read->rbuf)->fid;
	node = tfind(&key, &expected, compare_fids);
	return node && !(*node)->closed ? *node : NULL;
}
