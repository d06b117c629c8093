/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This hook has no wants. Its done callback keeps a read's last entry for the next empty read. */

#include <stdio.h>

#include <fiscope/hook.h>

static struct fi_cq_tagged_entry kept;
static const struct fiscope_obj *kept_from;
static unsigned long given;

static void done(struct fiscope_op *op)
{
	struct fi_cq_tagged_entry *entries;

	if (op->code != FISCOPE_OP_CQ_READ || op->obj->cq_format != FI_CQ_FORMAT_TAGGED ||
	    !op->count)
		return;
	entries = op->rbuf;
	if (op->ret > 0 && !kept_from) {
		kept = entries[op->ret - 1];
		kept_from = op->obj;
		op->ret = op->ret > 1 ? op->ret - 1 : -FI_EAGAIN;
	} else if (op->ret == -FI_EAGAIN && kept_from == op->obj) {
		entries[0] = kept;
		kept_from = NULL;
		op->ret = 1;
		given++;
	}
}

static void stop(void)
{
	printf("given=%lu\n", given);
	fflush(stdout);
}

static struct fiscope_hook late = {
	.abi = FISCOPE_HOOK_ABI, .name = "late", .stop = stop, .done = done
};

FISCOPE_HOOK(late)
