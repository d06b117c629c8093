/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TRANSFER_H
#define PROV_CORE_TRANSFER_H

/* The steps of posting a transfer that both paths take, and the rest of the full path. */

#include <assert.h>

#include "prov/core/classify.h"
#include "prov/core/full_path.h"

ALWAYS_INLINE struct post post_of(const struct fiscope_op *op)
{
	return (struct post){ op->len, op->addr,   op->flags,
			      op->tag, op->ignore, (uintptr_t)op->context };
}

/* Fills in all but its thread. */
ALWAYS_INLINE void transfer_summarize(struct fiscope_transfer *transfer, struct endpoint *ep,
				      const struct fiscope_op *op)
{
	transfer->code = op->code;
	transfer->ep = &ep->obj.pub;
	transfer->len = op->len;
	transfer->addr = op->addr;
	transfer->tag = op->tag;
}

/* calls is 1, or -1 to take a refused call back. */
ALWAYS_INLINE void transfer_count(struct record_totals *totals, uint64_t calls, bool sums_tag,
				  uint64_t len, uint64_t tag)
{
	OWNER_ADD(totals->count, calls);
	OWNER_ADD(totals->bytes, calls * len);
	if (sums_tag)
		OWNER_ADD(totals->tag_sum, calls * tag);
}

ALWAYS_INLINE void transfer_add_usage(struct thread *thread, uint64_t calls, unsigned int traits,
				      uint64_t len)
{
	if (traits & FISCOPE_RECV)
		return;
	OWNER_ADD(thread->usage->transfers, calls);
	OWNER_ADD(thread->usage->bytes, calls * len);
}

#define FOLLOWS(type, first, second) \
	(offsetof(type, second) - offsetof(type, first) == sizeof(uint64_t))
static_assert(FOLLOWS(struct record_transfer, stamp, posted) && FOLLOWS(struct thread, zero, now) &&
		      FOLLOWS(struct record_transfer, peer_id, addr) &&
		      FOLLOWS(struct kind, peer_id, addr),
	      "transfer_save() copies these in pairs");

/* Overwrites a place in a ring, all but its stamp. Two words are copied as cheaply as one. */
ALWAYS_INLINE void transfer_save(struct record_transfer *place, const struct thread *thread,
				 const struct kind *kind, unsigned int traits,
				 const struct post *post)
{
	memcpy(&place->stamp, &thread->zero, 2 * sizeof(uint64_t));
	RELEASE_FENCE();
	memcpy(&place->peer_id, &kind->peer_id, 2 * sizeof(uint64_t));
	place->len = post->len;
	place->tag = post->tag;
	if (traits & FISCOPE_RECV)
		place->ignore = post->ignore;
}

ALWAYS_INLINE bool sends_a_tag(unsigned int traits)
{
	return traits & FISCOPE_TAGGED && traits & FISCOPE_SEND;
}

ALWAYS_INLINE enum sampled_calls sampled_among(unsigned int traits)
{
	return traits & FISCOPE_RECV ? OF_RECEIVES : OF_TRANSMITS;
}

/* The whole of a call, through the hooks that want it. */
ssize_t transfer_in_full(struct endpoint *ep, struct fiscope_op *op, unsigned int traits);
/* Ends a call of the fast path's that has failed, or that a tick fell in. */
ssize_t transfer_end_in_full(ssize_t ret, const struct pending *transfer);

#endif
