/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The path of msg, tagged, RMA, atomic and collective calls. The fast path serves an untimed call
 * that no hook asks to see, from the thread that owns the lane: it only counts and tracks.
 */

#include "prov/core/classes.h"
#include "prov/core/entries.h"
#include "prov/core/op.h"
#include "prov/core/shape.h"

static void count(struct fiscope_tally *tally, uint64_t calls, uint64_t len)
{
	OWNER_ADD(tally->count, calls);
	OWNER_ADD(tally->bytes, calls * len);
}

static void take_route(struct fiscope_op *op, struct lane *lane, const struct cached_route *cached)
{
	op->peer = cached->peer;
	op->tally = cached->route.tally == &lane->unkept ? NULL : cached->route.tally;
	op->expects_completion = !(cached->route.flags & FISCOPE_FLIGHT_SILENT);
}

/* A refusal for want of room is not worth a place among the latest transfers. */
static enum fiscope_flight_state state_after_refusal(ssize_t ret)
{
	return ret == -FI_EAGAIN ? FISCOPE_FLIGHT_UNUSED : FISCOPE_FLIGHT_FAILED;
}

static const void *single_buffer(const struct fiscope_op *op)
{
	return op->iov && op->count == 1 ? op->iov->iov_base : op->buf;
}

/* Another thread may read the completion before the call returns, so this comes first. */
static struct flight *track(struct lane *lane, const struct route *route, struct fiscope_op *op,
			    struct thread *thread)
{
	struct flight *flight =
		lane_make_room(lane) ? lane_draft(lane, route, op, thread->now) : NULL;

	count(route->tally, 1, op->len);
	if (flight) {
		if (op->weight || !LOAD(chain.all_sampled))
			flight->route.flags |= FLIGHT_DETAILED;
		flight->weight = op->weight;
		flight->label = 0;
		flight->buf = single_buffer(op);
		lane_launch(lane, flight,
			    op->expects_completion ? FISCOPE_FLIGHT_PENDING : FISCOPE_FLIGHT_DONE);
		op->id = lane->stamp >> FISCOPE_FLIGHT_STATE_BITS;
	}
	if (op->weight) {
		op->start = thread->now = clock_now();
		if (flight)
			STORE(flight->posted, op->start);
	}
	return flight;
}

static bool still_holds(const struct flight *flight, const struct fiscope_op *op)
{
	return flight && flight->stamp >> FISCOPE_FLIGHT_STATE_BITS == op->id;
}

static void untrack(struct lane *lane, struct flight *flight, const struct fiscope_op *op)
{
	enum fiscope_flight_state state = state_after_refusal(op->ret);

	count(op->tally ? op->tally : &lane->unkept, -1ULL, op->len);
	if (!flight)
		return;
	if (!op->expects_completion) {
		if (still_holds(flight, op))
			STORE(flight->stamp, op->id * STAMP_STEP + state);
		return;
	}
	/* A twin's completion may have been taken for ours; then the twin goes in our place. */
	if (flight->stamp != op->id * STAMP_STEP + FISCOPE_FLIGHT_PENDING)
		flight = lane_oldest(lane, (uintptr_t)op->context,
				     fiscope_op_traits(op->code) & FISCOPE_RECV);
	if (flight)
		lane_retire(lane, flight, state);
}

static void label(struct lane *lane, struct flight *flight, const struct fiscope_op *op,
		  struct thread *thread)
{
	if (!lane_lock(&lane->lock, thread))
		return;
	if (still_holds(flight, op))
		flight->label = op->label;
	lane_unlock(&lane->lock, thread);
}

static void measure(struct endpoint *ep, struct lane *lane, struct fiscope_op *op,
		    struct thread *thread)
{
	const struct cached_route *cached = route_find(ep, lane, op);
	struct flight *flight;
	bool consumed;

	take_route(op, lane, cached);
	op_sample(op, thread, &thread->transfers);
	flight = track(lane, &cached->route, op, thread);
	lane_unlock(&lane->lock, thread);

	consumed = chain_post(op);
	if (unlikely(op->label))
		label(lane, flight, op, thread);
	if (!consumed)
		op->ret = forward_unchanged(op);
	if (op->weight)
		op->end = clock_now();

	op->failed = op->ret < 0;
	if (unlikely(op->failed) && lane_lock(&lane->lock, thread)) {
		untrack(lane, flight, op);
		lane_unlock(&lane->lock, thread);
	}
	chain_done(op);
}

