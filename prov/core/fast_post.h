/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_FAST_POST_H
#define PROV_CORE_FAST_POST_H

/*
 * The steps of a post on the fast path, in order. A transfer is counted and tracked before the call
 * is made, so that next to nothing has to be kept across it. The steps give up at anything unusual,
 * and so fit in the few registers that the call's arguments leave.
 */

#include "prov/core/transfer.h"

struct fast_post {
	struct thread *thread;
	struct pending_table *table;
	const struct kind *kind;
	struct pending *transfer;
	struct record_transfer *place;
};

/* If it succeeds, the thread holds the table's lock until fast_post_end(). */
ALWAYS_INLINE bool fast_post_begin(struct fast_post *fast, const struct endpoint *ep,
				   enum fiscope_op_code code, unsigned int traits, struct post post)
{
	const struct kinds *kinds = &ep->kinds[!!(traits & FISCOPE_RECV)];

	thread_set_state(fast->thread, state_in_call(code, THREAD_USES_BIAS));
	if (!sampler_skips(&fast->thread->samplers[sampled_among(traits)]) ||
	    (traits & FISCOPE_FLAGS && unlikely(post.flags & UNUSUAL_FLAGS)))
		return false;
	fast->table = PEEK(kinds->fast_table);
	return likely(biased_lock_is_owner(&fast->table->lock, fast->thread)) &&
	       kinds_find_exactly(kinds, kind_key(code, traits, &post),
				  traits & FISCOPE_INJECT ? KEY_UNUSUAL : 0, &fast->kind);
}

ALWAYS_INLINE bool fast_post_find_room(struct fast_post *fast, unsigned int traits,
				       struct post post)
{
	if (traits & FISCOPE_INJECT) {
		fast->transfer = &fast->table->latest_silent;
	} else {
		fast->transfer =
			pending_slot(&fast->table->hashes[!!(traits & FISCOPE_RECV)], post.context);
		if (unlikely(fast->transfer->context != SLOT_FREE))
			return false;
	}
	fast->place = rings_next(&fast->table->rings);
	return likely(place_is_free(fast->place));
}

ALWAYS_INLINE void fast_post_save(const struct fast_post *fast, unsigned int traits,
				  struct post post)
{
	transfer_save(fast->place, fast->thread, fast->kind, traits, &post);
	fast->transfer->saved = fast->place;
}

ALWAYS_INLINE void fast_post_publish(const struct fast_post *fast, unsigned int traits,
				     struct post post, bool silent)
{
	fast->transfer->context = post.context;
	rings_publish(&fast->table->rings, fast->place, silent ? TRANSFER_DONE : TRANSFER_PENDING);
	fast->transfer->owner = fast->kind->owner;
	transfer_count(fast->kind->owner.totals, 1, sends_a_tag(traits), post.len, post.tag);
	transfer_add_usage(fast->thread, 1, traits, post.len);
}

struct tracked {
	const struct pending *transfer; /* if NULL, the thread is ready for the full path */
	uint32_t weight; /* 0 if the call is not timed */
};

/*
 * These take over where one of those gave up: for any flags, any context and any place in the ring,
 * and for a call that is to be timed.
 */
struct tracked fast_receive_with_searches(struct endpoint *ep, enum fiscope_op_code code,
					  const struct post *post);
struct tracked fast_transmit_with_searches(struct endpoint *ep, enum fiscope_op_code code,
					   const struct post *post);
/* In place of fast_post_end(), for a call that is timed. */
ssize_t fast_post_end_timed(ssize_t ret, struct tracked tracked);

ALWAYS_INLINE ssize_t fast_post_end(struct thread *thread, ssize_t ret,
				    const struct pending *transfer)
{
	if (unlikely(ret < PEEK(thread->least_result)))
		return transfer_end_in_full(ret, transfer);
	thread_set_state(thread, FISCOPE_AFTER_TRANSFER);
	return ret;
}

#endif
