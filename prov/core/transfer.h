/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TRANSFER_H
#define PROV_CORE_TRANSFER_H

/* What the entry points of transfers hand over when they cannot finish a call themselves. */

#include "prov/core/classes.h"
#include "prov/core/op.h"

ALWAYS_INLINE struct post post_of(const struct fiscope_op *op)
{
	return (struct post){ op->len, op->addr, op->flags, op->tag, op->ignore, op->context };
}

ALWAYS_INLINE enum sampled_calls direction_of_transfer(unsigned int traits)
{
	return traits & FISCOPE_RECV ? OF_RECEIVES : OF_TRANSMITS;
}

ALWAYS_INLINE void transfer_count(struct fiscope_tally *tally, uint64_t calls, uint64_t len)
{
	OWNER_ADD(tally->count, calls);
	OWNER_ADD(tally->bytes, calls * len);
}

/* The whole of a call, through every hook. */
ssize_t transfer_in_full(struct endpoint *ep, struct fiscope_op *op, bool receives);

/* These are for the owner of the lane, on the fast path. */

/* Makes the endpoint's cached route fit this call. */
void transfer_reroute(struct endpoint *ep, struct lane *lane, enum fiscope_op_code code, size_t len,
		      fi_addr_t addr, uint64_t flags);
/* Takes back this_thread->posting, which the provider has refused, and leaves the fast path. */
ssize_t transfer_refused(ssize_t ret);

#endif
