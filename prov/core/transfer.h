/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TRANSFER_H
#define PROV_CORE_TRANSFER_H

/*
 * The fast and the full path (full_path.h) both post a transfer with these steps. transfer.c has
 * the rest of the full path.
 */

#include "prov/core/classify.h"
#include "prov/core/full_path.h"

ALWAYS_INLINE struct post post_of(const struct fiscope_op *op)
{
	return (struct post){ op->len, op->addr,   op->flags,
			      op->tag, op->ignore, (uintptr_t)op->context };
}

/* Fills in every member but the thread. */
ALWAYS_INLINE void transfer_summarize(struct fiscope_transfer *transfer, struct endpoint *ep,
				      const struct fiscope_op *op)
{
	transfer->code = op->code;
	transfer->ep = &ep->obj.pub;
	transfer->len = op->len;
	transfer->addr = op->addr;
	transfer->tag = op->tag;
}

/* Counts a post that the provider has accepted. */
ALWAYS_INLINE void transfer_count(struct record_totals *totals, unsigned int traits, uint64_t len,
				  uint64_t tag)
{
	OWNER_ADD(totals->count, 1);
	OWNER_ADD(totals->bytes, len);
	if (traits & FISCOPE_TAGGED && traits & FISCOPE_SEND)
		OWNER_ADD(totals->tag_sum, tag);
}

ALWAYS_INLINE void transfer_add_usage(struct fiscope_usage *usage, unsigned int traits,
				      uint64_t len)
{
	if (traits & FISCOPE_RECV)
		return;
	usage->transfers++;
	usage->bytes += len;
}

/* Fills a free entry of a ring (rings.h), which readers skip until rings_publish(). */
ALWAYS_INLINE void transfer_save(struct record_transfer *place,
				 struct transfer_description description, unsigned int traits,
				 const struct post *post, uint64_t now)
{
	STORE(place->stamp, 0);
	RELEASE_FENCE();
	place->posted = now;
	place->len = post->len;
	place->tag = post->tag;
	if (traits & FISCOPE_RECV)
		place->ignore = post->ignore;
	__atomic_store(&place->is, &description, __ATOMIC_RELAXED);
	place->addr = post->addr;
}

ALWAYS_INLINE enum sampled_calls sampled_among(unsigned int traits)
{
	return traits & FISCOPE_RECV ? OF_RECEIVES : OF_TRANSMITS;
}

/* Makes a call on the full path, through the hooks that want it. */
ssize_t transfer_in_full(struct endpoint *ep, struct fiscope_op *op, unsigned int traits);
/*
 * Ends a call of the fast path that has failed, or during which the ticker (ticker.h) sampled the
 * thread. It needs the table's lock.
 */
ssize_t transfer_end_in_full(struct pending_table *table, struct pending transfer, ssize_t ret);

#endif
