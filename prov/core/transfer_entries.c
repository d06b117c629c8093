/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Three entry points for each transfer, each the way on from the one before:
 *
 *   enter_    the usual call: untimed, to the same peer and of the same length as the last
 *   careful_  timed, or on another route; still from the lane's owner, and seen by no hook
 *   full_     through the chain
 */

#include "prov/core/entries.h"
#include "prov/core/shape.h"
#include "prov/core/transfer.h"

ALWAYS_INLINE struct endpoint *endpoint_of(struct fid_ep *self)
{
	return (struct endpoint *)obj_of(&self->fid);
}

ALWAYS_INLINE struct lane *lane_of(const struct endpoint *ep, unsigned int traits)
{
	return PEEK(ep->lanes[!!(traits & FISCOPE_RECV)]);
}

ALWAYS_INLINE bool fits(const struct cached_route *cached, const struct post *post,
			unsigned int traits)
{
	return likely(PEEK(cached->len) == post->len) && likely(cached->route.addr == post->addr) &&
	       (!(traits & FISCOPE_FLAGS) || likely(cached->flags == post->flags));
}

ALWAYS_INLINE bool is_silent(const struct route *route, unsigned int traits)
{
	return traits & FISCOPE_INJECT || unlikely(route->flags & FISCOPE_FLIGHT_SILENT);
}

/*
 * Counts and tracks a call before it is made, so that nothing has to be kept across it. Returns
 * whether it could. The steps go in the order that needs the fewest registers beside the call's
 * own arguments.
 */
ALWAYS_INLINE bool begin(struct fid_ep *self, enum fiscope_op_code code, unsigned int traits,
			 struct post post)
{
	struct thread *thread = this_thread;
	const struct cached_route *cached;
	struct flight *flight;
	struct lane *lane;

	thread_go_fast(thread, GATE_FAST);
	if (!sampler_skips(&thread->samplers[direction_of_transfer(traits)]))
		return false;
	cached = &endpoint_of(self)->routes[code];
	lane = lane_of(endpoint_of(self), traits);
	if (unlikely(!lane_lock_is_owner(&lane->lock, thread)) || !fits(cached, &post, traits) ||
	    unlikely(!lane_has_room(lane)))
		return false;
	flight = thread->posting = lane->spare;
	lane_draft(flight, &cached->route, &post, thread->now);
	if (!(traits & FISCOPE_INJECT)) {
		struct flight **bucket = lane_bucket(lane, (uintptr_t)post.context);

		if (is_silent(&cached->route, traits) || unlikely(*bucket))
			return false;
		*bucket = flight;
	}
	transfer_count(cached->route.tally, 1, post.len);
	lane_launch(lane, flight,
		    traits & FISCOPE_INJECT ? FISCOPE_FLIGHT_DONE : FISCOPE_FLIGHT_PENDING);
	flight->next = NULL;
	return true;
}

ALWAYS_INLINE ssize_t end(ssize_t ret)
{
	if (unlikely(ret < 0))
		return transfer_refused(ret);
	STORE_RELEASE(this_thread->gate, GATE_OPEN);
	return ret;
}

/* The same after begin() has failed. Returns false if the call needs the full path. */
ALWAYS_INLINE bool begin_carefully(struct endpoint *ep, enum fiscope_op_code code,
				   unsigned int traits, struct post post)
{
	const struct cached_route *cached = &ep->routes[code];
	struct lane *lane = lane_of(ep, traits);
	struct thread *thread = this_thread;
	struct sampler *sampler = &thread->samplers[direction_of_transfer(traits)];
	unsigned int flag = sampled_flag_for(direction_of_transfer(traits));
	struct flight *flight;
	uint32_t weight;

	if (unlikely(!(PEEK(chain.sampled_though_timed) & flag) || sampler_has_ticked(sampler) ||
		     !lane_lock_is_owner(&lane->lock, thread) || !lane_has_room(lane))) {
		STORE_RELEASE(thread->gate, GATE_OPEN);
		return false;
	}
	if (unlikely(!fits(cached, &post, traits)))
		transfer_reroute(ep, lane, code, post.len, post.addr, post.flags);
	flight = thread->posting = lane->spare;
	lane_draft(flight, &cached->route, &post, thread->now);
	transfer_count(cached->route.tally, 1, post.len);
	if (is_silent(&cached->route, traits)) {
		lane_launch(lane, flight, FISCOPE_FLIGHT_DONE);
	} else {
		lane_launch(lane, flight, FISCOPE_FLIGHT_PENDING);
		lane_link(lane_bucket(lane, flight->context), flight);
	}
	weight = sampler_weigh(sampler);
	flight->weight = likely(flight->route.tally != &lane->unkept) ? weight : 0;
	if (flight->weight) {
		flight->route.flags |= FLIGHT_TIMED;
		STORE(flight->posted, thread->now = clock_now());
	}
	return true;
}

ALWAYS_INLINE ssize_t end_carefully(ssize_t ret)
{
	struct thread *thread = this_thread;
	const struct flight *flight = thread->posting;

	if (likely(ret >= 0) && flight->weight)
		chain.keeper.time_call(&thread->slots, flight->route.tally,
				       elapsed(flight->posted, clock_now()), flight->weight);
	return end(ret);
}

#define PARAMETERS(...) struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) self EACH(AS_ARGUMENT, __VA_ARGS__)
#define PROVIDER(table, slot) ORIGINAL(obj_of(&self->fid), table)->slot

/* Outside full_, the compiler keeps only the few members that post_of() reads. */
#define DESCRIBE(shape, ...)       \
	EACH(INTO_OP, __VA_ARGS__) \
	shape_##shape(&op)

#define DEFINE_TRANSFER(id, name, table, slot, traits, shape, ...)                          \
	static NOINLINE ssize_t full_##id(PARAMETERS(__VA_ARGS__))                          \
	{                                                                                   \
		struct fiscope_op op;                                                       \
                                                                                            \
		op_init(&op, FISCOPE_OP_##id);                                              \
		DESCRIBE(shape, __VA_ARGS__);                                               \
		return transfer_in_full(endpoint_of(self), &op, (traits)&FISCOPE_RECV);     \
	}                                                                                   \
                                                                                            \
	static NOINLINE ssize_t careful_##id(PARAMETERS(__VA_ARGS__))                       \
	{                                                                                   \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC }; \
                                                                                            \
		DESCRIBE(shape, __VA_ARGS__);                                               \
		if (!begin_carefully(endpoint_of(self), op.code, traits, post_of(&op)))     \
			return full_##id(ARGUMENTS(__VA_ARGS__));                           \
		return end_carefully(PROVIDER(table, slot)(ARGUMENTS(__VA_ARGS__)));        \
	}                                                                                   \
                                                                                            \
	ssize_t enter_##id(PARAMETERS(__VA_ARGS__))                                         \
	{                                                                                   \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC }; \
                                                                                            \
		if (unlikely(this_thread->gate != GATE_OPEN))                               \
			return full_##id(ARGUMENTS(__VA_ARGS__));                           \
		DESCRIBE(shape, __VA_ARGS__);                                               \
		if (!begin(self, op.code, traits, post_of(&op)))                            \
			return careful_##id(ARGUMENTS(__VA_ARGS__));                        \
		return end(PROVIDER(table, slot)(ARGUMENTS(__VA_ARGS__)));                  \
	}

FISCOPE_TRANSFERS(DEFINE_TRANSFER)
