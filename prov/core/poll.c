/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/poll.h"

#include "prov/core/call.h"
#include "prov/core/completion.h"
#include "prov/core/counter.h"
#include "prov/core/match.h"

#define NOT_COUNTED SIZE_MAX

/* GCC would move a read's result to another register and back, unless it seems much used. */
#if FOLDED_ACCESS
#define LEAVE_AS_RESULT(ret) __asm__ volatile("" : : "a"(ret))
#else
#define LEAVE_AS_RESULT(ret) (void)0
#endif

ALWAYS_INLINE struct cq *polled_cq(const struct thread *thread)
{
	return (struct cq *)obj_of_ops(thread->polled);
}

/* Hands to the full path what this one cannot finish: the call, or its entries from first on. */
static NOINLINE ssize_t end_in_full(ssize_t ret, size_t first)
{
	struct thread *thread = this_thread;
	struct fiscope_op op;

	op_init(&op, thread_call_code(thread->state));
	op.obj = &polled_cq(thread)->obj.pub;
	op.rbuf = thread->entries;
	op.count = ret > 0 ? (size_t)ret : 0;
	op.addrs = op.code == FISCOPE_OP_CQ_READFROM ? thread->sources : NULL;
	op.ret = ret;
	full_path_take_over(thread, &op);
	if (first != NOT_COUNTED)
		complete_entries(polled_cq(thread), &op, first);
	else
		call_finish(thread,
			    ret < 0 ? obj_subscribers(obj_from(op.obj), op.code).any_calls : 0,
			    &op);
	thread_set_state(thread, activity_after_poll(op.empty));
	return ret;
}

ALWAYS_INLINE ssize_t leave_productive(struct thread *thread, ssize_t ret)
{
	thread_set_state(thread, FISCOPE_AFTER_PRODUCTIVE_POLL);
	return ret;
}

ALWAYS_INLINE ssize_t complete_rest(struct thread *thread, struct pending_table *const tables[2],
				    ssize_t ret, size_t first, size_t entry_size)
{
	const char *entries = thread->entries;
	uint64_t now = 0;

	for (size_t i = first; i < (size_t)ret; i++)
		if (unlikely(!complete_plain(tables, (const void *)(entries + i * entry_size),
					     entry_size, &now)))
			return end_in_full(ret, i);
	return leave_productive(thread, ret);
}

/* Completes the last few of a read's entries, of any format, and follows chains. */
static NOINLINE ssize_t complete_with_searches(ssize_t ret, ssize_t left)
{
	struct thread *thread = this_thread;
	const struct cq *cq = polled_cq(thread);
	struct pending_table *tables[2] = { cq->table, PEEK(cq->fast_receives) };
	size_t first = (size_t)(ret - left);

	if (unlikely(!biased_lock_is_owner(&tables[false]->lock, thread) ||
		     !biased_lock_is_owner(&tables[true]->lock, thread)))
		return end_in_full(ret, first);
	if (has_tag(cq->entry_size))
		return complete_rest(thread, tables, ret, first, sizeof(struct fi_cq_tagged_entry));
	return complete_rest(thread, tables, ret, first, cq->entry_size);
}

/* For tagged entries whose transfers each have a slot. The thread holds the tables' locks. */
ALWAYS_INLINE ssize_t complete_directly(struct thread *thread, struct pending_table *transmits,
					struct pending_table *receives, ssize_t ret)
{
	const struct fi_cq_tagged_entry *entry = thread->entries;
	ssize_t left = ret;

	/* Each branch has its own end of the loop, which saves a jump. */
	for (;;) {
		KEEP_APART(entry);
		KEEP_APART(left);
		if (is_only(entry, FI_RECV)) {
			if (unlikely(!complete_in_slot(receives, true, entry, sizeof(*entry))))
				break;
			entry++;
			LEAVE_AS_RESULT(ret);
			if (likely(!--left))
				return leave_productive(thread, ret);
		} else {
			if (unlikely(!is_transmit(entry) ||
				     !complete_in_slot(transmits, false, entry, sizeof(*entry))))
				break;
			entry++;
			if (!--left)
				return leave_productive(thread, ret);
		}
	}
	return complete_with_searches(ret, left);
}

/* For a queue that serves a shared receive context. */
ALWAYS_INLINE ssize_t complete_in_two_tables(struct thread *thread, const struct cq *cq,
					     ssize_t ret)
{
	struct pending_table *receives = PEEK(cq->tagged_receives);

	if (unlikely(!biased_lock_is_owner(&receives->lock, thread) ||
		     !biased_lock_is_owner(&cq->table->lock, thread)))
		return complete_with_searches(ret, ret);
	return complete_directly(thread, cq->table, receives, ret);
}

ALWAYS_INLINE ssize_t count_and_leave(struct thread *thread, enum fast_poll poll, bool empty,
				      ssize_t ret)
{
	OWNER_ADD(thread->poll_totals[poll][empty]->count, 1);
	thread_set_state(thread, activity_after_poll(empty));
	return ret;
}

ALWAYS_INLINE ssize_t end_read(struct thread *thread, enum fast_poll poll,
			       enum fiscope_op_code code, ssize_t ret)
{
	struct record_totals *totals;
	struct pending_table *table;

