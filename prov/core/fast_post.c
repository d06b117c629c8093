/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/fast_post.h"

ALWAYS_INLINE bool find_kind(struct fast_post *fast, const struct kinds *kinds, uint64_t key)
{
	fast->table = PEEK(kinds->fast_table);
	return biased_lock_is_owner(&fast->table->lock, fast->thread) &&
	       (fast->kind = kinds_find(kinds, key)) &&
	       !(fast->kind->flags & (TRANSFER_MULTI_RECV | TRANSFER_PROBE));
}

/* The hooks see the first call after a tick, and a timed transfer that a counter may end. */
ALWAYS_INLINE bool can_time(const struct fast_post *fast, const struct sampler *sampler,
			    bool silent)
{
	const unsigned int injected_send = FISCOPE_INJECT | FISCOPE_SEND;

	return !sampler_has_ticked(sampler) && !chain.sees_timed &&
	       fast->kind->owner.totals != &fast->table->unstored &&
	       (!silent || (fiscope_op_traits(fast->kind->code) & injected_send) == injected_send);
}

ALWAYS_INLINE struct tracked start_timing(const struct fast_post *fast, struct sampler *sampler,
					  bool receives, bool silent)
{
	struct tracked tracked = { fast->transfer, sampler_draw(sampler) };

	if (!silent) {
		struct pending_node *node = pending_chain(fast->table, receives, fast->transfer);

		node->weight = tracked.weight;
		tracked.transfer = &node->is;
	}
	fast->thread->now = clock_now();
	STORE(fast->place->posted, fast->thread->now);
	return tracked;
}

ALWAYS_INLINE struct tracked track(struct fast_post fast, struct sampler *sampler,
				   unsigned int traits, const struct post *post, bool silent)
{
	bool receives = traits & FISCOPE_RECV, timed = !sampler_has_skipped(sampler);
	struct pending transfer;

	if ((timed && !can_time(&fast, sampler, silent)) ||
	    (silent ? !rings_have_place(&fast.table->rings) :
		      !pending_has_room(fast.table, receives)))
		return (struct tracked){ NULL, 0 };
	fast.transfer = silent ? &fast.table->latest_silent : &transfer;
	fast.place = rings_next(&fast.table->rings);
	fast_post_save(&fast, traits, *post);
	fast_post_publish(&fast, traits, *post, silent);
	if (timed)
		return start_timing(&fast, sampler, receives, silent);
	return (struct tracked){ silent ? &fast.table->latest_silent :
					  pending_add(fast.table, receives, &transfer),
				 0 };
}

ALWAYS_INLINE struct tracked search(struct endpoint *ep, enum fiscope_op_code code,
				    unsigned int traits, const struct post *post)
{
	struct fast_post fast = { .thread = this_thread };
	struct sampler *sampler = &fast.thread->samplers[sampled_among(traits)];
	struct tracked tracked = { NULL, 0 };

	if (find_kind(&fast, &ep->kinds[!!(traits & FISCOPE_RECV)],
		      classify_key(code, FISCOPE_OP_NONE, traits, post)))
		tracked = fast.kind->flags & TRANSFER_SILENT ?
				  track(fast, sampler, traits, post, true) :
				  track(fast, sampler, traits, post, false);
	if (likely(tracked.transfer))
		return tracked;
	sampler_unskip(sampler);
	thread_set_state(fast.thread, FISCOPE_AFTER_OTHER_CALL);
	return tracked;
}

struct tracked fast_receive_with_searches(struct endpoint *ep, enum fiscope_op_code code,
					  const struct post *post)
{
	return search(ep, code, FISCOPE_RECV | FISCOPE_FLAGS, post);
}

/* An untagged call has a tag of 0, which changes no sum. */
struct tracked fast_transmit_with_searches(struct endpoint *ep, enum fiscope_op_code code,
					   const struct post *post)
{
	return search(ep, code, FISCOPE_SEND | FISCOPE_TAGGED | FISCOPE_FLAGS, post);
}

ssize_t fast_post_end_timed(ssize_t ret, struct tracked tracked)
{
	struct thread *thread = this_thread;

	if (likely(ret >= 0))
		store.time_call(&thread->slots, tracked.transfer->owner.totals,
				elapsed(thread->now, clock_now()), tracked.weight);
	return fast_post_end(thread, ret, tracked.transfer);
}
