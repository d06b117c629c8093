/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The full path of msg, tagged, RMA, atomic and collective calls. */

#include "prov/core/transfer.h"

static void take_route(struct fiscope_op *op, struct lane *lane, const struct route *route)
{
	op->tally = route->tally == &lane->unkept ? NULL : route->tally;
	op->expects_completion = !(route->flags & FISCOPE_FLIGHT_SILENT);
}

static const void *single_buffer(const struct fiscope_op *op)
{
	return op->iov && op->count == 1 ? op->iov->iov_base : op->buf;
}

/* Another thread may read the completion before the call returns, so this comes first. */
static struct flight *track(struct lane *lane, const struct route *route, struct fiscope_op *op,
			    struct thread *thread)
{
	struct post post = post_of(op);
	struct flight *flight;

	if (unlikely(!lane_make_room(lane)))
		return NULL;
	flight = lane->spare;
	lane_draft(flight, route, &post, thread->now);
	if (op->weight)
		flight->route.flags |= FLIGHT_TIMED;
	if (!((op->weight ? LOAD(chain.sampled_though_timed) : LOAD(chain.sampled)) &
	      FISCOPE_HOOK_SAMPLED))
		flight->route.flags |= FLIGHT_DETAILED;
	flight->weight = op->weight;
	flight->label = 0;
	flight->buf = single_buffer(op);
	if (op->expects_completion) {
		lane_launch(lane, flight, FISCOPE_FLIGHT_PENDING);
		lane_link(lane_bucket(lane, flight->context), flight);
	} else {
		lane_launch(lane, flight, FISCOPE_FLIGHT_DONE);
	}
	op->id = lane->stamp >> FISCOPE_FLIGHT_STATE_BITS;
	return flight;
}

static bool still_holds(const struct flight *flight, const struct fiscope_op *op)
{
	return flight && flight->stamp >> FISCOPE_FLIGHT_STATE_BITS == op->id;
}

static void untrack(struct lane *lane, struct flight *flight, const struct fiscope_op *op)
{
	transfer_count(op->tally ? op->tally : &lane->unkept, -1ULL, op->len);
	if (!op->expects_completion && !still_holds(flight, op))
		return;
	/* A twin's completion may have been taken for ours; then the twin goes in our place. */
	if (op->expects_completion && flight &&
	    flight->stamp != op->id * STAMP_STEP + FISCOPE_FLIGHT_PENDING)
		flight = lane_oldest(lane, (uintptr_t)op->context,
				     fiscope_op_traits(op->code) & FISCOPE_RECV);
	if (!flight)
		return;
	if (op->ret == -FI_EAGAIN)
		lane_take_back(lane, flight);
	else if (op->expects_completion)
		lane_retire(lane, flight, FISCOPE_FLIGHT_FAILED);
	else
		STORE(flight->stamp, op->id * STAMP_STEP + FISCOPE_FLIGHT_FAILED);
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

static struct sampler *sampler_for(struct thread *thread, const struct route *route)
{
	return &thread->samplers[route->flags & FLIGHT_RECEIVES ? OF_RECEIVES : OF_TRANSMITS];
}

static void measure(struct endpoint *ep, struct lane *lane, struct fiscope_op *op,
		    struct thread *thread)
{
	const struct cached_route *cached = route_find(ep, lane, op);
	struct sampler *sampler = sampler_for(thread, &cached->route);
	struct flight *flight;
	bool consumed;

	op->peer = cached->peer;
	take_route(op, lane, &cached->route);
	op_sample(op, thread, sampler);
	transfer_count(cached->route.tally, 1, op->len);
	flight = track(lane, &cached->route, op, thread);
	if (op->weight)
		op->start = thread->now = clock_now();
	if (op->weight && flight)
		STORE(flight->posted, op->start);
	lane_unlock(&lane->lock, thread);

	consumed = chain_post(op);
	if (unlikely(op->label))
		label(lane, flight, op, thread);
	if (!consumed)
		op->ret = forward_unchanged(op);
	if (op->weight)
		op->end = clock_now();

	op->failed = op->ret < 0;
	if (unlikely(op->failed))
		sampler_refund(sampler);
	if (unlikely(op->failed) && lane_lock(&lane->lock, thread)) {
		untrack(lane, flight, op);
		lane_unlock(&lane->lock, thread);
	}
	chain_time_call(op);
	chain_done(op);
}

/* For a direction without a CQ. An alias shares its endpoint's, in whose name it posts. */
static struct lane *first_lane(struct endpoint *ep, bool receives)
{
	struct lane *lane = endpoint_open_lane(unaliased(&ep->obj.pub), receives);

	if (lane)
		STORE_RELEASE(ep->lanes[receives], lane);
	else
		warn_no_memory();
	return lane;
}

ssize_t transfer_in_full(struct endpoint *ep, struct fiscope_op *op, bool receives)
{
	struct lane *lane = LOAD_ACQUIRE(ep->lanes[receives]);
	struct visit visit;

	op->obj = &ep->obj.pub;
	if (!thread_enter(&visit, op->obj->inner))
		return forward_unchanged(op);
	op_attach(op, &visit);
	if (unlikely(lane == &no_lane))
		lane = first_lane(ep, receives);
	if (lane && lane_lock(&lane->lock, visit.thread))
		measure(ep, lane, op, visit.thread);
	else
		op->ret = forward_unchanged(op);
	thread_leave(&visit);
	return op->ret;
}

void transfer_reroute(struct endpoint *ep, struct lane *lane, enum fiscope_op_code code, size_t len,
		      fi_addr_t addr, uint64_t flags)
{
	struct fiscope_op op;

	op_init(&op, code);
	op.obj = &ep->obj.pub;
	op.thread = &this_thread->slots;
	op.len = len;
	op.addr = addr;
	op.flags = flags;
	route_find(ep, lane, &op);
}

/* The call's arguments are gone by now, so the hooks get what the flight holds. */
ssize_t transfer_refused(ssize_t ret)
{
	struct flight *flight = this_thread->posting;
	struct endpoint *ep = endpoint_from(flight->route.ep);
	struct lane *lane = ep->lanes[!!(flight->route.flags & FLIGHT_RECEIVES)];
	struct fiscope_op op;
	struct visit visit;

	op_init(&op, flight->route.code);
	op.obj = flight->route.ep;
	op.ret = ret;
	op.failed = true;
	op.id = flight->stamp >> FISCOPE_FLIGHT_STATE_BITS;
	op.len = flight->len;
	op.addr = flight->route.addr;
	op.tag = flight->tag;
	op.ignore = flight->ignore;
	op.context = (void *)(uintptr_t)flight->context;
	if (ep->routes[op.code].route.peer_id == flight->route.peer_id)
		op.peer = ep->routes[op.code].peer;
	take_route(&op, lane, &flight->route);
	sampler_refund(sampler_for(this_thread, &flight->route));
	untrack(lane, flight, &op);
	visit = thread_go_full(this_thread);
	op_attach(&op, &visit);
	chain_done(&op);
	thread_leave(&visit);
	return ret;
}