	if (ret <= PEEK(thread->least_result)) {
		/* A read of no entries, which only drives progress, returns 0. */
		if (likely(ret == -FI_EAGAIN) || !ret)
			return count_and_leave(thread, poll, true, ret);
		return end_in_full(ret, NOT_COUNTED);
	}
	totals = thread->poll_totals[poll][false];
	OWNER_ADD(totals->count, 1);
	OWNER_ADD(totals->completed, ret);
	thread_set_state(thread, state_in_call(code, THREAD_USES_BIAS));
	table = PEEK(polled_cq(thread)->usual_table);
	if (likely(biased_lock_is_owner(&table->lock, thread)))
		return complete_directly(thread, table, table, ret);
	return complete_in_two_tables(thread, polled_cq(thread), ret);
}

ALWAYS_INLINE bool begin(struct thread *thread, enum fiscope_op_code code)
{
	if (unlikely(thread_is_in_call(thread)))
		return false;
	thread_set_state(thread, state_in_call(code, 0));
	if (sampler_skips(&thread->samplers[OF_POLLS]))
		return true;
	thread_set_state(thread, FISCOPE_AFTER_EMPTY_POLL);
	return false;
}

ALWAYS_INLINE ssize_t read_queue(struct fid_cq *self, void *entries, size_t count, bool as_readfrom)
{
	struct thread *thread = this_thread;
	const struct fi_ops *ops;
	const struct cq *cq;

	if (!begin(thread, FISCOPE_OP_CQ_READ))
		return full_CQ_READ(self, entries, count);
	ops = self->fid.ops;
	STORE(thread->polled, ops);
	thread->entries = entries;
	cq = (struct cq *)obj_of_ops(ops);
	return end_read(thread, FAST_CQ_READ, FISCOPE_OP_CQ_READ,
			as_readfrom ? PEEK(cq->readfrom)(self, entries, count, NULL) :
				      ORIGINAL(&cq->obj, cq)->read(self, entries, count));
}

ssize_t fast_CQ_READ(struct fid_cq *self, void *entries, size_t count)
{
	return read_queue(self, entries, count, false);
}

static ssize_t read_as_readfrom(struct fid_cq *self, void *entries, size_t count)
{
	return read_queue(self, entries, count, true);
}

/*
 * Most of libfabric's providers share a fi_cq_read() that is only fi_cq_readfrom() with no sources,
 * called through the table and so through us. Once a queue shows that, its reads skip the detour.
 */
static NOINLINE ssize_t nested_readfrom(struct fid_cq *self, void *entries, size_t count,
					fi_addr_t *sources)
{
	const struct thread *thread = this_thread;
	struct cq *cq = (struct cq *)obj_of(&self->fid);
	const table_cq *provider = ORIGINAL(&cq->obj, cq);

	if (thread->state == state_in_call(FISCOPE_OP_CQ_READ, 0) &&
	    provider->read == cq->libfabrics_read && thread->polled == self->fid.ops &&
	    thread->entries == entries && !sources) {
		STORE(cq->readfrom, provider->readfrom);
		tables_replace(&cq->obj.tables, POSITION_cq, SLOT_INDEX(cq, read),
			       (table_slot)fast_CQ_READ, (table_slot)read_as_readfrom);
	}
	return provider->readfrom(self, entries, count, sources);
}

static NOINLINE ssize_t outermost_readfrom(struct fid_cq *self, void *entries, size_t count,
					   fi_addr_t *sources)
{
	struct thread *thread = this_thread;

	if (!begin(thread, FISCOPE_OP_CQ_READFROM))
		return full_CQ_READFROM(self, entries, count, sources);
	STORE(thread->polled, self->fid.ops);
	thread->entries = entries;
	thread->sources = sources;
	return end_read(thread, FAST_CQ_READFROM, FISCOPE_OP_CQ_READFROM,
			ORIGINAL(obj_of(&self->fid), cq)->readfrom(self, entries, count, sources));
}

ssize_t fast_CQ_READFROM(struct fid_cq *self, void *entries, size_t count, fi_addr_t *sources)
{
	const struct cq *cq = (struct cq *)obj_of(&self->fid);

	if (this_thread->state < state_in_call(1, 0))
		return outermost_readfrom(self, entries, count, sources);
	if (cq->libfabrics_read)
		return nested_readfrom(self, entries, count, sources);
	return ORIGINAL(&cq->obj, cq)->readfrom(self, entries, count, sources);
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

	if (!begin(thread, FISCOPE_OP_CNTR_READ))
		return full_CNTR_READ(self);
	value = ORIGINAL(&counter->obj, cntr)->read(self);
	if (likely(LOAD(counter->latest[false]) == value))
		return (uint64_t)count_and_leave(thread, FAST_CNTR_READ, true, (ssize_t)value);
	if (unlikely(LOAD(counter_move_is_awaited)))
		return end_counter_read_in_full(counter, value);
	STORE(counter->latest[false], value);
	return (uint64_t)count_and_leave(thread, FAST_CNTR_READ, false, (ssize_t)value);
}
