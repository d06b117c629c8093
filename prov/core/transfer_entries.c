/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* transfer_entries.h explains the fast_, full_ and watched_ functions that this file defines. */
#include "prov/core/transfer_entries.h"

#include "prov/core/jump.h"
#include "prov/core/shape.h"
#include "prov/core/transfer.h"

ALWAYS_INLINE struct endpoint *endpoint_of(struct fid_ep *self)
{
	return (struct endpoint *)obj_of(&self->fid);
}

/*
 * A post on the fast path holds the lock of its pending table (pending.h) across the provider's
 * call, so no other thread can look for its completion yet. That lets it record nothing until the
 * provider has accepted it.
 */
struct fast_post {
	struct thread *thread;
	struct pending_table *table;
	table_slot provider;
	struct pending transfer;
	struct pending *slot;
};

/* Returns false if the call needs the full path. */
ALWAYS_INLINE bool fast_post_begin(struct fast_post *fast, const struct endpoint *ep,
				   enum fiscope_op_code code, unsigned int traits,
				   const struct post *post)
{
	const bool receives = traits & FISCOPE_RECV;
	const unsigned int unusual = receives ? TRANSFER_MULTI_RECV | TRANSFER_PROBE : 0;
	const struct kinds *kinds = &ep->kinds[receives];
	struct thread *thread = this_thread;
	struct record_transfer *place;
	struct record_totals *totals;
	struct pending_table *table;
	struct kind *kind;

	if (unlikely(thread_is_in_call(thread)))
		return false;
	thread_set_state(thread, state_in_call(code, THREAD_USES_BIAS));
	table = LOAD_ACQUIRE(kinds->fast_table);
	if (unlikely(!biased_lock_is_owner(&table->lock, thread)))
		goto leave;
	kind = kinds_find(kinds, kind_key(code, FISCOPE_OP_NONE, post));
	if (unlikely(!kind || kind->is.flags & unusual))
		goto leave;
	totals = *kind_totals(kind, post->len);
	place = rings_next_free(&table->rings);
	if (unlikely(!totals || !place) || !sampler_skips(&thread->samplers[sampled_among(traits)]))
		goto leave;
	transfer_save(place, kind->is, traits, post, thread->now);
	*fast = (struct fast_post){ thread,
				    table,
				    kind->provider,
				    { post->context, place, totals, { kinds->owner } },
				    pending_slot(table, receives, post->context) };
	/*
	 * The totals and the hash slot are written after the provider's call, so they are fetched
	 * into the cache during it.
	 */
	__builtin_prefetch(totals, 1);
	if (!(traits & FISCOPE_INJECT))
		__builtin_prefetch(fast->slot, 1);
	return true;
leave:
	thread_set_state(thread, FISCOPE_AFTER_OTHER_CALL);
	return false;
}

ALWAYS_INLINE ssize_t fast_post_end(const struct fast_post *fast, unsigned int traits, ssize_t ret)
{
	struct record_transfer *saved = fast->transfer.saved;
	struct thread *thread = fast->thread;
	uint64_t len;

	if (unlikely(ret < 0))
		return transfer_end_in_full(fast->table, fast->transfer, ret);
	len = saved->len;
	transfer_count(fast->transfer.totals, traits, len, saved->tag);
	transfer_add_usage(thread->usage, traits, len);
	if (traits & FISCOPE_INJECT || unlikely(saved->flags & TRANSFER_SILENT)) {
		rings_publish(&fast->table->rings, saved, TRANSFER_DONE);
	} else {
		rings_publish(&fast->table->rings, saved, TRANSFER_PENDING);
		pending_enter(fast->table, traits & FISCOPE_RECV, fast->slot, fast->transfer);
	}
	if (unlikely(thread_owes_sample(thread)))
		return transfer_end_in_full(fast->table, fast->transfer, ret);
	thread_set_state(thread, FISCOPE_AFTER_TRANSFER);
	return ret;
}

/*
 * Runs the hooks' posted callbacks, unless the post took the full path, which runs them itself. If
 * the thread is still in a call, the post was nested and is not the application's.
 */
ALWAYS_INLINE ssize_t tell_posted(ssize_t ret, enum fiscope_op_code code,
				  struct fiscope_transfer *transfer, uint64_t in_full_before)
{
	struct thread *thread = this_thread;

	if (unlikely(ret < 0 || thread->transfers_in_full != in_full_before) ||
	    (unlikely(thread_is_in_call(thread)) && thread_is_in_call(thread = thread_arrive())))
		return ret;
	transfer->thread = &thread->slots;
	thread_set_state(thread, state_in_call(code, THREAD_ON_FULL_PATH));
	LOAD_ACQUIRE(endpoint_from(transfer->ep)->watches[code].posted)(transfer);
	thread_set_state(thread, FISCOPE_AFTER_TRANSFER);
	return ret;
}

#define PARAMETERS(...) struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) self EACH(AS_ARGUMENT, __VA_ARGS__)
#define AS_SLOT(table, slot, function) ((__typeof__(((table_##table *)0)->slot))(function))

/* Except in the full_ functions, the compiler keeps only the few members of op that are read. */
#define DESCRIBE(shape, ...)       \
	EACH(INTO_OP, __VA_ARGS__) \
	shape_##shape(&op)

#define DEFINE_TRANSFER(id, name, table, slot, traits, shape, ...)                                 \
	NOINLINE ssize_t full_##id(PARAMETERS(__VA_ARGS__))                                        \
	{                                                                                          \
		struct fiscope_op op;                                                              \
                                                                                                   \
		NOTICE_JUMP();                                                                     \
		op_init(&op, FISCOPE_OP_##id);                                                     \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		return transfer_in_full(endpoint_of(self), &op, traits);                           \
	}                                                                                          \
                                                                                                   \
	ssize_t fast_##id(PARAMETERS(__VA_ARGS__))                                                 \
	{                                                                                          \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC };        \
		struct fast_post fast;                                                             \
		struct post post;                                                                  \
                                                                                                   \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		post = post_of(&op);                                                               \
		if (!fast_post_begin(&fast, endpoint_of(self), op.code, traits, &post)) {          \
			NOTICE_JUMP();                                                             \
			return full_##id(ARGUMENTS(__VA_ARGS__));                                  \
		}                                                                                  \
		return fast_post_end(&fast, traits,                                                \
				     AS_SLOT(table, slot, fast.provider)(ARGUMENTS(__VA_ARGS__))); \
	}                                                                                          \
                                                                                                   \
	ssize_t watched_##id(PARAMETERS(__VA_ARGS__))                                              \
	{                                                                                          \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC };        \
		struct endpoint *ep = endpoint_of(self);                                           \
		uint64_t in_full_before = this_thread->transfers_in_full;                          \
		struct fiscope_transfer transfer;                                                  \
                                                                                                   \
		NOTICE_JUMP();                                                                     \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		transfer_summarize(&transfer, ep, &op);                                            \
		return tell_posted(                                                                \
			AS_SLOT(table, slot, LOAD_ACQUIRE(ep->watches[FISCOPE_OP_##id].path))(     \
				ARGUMENTS(__VA_ARGS__)),                                           \
			FISCOPE_OP_##id, &transfer, in_full_before);                               \
	}

FISCOPE_TRANSFERS(DEFINE_TRANSFER)
