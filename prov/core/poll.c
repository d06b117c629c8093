/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is the fast path (see full_path.h) of CQ and counter reads. pending.h explains the slots and
 * marks of pending transfers.
 */
#include "prov/core/poll.h"

#include "prov/core/call.h"
#include "prov/core/completion.h"
#include "prov/core/counter.h"
#include "prov/core/jump.h"
#include "prov/core/libfabric.h"
#include "prov/core/match.h"

#define NOT_COUNTED SIZE_MAX

ALWAYS_INLINE struct cq *cq_of(const struct fid_cq *self)
{
	return (struct cq *)obj_of(&self->fid);
}

/*
 * Finishes a read on the full path: the whole call if first is NOT_COUNTED, and otherwise only its
 * entries from index first on.
 */
static NOINLINE ssize_t end_in_full(struct cq *cq, void *entries, fi_addr_t *sources, ssize_t ret,
				    size_t first)
{
	struct thread *thread = this_thread;
	struct fiscope_op op;

	op_init(&op, thread_call_code(thread->state));
	op.obj = &cq->obj.pub;
	op.rbuf = entries;
	op.count = ret > 0 ? (size_t)ret : 0;
	op.addrs = sources;
	op.ret = ret;
	full_path_take_over(thread, &op);
	if (first != NOT_COUNTED)
		complete_entries(cq, &op, first);
	else
		call_finish(thread, ret < 0 ? obj_subscribers(&cq->obj, op.code).any_calls : 0,
			    &op);
	thread_set_state(thread, activity_after_poll(op.empty));
	return ret;
}

/*
 * Completes a transfer that has a hash slot to itself, as is usual. Such a transfer is the only one
 * that fits the entry, and has no mark.
 */
ALWAYS_INLINE bool complete_in_slot(struct pending_table *table, bool receives,
				    const struct fi_cq_tagged_entry *entry, size_t entry_size)
{
	uint64_t context = (uintptr_t)entry->op_context;
	struct pending *slot = pending_slot(table, receives, context), transfer;

	if (unlikely(slot->context != context))
		return false;
	transfer = *slot;
	slot->context = SLOT_FREE;
	match_count(&transfer, receives, entry, entry_size);
	OWNER_ADD(transfer.saved->stamp, TRANSFER_DONE - TRANSFER_PENDING);
	return true;
}

/*
 * Matches an entry that complete_in_slot() did not. Returns false if it needs more than counting.
 */
static NOINLINE bool complete_by_search(const struct cq *cq, struct pending_table *receives,
					const struct fi_cq_tagged_entry *entry)
{
	uint64_t flags = has_flags(cq->entry_size) ? entry->flags : 0;
	uint64_t context = (uintptr_t)entry->op_context;
	struct candidates found =
		match_candidates(cq->table, receives, direction_of(flags), context);
	struct pending_node *node = found.receive ? found.receive : found.transmit;

	if (!node && flags & REMOTE_FLAGS) {
		if (store.count_remote)
			store.count_remote(&cq->table->account, &cq->obj.pub,
					   flags & FI_REMOTE_WRITE);
		return true;
	}
	if (!node || (found.transmit && found.receive) || node->marks ||
	    !match_is_reliable(flags, context))
		return false;
	match_count(&node->is, found.receive, entry, cq->entry_size);
	pending_retire(found.receive ? receives : cq->table, node, found.receive, TRANSFER_DONE);
	return true;
}

/* An entry without flags has a direction if only one hash can hold its context. */
ALWAYS_INLINE enum direction direction_by_context(const struct pending_table *transmits,
						  const struct pending_table *receives,
						  uint64_t context)
{
	if (!match_is_reliable(0, context))
		return EITHER;
	if (!pending_may_hold(transmits, false, context))
		return RECEIVES;
	return pending_may_hold(receives, true, context) ? EITHER : TRANSMITS;
}

/* A job may have more receives posted than the cache holds, so their slots are fetched together. */
ALWAYS_INLINE void prefetch_receives(const struct pending_table *table, const char *entries,
				     size_t count, size_t entry_size)
{
	for (size_t i = 2; i < count; i++) {
		const struct fi_cq_entry *entry = (const void *)(entries + i * entry_size);

		__builtin_prefetch(pending_slot(table, true, (uintptr_t)entry->op_context), 1);
	}
}

/* Returns how many entries are left, from the first that needs the full path. */
ALWAYS_INLINE size_t complete_plain_entries(const struct thread *thread, const struct cq *cq,
					    const char *entries, size_t left, size_t entry_size)
{
	struct pending_table *transmits = cq->table, *receives = LOAD_ACQUIRE(cq->fast_receives);

	if (unlikely(!biased_lock_is_owner(&transmits->lock, thread) ||
		     !biased_lock_is_owner(&receives->lock, thread)))
		return left;
	prefetch_receives(receives, entries, left, entry_size);
	do {
		const struct fi_cq_tagged_entry *entry = (const void *)entries;
		enum direction direction =
			has_flags(entry_size) ? direction_of(entry->flags) :
						direction_by_context(transmits, receives,
								     (uintptr_t)entry->op_context);

		entries += entry_size;
		if (direction == RECEIVES ?
			    likely(complete_in_slot(receives, true, entry, entry_size)) :
			    likely(direction == TRANSMITS) &&
				    likely(complete_in_slot(transmits, false, entry, entry_size)))
			continue;
		if (!complete_by_search(cq, receives, entry))
			break;
	} while (--left);
	return left;
}

ALWAYS_INLINE ssize_t count_and_leave(struct thread *thread, enum fast_poll poll, bool empty,
				      ssize_t ret)
{
	OWNER_ADD(thread->poll_totals[poll][empty]->count, 1);
	thread_set_state(thread, activity_after_poll(empty));
	return ret;
}

