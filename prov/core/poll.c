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
 * takes timed transfers only if it is given a place for the time.
 */
ALWAYS_INLINE const char *retire_plain(struct lane *lane, const char *at, const char *end,
				       size_t entry_size, bool has_len, uint64_t *now)
{
	do {
		const struct fi_cq_msg_entry *entry = (const void *)at;
		uint64_t context = (uintptr_t)entry->op_context;
		struct flight **link = lane_bucket(lane, context), *flight;
		struct fiscope_tally *tally;

		if (now)
			link = lane_find(link, context);
		flight = *link;
		if (unlikely(!flight) || unlikely(flight->context != context) ||
		    unlikely(!context) ||
		    unlikely(flight->route.flags &
			     (FLIGHT_NEEDS_FULL_PATH | (now ? 0 : FLIGHT_TIMED))))
			break;
		tally = flight->route.tally;
		*link = flight->next;
		OWNER_ADD(tally->completed, 1);
		if (has_len && flight->route.flags & FLIGHT_RECEIVES)
			OWNER_ADD(tally->received, entry->len);
		lane_land(lane, flight, FISCOPE_FLIGHT_DONE);
		if (now && flight->route.flags & FLIGHT_TIMED) {
			if (!*now)
				*now = clock_now();
			flight_time(lane, flight, this_thread, *now,
				    has_len ? entry->len : SIZE_MAX);
		}
		at += entry_size;
	} while (at < end);
	return at;
}

ALWAYS_INLINE bool has_lengths(const struct cq *cq)
{
	return cq->entry_size > sizeof(struct fi_cq_entry);
}

/* Goes on from the first entry that was not plain. One reading of the clock serves all. */
static NOINLINE ssize_t took_other_entries(struct cq *cq, char *entries, ssize_t ret,
					   fi_addr_t *sources, enum fast_poll poll, const char *at)
{
	const char *end = entries + (size_t)ret * cq->entry_size;
	struct lane *lane = cq->lane;
	struct thread *thread = this_thread;
	uint64_t now = 0;

	at = retire_plain(lane, at, end, cq->entry_size, has_lengths(cq), &now);
	if (unlikely(at < end))
		return finish_in_full(cq, poll, entries, sources, ret,
				      (size_t)(at - entries) / cq->entry_size);
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return ret;
}

ALWAYS_INLINE bool may_go_fast(struct thread *thread)
{
	if (unlikely(thread->gate != GATE_OPEN))
		return false;
	thread_go_fast(thread, GATE_POLLING);
	if (sampler_skips(&thread->samplers[OF_POLLS]))
		return true;
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return false;
}

ALWAYS_INLINE void count_and_leave(struct thread *thread, struct fiscope_tally *tally)
{
	OWNER_ADD(tally->count, 1);
	STORE_RELEASE(thread->gate, GATE_OPEN);
}

/* A read of no entries, which only drives progress, returns 0. */
static NOINLINE ssize_t read_nothing(struct cq *cq, enum fast_poll poll, void *entries,
				     fi_addr_t *sources, ssize_t ret)
{
	if (ret)
		return finish_in_full(cq, poll, entries, sources, ret, NOT_COUNTED);
	count_and_leave(this_thread, this_thread->poll_tallies[poll][true]);
	return ret;
}

ALWAYS_INLINE ssize_t after_read(struct thread *thread, struct cq *cq, char *entries, ssize_t ret,
				 fi_addr_t *sources, enum fast_poll poll)
{
	const char *at = entries, *end;
	struct fiscope_tally *tally;
	struct lane *lane;

	if (likely(ret == -FI_EAGAIN)) {
		count_and_leave(thread, thread->poll_tallies[poll][true]);
		return ret;
	}
	if (unlikely(ret <= 0))
		return read_nothing(cq, poll, entries, sources, ret);
	tally = thread->poll_tallies[poll][false];
	OWNER_ADD(tally->count, 1);
	OWNER_ADD(tally->completed, ret);
	thread_go_fast(thread, GATE_FAST);
	lane = PEEK(cq->fast_lane);
	end = entries + (size_t)ret * cq->entry_size;
	if (unlikely(!(PEEK(chain.sampled) & FISCOPE_HOOK_SAMPLED)) ||
	    unlikely(!lane_lock_is_owner(&lane->lock, thread) || !entries))
		return finish_in_full(cq, poll, entries, sources, ret, 0);
	at = likely(has_lengths(cq)) ? retire_plain(lane, at, end, cq->entry_size, true, NULL) :
				       retire_plain(lane, at, end, cq->entry_size, false, NULL);
	if (unlikely(at < end))
		return took_other_entries(cq, entries, ret, sources, poll, at);
	STORE_RELEASE(thread->gate, GATE_OPEN);
	return ret;
}

/* Otherwise GCC keeps both the object's address and its table's across the provider's call. */
ALWAYS_INLINE struct cq *cq_of(const struct fid_cq *self)
{
	struct obj *obj = obj_of(&self->fid);

	__asm__("" : "+r"(obj));
	return (struct cq *)obj;
}

ssize_t fast_cq_read(struct fid_cq *self, void *entries, size_t count)
{
	struct thread *thread = this_thread;
	struct cq *cq = cq_of(self);

	if (!may_go_fast(thread))
		return enter_CQ_READ(self, entries, count);
	return after_read(thread, cq, entries, ORIGINAL(&cq->obj, cq)->read(self, entries, count),
			  NULL, FAST_CQ_READ);
}

static NOINLINE ssize_t outermost_readfrom(struct fid_cq *self, void *entries, size_t count,
					   fi_addr_t *sources)
{
	struct thread *thread = this_thread;
	struct cq *cq = cq_of(self);

	if (!may_go_fast(thread))
		return enter_CQ_READFROM(self, entries, count, sources);
	return after_read(thread, cq, entries,
			  ORIGINAL(&cq->obj, cq)->readfrom(self, entries, count, sources), sources,
			  FAST_CQ_READFROM);
}

/* Most providers' fi_cq_read() comes back here, through the table. */
ssize_t fast_cq_readfrom(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources)
{
	const struct thread *thread = this_thread;
	struct obj *cq = obj_of(&self->fid);

	if (likely(thread->gate == GATE_POLLING) ||
	    (thread->layer == LAYER_APPLICATION && !cq->pub.inner))
		return ORIGINAL(cq, cq)->readfrom(self, entries, count, sources);
	return outermost_readfrom(self, entries, count, sources);
}

uint64_t fast_cntr_read(struct fid_cntr *self)
{
	struct thread *thread = this_thread;
	uint64_t value;

	if (!may_go_fast(thread))
		return enter_CNTR_READ(self);
	value = ORIGINAL(obj_of(&self->fid), cntr)->read(self);
	count_and_leave(thread, thread->poll_tallies[FAST_CNTR_READ][false]);
	return value;
}