static ssize_t full_path(struct endpoint *ep, struct fiscope_op *op, bool receives)
{
	struct lane *lane = LOAD_ACQUIRE(ep->lanes[receives]);
	struct visit visit;

	op->obj = &ep->obj.pub;
	if (!thread_enter(&visit, op->obj->inner))
		return forward_unchanged(op);
	op_attach(op, &visit);
	if (unlikely(lane == &no_lane) && !(lane = endpoint_open_lane(ep, receives)))
		warn_no_memory();
	if (lane && lane_lock(&lane->lock, visit.thread))
		measure(ep, lane, op, visit.thread);
	else
		op->ret = forward_unchanged(op);
	thread_leave(&visit);
	return op->ret;
}

/* Returns the drafted flight, or NULL if the call needs the full path. */
ALWAYS_INLINE struct flight *fast_begin(struct endpoint *ep, struct lane *lane,
					struct thread *thread, const struct fiscope_op *op,
					unsigned int traits)
{
	const struct cached_route *cached = &ep->routes[op->code];

	if (unlikely(thread->gate != GATE_OPEN))
		return NULL;
	thread_go_fast(thread);
	if (likely(lane_lock_is_owner(&lane->lock, thread) && LOAD(cached->len) == op->len &&
		   cached->route.addr == op->addr &&
		   (!(traits & FISCOPE_FLAGS) || cached->flags == op->flags) &&
		   lane_has_room(lane) && sampler_skips(&thread->transfers)))
		return lane_draft(lane, &cached->route, op, thread->now);
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return NULL;
}

/* The call's arguments are gone by now, so the hooks get what the flight holds. */
static NOINLINE ssize_t fast_refused(struct endpoint *ep, struct lane *lane, ssize_t ret)
{
	struct flight *flight = lane->spare;
	struct fiscope_op op;
	struct visit visit;

	op_init(&op, flight->route.code);
	op.obj = &ep->obj.pub;
	op.ret = ret;
	op.failed = true;
	op.len = flight->len;
	op.addr = flight->route.addr;
	op.tag = flight->tag;
	op.ignore = flight->ignore;
	op.context = (void *)(uintptr_t)flight->context;
	op.flags = ep->routes[op.code].flags;
	take_route(&op, lane, &ep->routes[op.code]);
	if (state_after_refusal(ret) == FISCOPE_FLIGHT_FAILED)
		lane_launch(lane, flight, FISCOPE_FLIGHT_FAILED);
	visit = thread_go_full(this_thread);
	op_attach(&op, &visit);
	chain_done(&op);
	thread_leave(&visit);
	return ret;
}

ALWAYS_INLINE ssize_t fast_end(struct endpoint *ep, struct lane *lane, struct thread *thread,
			       struct flight *flight, unsigned int traits, ssize_t ret)
{
	if (unlikely(ret < 0))
		return fast_refused(ep, lane, ret);
	count(flight->route.tally, 1, flight->len);
	if (traits & FISCOPE_INJECT || unlikely(flight->route.flags & FISCOPE_FLIGHT_SILENT))
		lane_launch(lane, flight, FISCOPE_FLIGHT_DONE);
	else
		lane_launch(lane, flight, FISCOPE_FLIGHT_PENDING);
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return ret;
}

#define DESCRIBE(id, shape, ...)       \
	op_init(&op, FISCOPE_OP_##id); \
	EACH(INTO_OP, __VA_ARGS__)     \
	shape_##shape(&op)

#define DEFINE_TRANSFER(id, name, table, slot, traits, shape, ...)                             \
	static NOINLINE ssize_t full_##id(struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__)) \
	{                                                                                      \
		struct fiscope_op op;                                                          \
                                                                                               \
		DESCRIBE(id, shape, __VA_ARGS__);                                              \
		return full_path((struct endpoint *)obj_of(&self->fid), &op,                   \
				 (traits)&FISCOPE_RECV);                                       \
	}                                                                                      \
                                                                                               \
	ssize_t enter_##id(struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__))                \
	{                                                                                      \
		struct endpoint *ep = (struct endpoint *)obj_of(&self->fid);                   \
		struct lane *lane = LOAD_ACQUIRE(ep->lanes[!!((traits)&FISCOPE_RECV)]);        \
		struct thread *thread = this_thread;                                           \
		struct flight *flight;                                                         \
		struct fiscope_op op;                                                          \
                                                                                               \
		DESCRIBE(id, shape, __VA_ARGS__);                                              \
		flight = fast_begin(ep, lane, thread, &op, traits);                            \
		if (unlikely(!flight))                                                         \
			return full_##id(self EACH(AS_ARGUMENT, __VA_ARGS__));                 \
		return fast_end(                                                               \
			ep, lane, thread, flight, traits,                                      \
			ORIGINAL(&ep->obj, table)->slot(self EACH(AS_ARGUMENT, __VA_ARGS__))); \
	}

FISCOPE_TRANSFERS(DEFINE_TRANSFER)
