/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fast path of the calls that applications spin on. */

#include "prov/core/classes.h"
#include "prov/core/entries.h"
#include "prov/core/op.h"

#define NOT_COUNTED SIZE_MAX

/* Hands to the hooks what the fast path cannot finish: the call, or its entries from first on. */
static NOINLINE ssize_t finish_in_full(struct cq *cq, enum fast_poll poll, void *entries,
				       fi_addr_t *sources, ssize_t ret, size_t first)
{
	struct visit visit = thread_go_full(this_thread);
	struct fiscope_op op;

	op_init(&op, poll == FAST_CQ_READ ? FISCOPE_OP_CQ_READ : FISCOPE_OP_CQ_READFROM);
	op.obj = &cq->obj.pub;
	op.rbuf = entries;
	op.count = ret > 0 ? (size_t)ret : 0;
	op.addrs = sources;
	op.ret = ret;
	op_attach(&op, &visit);
	if (first == NOT_COUNTED)
		call_report(&op);
	else
		complete_entries(cq, &op, first);
	thread_leave(&visit);
	return ret;
}

/*
 * Retires entries for as long as they match plainly, and returns the first that does not. It
 * takes timed transfers only if now is set.
 */
ALWAYS_INLINE const char *retire_plain(struct lane *lane, const char *at, const char *end,
				       size_t entry_size, struct thread *thread,
				       const uint64_t *now)
{
	do {
		const struct fi_cq_msg_entry *entry = (const void *)at;
		uint64_t context = (uintptr_t)entry->op_context;
		struct flight **link = lane_find(lane_bucket(lane, context), context);
		struct flight *flight = *link;
		bool has_len = entry_size > sizeof(struct fi_cq_entry);
		struct fiscope_tally *tally;

		if (unlikely(!context || !flight ||
			     flight->route.flags &
				     (FLIGHT_NEEDS_FULL_PATH | (now ? 0 : FLIGHT_TIMED))))
			break;
		*link = flight->next;
		tally = flight->route.tally;
		OWNER_ADD(tally->completed, 1);
		if (has_len && flight->route.flags & FLIGHT_RECEIVES)
			OWNER_ADD(tally->received, entry->len);
		if (now && flight->route.flags & FLIGHT_TIMED)
			flight_time(lane, flight, thread, *now, has_len ? entry->len : flight->len);
		lane_land(lane, flight, FISCOPE_FLIGHT_DONE);
		at += entry_size;
	} while (at < end);
	return at;
}

static bool is_timed(struct lane *lane, const struct fi_cq_entry *entry)
{
	uint64_t context = (uintptr_t)entry->op_context;
	const struct flight *flight = *lane_find(lane_bucket(lane, context), context);

	return flight && flight->route.flags & FLIGHT_TIMED;
}

/* Goes on from the first entry that was not plain. One reading of the clock serves them all. */
static NOINLINE ssize_t took_other_entries(struct cq *cq, char *entries, ssize_t ret,
					   fi_addr_t *sources, enum fast_poll poll, const char *at)
{
	const char *end = entries + (size_t)ret * cq->entry_size;
	struct lane *lane = PEEK(cq->fast_lane);
	struct thread *thread = this_thread;

	if (lane_lock_is_owner(&lane->lock, thread) && is_timed(lane, (const void *)at)) {
		uint64_t now = thread->now = clock_now();

		at = retire_plain(lane, at, end, cq->entry_size, thread, &now);
	}
	if (unlikely(at < end))
		return finish_in_full(cq, poll, entries, sources, ret,
				      (size_t)(at - entries) / cq->entry_size);
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return ret;
}

ALWAYS_INLINE ssize_t took_entries(struct cq *cq, char *entries, ssize_t ret, fi_addr_t *sources,
				   enum fast_poll poll)
{
	struct thread *thread = this_thread;
	struct fiscope_tally *tally = thread->poll_tallies[poll][false];
	struct lane *lane = PEEK(cq->fast_lane);
	const char *at = entries, *end = entries + (size_t)ret * cq->entry_size;

	OWNER_ADD(tally->count, 1);
	OWNER_ADD(tally->completed, ret);
	if (likely(lane_lock_is_owner(&lane->lock, thread)))
		at = retire_plain(lane, at, end, cq->entry_size, thread, NULL);
	if (unlikely(at < end))
		return took_other_entries(cq, entries, ret, sources, poll, at);
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return ret;
}

ALWAYS_INLINE bool may_go_fast(struct thread *thread)
{
	if (unlikely(thread->gate != GATE_OPEN || !sampler_skips(&thread->polls)))
		return false;
	thread_go_fast(thread);
	return true;
}

ALWAYS_INLINE void count_and_leave(enum fast_poll poll, bool empty)
{
	struct thread *thread = this_thread;

	OWNER_ADD(thread->poll_tallies[poll][empty]->count, 1);
	STORE_RELEASE(thread->gate, GATE_OPEN);
}

/* Apart from the empty poll's code, so that its registers are saved only when they are needed. */
static NOINLINE ssize_t read_something(struct cq *cq, void *entries, ssize_t ret)
{
	if (likely(ret > 0 && entries))
		return took_entries(cq, entries, ret, NULL, FAST_CQ_READ);
	return finish_in_full(cq, FAST_CQ_READ, entries, NULL, ret, NOT_COUNTED);
}

static NOINLINE ssize_t read_something_from(struct cq *cq, void *entries, ssize_t ret,
					    fi_addr_t *sources)
{
	if (likely(ret > 0 && entries))
		return took_entries(cq, entries, ret, sources, FAST_CQ_READFROM);
	return finish_in_full(cq, FAST_CQ_READFROM, entries, sources, ret, NOT_COUNTED);
}

ssize_t fast_cq_read(struct fid_cq *self, void *entries, size_t count)
{
	struct obj *cq = obj_of(&self->fid);
	ssize_t ret;

	if (!may_go_fast(this_thread))
		return enter_CQ_READ(self, entries, count);
	ret = ORIGINAL(cq, cq)->read(self, entries, count);
	if (ret != -FI_EAGAIN && ret)
		return read_something((struct cq *)cq, entries, ret);
	count_and_leave(FAST_CQ_READ, true);
	return ret;
}

static NOINLINE ssize_t outermost_readfrom(struct fid_cq *self, void *entries, size_t count,
					   fi_addr_t *sources)
{
	struct obj *cq = obj_of(&self->fid);
	ssize_t ret;

	if (!may_go_fast(this_thread))
		return enter_CQ_READFROM(self, entries, count, sources);
	ret = ORIGINAL(cq, cq)->readfrom(self, entries, count, sources);
	if (ret != -FI_EAGAIN && ret)
		return read_something_from((struct cq *)cq, entries, ret, sources);
	count_and_leave(FAST_CQ_READFROM, true);
	return ret;
}

/* Most providers' fi_cq_read() comes back here, through the table. */
ssize_t fast_cq_readfrom(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources)
{
	const struct thread *thread = this_thread;
	struct obj *cq = obj_of(&self->fid);

	if (likely(thread->gate == GATE_FAST) ||
	    (thread->layer == LAYER_APPLICATION && !cq->pub.inner))
		return ORIGINAL(cq, cq)->readfrom(self, entries, count, sources);
	return outermost_readfrom(self, entries, count, sources);
}

uint64_t fast_cntr_read(struct fid_cntr *self)
{
	uint64_t value;

	if (!may_go_fast(this_thread))
		return enter_CNTR_READ(self);
	value = ORIGINAL(obj_of(&self->fid), cntr)->read(self);
	count_and_leave(FAST_CNTR_READ, false);
	return value;
}
