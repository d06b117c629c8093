/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fast path of the calls that applications spin on. */

#include "prov/core/classes.h"
#include "prov/core/entries.h"
#include "prov/core/op.h"

/* Hands what the fast path cannot finish to the hooks: an error, or entries from first on. */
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
	if (ret > 0)
		complete_entries(cq, &op, first);
	else
		call_report(&op);
	thread_leave(&visit);
	return ret;
}

/* Retires entries for as long as they match plainly, and returns how many did. */
ALWAYS_INLINE size_t retire_plain(const struct cq *cq, struct lane *lane, const char *entries,
				  size_t count)
{
	size_t entry_size = cq->entry_size, done;

	for (done = 0; done < count; done++, entries += entry_size) {
		const struct fi_cq_msg_entry *entry = (const void *)entries;
		uint64_t context = (uintptr_t)entry->op_context;
		struct flight **link = lane_find(lane_bucket(lane, context), context);
		struct flight *flight = *link;

		if (unlikely(!context || !flight || flight->route.flags & FLIGHT_NEEDS_FULL_PATH))
			break;
		*link = flight->next;
		OWNER_ADD(flight->route.tally->completed, 1);
		if (flight->route.flags & FLIGHT_RECEIVES &&
		    entry_size > sizeof(struct fi_cq_entry))
			OWNER_ADD(flight->route.tally->received, entry->len);
		lane_land(lane, flight, FISCOPE_FLIGHT_DONE);
	}
	return done;
}

static NOINLINE ssize_t took_entries(struct cq *cq, enum fast_poll poll, void *entries,
				     fi_addr_t *sources, ssize_t ret)
{
	struct thread *thread = this_thread;
	struct fiscope_tally *tally = thread->poll_tallies[poll][false];
	struct lane *lane = LOAD(cq->fast_lane);
	size_t done = 0;

	if (unlikely(ret < 0))
		return finish_in_full(cq, poll, entries, sources, ret, 0);
	OWNER_ADD(tally->count, 1);
	OWNER_ADD(tally->completed, (uint64_t)ret);
	if (likely(lane_lock_is_owner(&lane->lock, thread) && entries))
		done = retire_plain(cq, lane, entries, (size_t)ret);
	if (unlikely(done < (size_t)ret))
		return finish_in_full(cq, poll, entries, sources, ret, done);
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

ALWAYS_INLINE ssize_t after_read(struct obj *cq, enum fast_poll poll, void *entries,
				 fi_addr_t *sources, ssize_t ret)
{
	if (ret != -FI_EAGAIN && ret)
		return took_entries((struct cq *)cq, poll, entries, sources, ret);
	count_and_leave(poll, true);
	return ret;
}

ssize_t fast_cq_read(struct fid_cq *self, void *entries, size_t count)
{
	struct obj *cq = obj_of(&self->fid);

	if (!may_go_fast(this_thread))
		return enter_CQ_READ(self, entries, count);
	return after_read(cq, FAST_CQ_READ, entries, NULL,
			  ORIGINAL(cq, cq)->read(self, entries, count));
}

static NOINLINE ssize_t outermost_readfrom(struct fid_cq *self, void *entries, size_t count,
					   fi_addr_t *sources)
{
	struct obj *cq = obj_of(&self->fid);

	if (!may_go_fast(this_thread))
		return enter_CQ_READFROM(self, entries, count, sources);
	return after_read(cq, FAST_CQ_READFROM, entries, sources,
			  ORIGINAL(cq, cq)->readfrom(self, entries, count, sources));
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