ALWAYS_INLINE ssize_t end_productive_read(struct cq *cq, void *entries, fi_addr_t *sources,
					  ssize_t ret, enum fast_poll poll)
{
	struct thread *thread = this_thread;
	struct record_totals *totals = thread->poll_totals[poll][false];
	size_t left;

	if (unlikely(ret < 0 || thread_owes_sample(thread) || !entries))
		return end_in_full(cq, entries, sources, ret, NOT_COUNTED);
	OWNER_ADD(totals->count, 1);
	OWNER_ADD(totals->completed, (uint64_t)ret);
	thread_set_state(thread, thread->state | THREAD_USES_BIAS);
	/* With the size of the usual format as a constant, its loop has no test for the format. */
	left = likely(has_tag(cq->entry_size)) ?
		       complete_plain_entries(thread, cq, entries, (size_t)ret,
					      sizeof(struct fi_cq_tagged_entry)) :
		       complete_plain_entries(thread, cq, entries, (size_t)ret, cq->entry_size);
	if (unlikely(left))
		return end_in_full(cq, entries, sources, ret, (size_t)ret - left);
	thread_set_state(thread, FISCOPE_AFTER_PRODUCTIVE_POLL);
	return ret;
}

ALWAYS_INLINE ssize_t end_read(struct thread *thread, struct cq *cq, void *entries,
			       fi_addr_t *sources, ssize_t ret, enum fast_poll poll)
{
	/* A read of no entries, which only drives progress, returns 0. */
	if (ret == -FI_EAGAIN || !ret)
		return count_and_leave(thread, poll, true, ret);
	return end_productive_read(cq, entries, sources, ret, poll);
}

/* Returns false, with the thread as it was, if the call needs the full path. */
ALWAYS_INLINE bool begin(struct thread *thread, enum fiscope_op_code code)
{
	uint32_t state = thread->state;

	if (unlikely(thread_is_in_call(thread)))
		return false;
	thread_set_state(thread, state_in_call(code, 0));
	if (sampler_skips(&thread->samplers[OF_POLLS]))
		return true;
	thread_set_state(thread, state);
	return false;
}

ssize_t fast_CQ_READ(struct fid_cq *self, void *entries, size_t count)
{
	struct thread *thread = this_thread;
	struct cq *cq = cq_of(self);
	__auto_type readfrom = LOAD(cq->readfrom);

	if (!begin(thread, FISCOPE_OP_CQ_READ)) {
		NOTICE_JUMP();
		return full_CQ_READ(self, entries, count);
	}
	if (likely(readfrom))
		return end_read(thread, cq, entries, NULL, readfrom(self, entries, count, NULL),
				FAST_CQ_READ);
	thread->reading = self;
	thread->reading_into = entries;
	return end_read(thread, cq, entries, NULL,
			ORIGINAL(&cq->obj, cq)->read(self, entries, count), FAST_CQ_READ);
}

/*
 * Most of libfabric's providers share a fi_cq_read() that is only fi_cq_readfrom() with no sources,
 * called through the table and so through us. Once a queue shows that, its reads skip the detour.
 */
static ssize_t nested_readfrom(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources)
{
	const struct thread *thread = this_thread;
	struct cq *cq = cq_of(self);
	const table_cq *provider = ORIGINAL(&cq->obj, cq);

	if (thread->state == state_in_call(FISCOPE_OP_CQ_READ, 0) && thread->reading == self &&
	    thread->reading_into == entries && !sources &&
	    libfabric_contains((uintptr_t)provider->read))
		STORE(cq->readfrom, provider->readfrom);
	return provider->readfrom(self, entries, count, sources);
}

ssize_t fast_CQ_READFROM(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources)
{
	struct thread *thread = this_thread;
	struct cq *cq = cq_of(self);

	NOTICE_JUMP();
	if (thread_call_code(thread->state))
		return nested_readfrom(self, entries, count, sources);
	if (!begin(thread, FISCOPE_OP_CQ_READFROM))
		return full_CQ_READFROM(self, entries, count, sources);
	return end_read(thread, cq, entries, sources,
			ORIGINAL(&cq->obj, cq)->readfrom(self, entries, count, sources),
			FAST_CQ_READFROM);
}

static NOINLINE uint64_t end_counter_read_in_full(struct counter *counter, uint64_t value)
{
	struct thread *thread = this_thread;
	struct fiscope_op op;

	op_init(&op, FISCOPE_OP_CNTR_READ);
	op.obj = &counter->obj.pub;
	op.ret = (ssize_t)value;
	full_path_take_over(thread, &op);
	call_finish(thread, obj_subscribers(&counter->obj, op.code).any_calls, &op);
	thread_set_state(thread, activity_after_poll(op.empty));
	return value;
}

uint64_t fast_CNTR_READ(struct fid_cntr *self)
{
	struct thread *thread = this_thread;
	struct counter *counter = (struct counter *)obj_of(&self->fid);
	uint64_t value;

	if (!begin(thread, FISCOPE_OP_CNTR_READ)) {
		NOTICE_JUMP();
		return full_CNTR_READ(self);
	}
	value = ORIGINAL(&counter->obj, cntr)->read(self);
	if (likely(LOAD(counter->latest[false]) == value))
		return (uint64_t)count_and_leave(thread, FAST_CNTR_READ, true, (ssize_t)value);
	if (unlikely(LOAD(counter_move_is_awaited)))
		return end_counter_read_in_full(counter, value);
	STORE(counter->latest[false], value);
	return (uint64_t)count_and_leave(thread, FAST_CNTR_READ, false, (ssize_t)value);
}
