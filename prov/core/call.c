/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* full_path.h explains the fast and the full path. */
#include "prov/core/call.h"

#include <stdlib.h>

#include "prov/core/av.h"
#include "prov/core/completion.h"
#include "prov/core/counter.h"
#include "prov/core/domain.h"
#include "prov/core/endpoint.h"
#include "prov/core/eq.h"
#include "prov/core/fabric.h"
#include "prov/core/jump.h"
#include "prov/core/shape.h"
#include "prov/core/ticker.h"

/* With this flag of libfabric 1.20, mr_iov points to a dmabuf instead. */
#define MR_DMABUF (1ULL << 40)
struct mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	void *base_addr;
};

static void describe_registration(struct fiscope_op *op)
{
	if (op->code == FISCOPE_OP_MR_REG)
		return;
	if (op->code == FISCOPE_OP_MR_REGATTR && op->mr_attr) {
		const struct mr_dmabuf *dmabuf = (const void *)op->mr_attr->mr_iov;

		if (op->flags & MR_DMABUF && dmabuf) {
			op->buf = (const char *)dmabuf->base_addr + dmabuf->offset;
			op->len = dmabuf->len;
			return;
		}
		op->iov = op->mr_attr->mr_iov;
		op->count = op->mr_attr->iov_count;
	}
	shape_iov(op);
	if (op->iov && op->count)
		op->buf = op->iov->iov_base;
}

#define PLAIN_CLASS(...)                                            \
	(&(const struct obj_class){                                 \
		.size = sizeof(struct obj),                         \
		.tables = (const enum table_kind[]){ __VA_ARGS__ }, \
	})

static const struct obj_class counter_class = {
	.size = sizeof(struct counter),
	.tables = (const enum table_kind[]){ TABLE_cntr, TABLE_NONE },
};

static const struct obj_class *const classes[FISCOPE_CLASS_COUNT] = {
	[FISCOPE_CLASS_DOMAIN] = &domain_class,
	[FISCOPE_CLASS_EP] = &endpoint_class,
	[FISCOPE_CLASS_PEP] = &passive_endpoint_class,
	[FISCOPE_CLASS_SEP] = &endpoint_class,
	[FISCOPE_CLASS_TX_CTX] = &endpoint_class,
	[FISCOPE_CLASS_RX_CTX] = &endpoint_class,
	[FISCOPE_CLASS_STX_CTX] = PLAIN_CLASS(TABLE_ep, TABLE_NONE),
	[FISCOPE_CLASS_SRX_CTX] = &endpoint_class,
	[FISCOPE_CLASS_CQ] = &cq_class,
	[FISCOPE_CLASS_EQ] = PLAIN_CLASS(TABLE_eq, TABLE_NONE),
	[FISCOPE_CLASS_AV] = &av_class,
	[FISCOPE_CLASS_MR] = PLAIN_CLASS(TABLE_NONE),
	[FISCOPE_CLASS_CNTR] = &counter_class,
	[FISCOPE_CLASS_WAIT] = PLAIN_CLASS(TABLE_wait, TABLE_NONE),
	[FISCOPE_CLASS_POLL] = PLAIN_CLASS(TABLE_poll, TABLE_NONE),
	[FISCOPE_CLASS_MC] = PLAIN_CLASS(TABLE_NONE),
	[FISCOPE_CLASS_AV_SET] = PLAIN_CLASS(TABLE_NONE),
};

static enum fiscope_class class_opened_by(const struct fiscope_op *op)
{
	static const uint8_t opened[FISCOPE_OP_CALL_END] = {
		[FISCOPE_OP_MR_REG] = FISCOPE_CLASS_MR,
		[FISCOPE_OP_MR_REGV] = FISCOPE_CLASS_MR,
		[FISCOPE_OP_MR_REGATTR] = FISCOPE_CLASS_MR,
		[FISCOPE_OP_AV_SET] = FISCOPE_CLASS_AV_SET,
		[FISCOPE_OP_JOIN] = FISCOPE_CLASS_MC,
		[FISCOPE_OP_TX_CONTEXT] = FISCOPE_CLASS_TX_CTX,
		[FISCOPE_OP_RX_CONTEXT] = FISCOPE_CLASS_RX_CTX,
		[FISCOPE_OP_DOMAIN] = FISCOPE_CLASS_DOMAIN,
		[FISCOPE_OP_DOMAIN2] = FISCOPE_CLASS_DOMAIN,
		[FISCOPE_OP_PASSIVE_EP] = FISCOPE_CLASS_PEP,
		[FISCOPE_OP_EQ_OPEN] = FISCOPE_CLASS_EQ,
		[FISCOPE_OP_WAIT_OPEN] = FISCOPE_CLASS_WAIT,
		[FISCOPE_OP_AV_OPEN] = FISCOPE_CLASS_AV,
		[FISCOPE_OP_CQ_OPEN] = FISCOPE_CLASS_CQ,
		[FISCOPE_OP_ENDPOINT] = FISCOPE_CLASS_EP,
		[FISCOPE_OP_ENDPOINT2] = FISCOPE_CLASS_EP,
		[FISCOPE_OP_SCALABLE_EP] = FISCOPE_CLASS_SEP,
		[FISCOPE_OP_CNTR_OPEN] = FISCOPE_CLASS_CNTR,
		[FISCOPE_OP_POLL_OPEN] = FISCOPE_CLASS_POLL,
		[FISCOPE_OP_STX_CONTEXT] = FISCOPE_CLASS_STX_CTX,
		[FISCOPE_OP_SRX_CONTEXT] = FISCOPE_CLASS_SRX_CTX,
	};

	return opened[op->code];
}

/*
 * A shared context that another provider opens with FI_PEER takes no posts, and shm 1.17 does not
 * even return one.
 */
static bool opened_for_a_peer(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_SRX_CONTEXT && op->rx_attr && op->rx_attr->op_flags & FI_PEER;
}

static void hook_opened_object(struct obj *parent, struct fiscope_op *op)
{
	struct obj *obj;

	if (opened_for_a_peer(op))
		op->opened = NULL;
	if (!op->opened || !*op->opened || !(*op->opened)->ops)
		return;
	obj = obj_create(*op->opened, class_opened_by(op), classes[class_opened_by(op)], parent,
			 op);
	if (obj)
		*op->opened = obj->tables.handle;
}

static bool returns_a_value(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_CNTR_READ || op->code == FISCOPE_OP_CNTR_READERR;
}

static bool found_nothing(struct fiscope_op *op)
{
	if (returns_a_value(op))
		return !counter_has_moved(op);
	/*
	 * -FI_EAVAIL counts as an empty poll. The error entry counts when fi_cq_readerr() returns
	 * it, unless it only says that an FI_PEEK found no message.
	 */
	if (op->obj->fclass == FISCOPE_CLASS_CQ && op->ret == -FI_EAVAIL)
		return true;
	if (op->code == FISCOPE_OP_CQ_READERR && op->ret > 0)
		return abs(op->cq_error->err) == FI_ENOMSG;
	if (op->code == FISCOPE_OP_TRYWAIT)
		return false;
	if (op->ret == -FI_EAGAIN || op->ret == -FI_ETIMEDOUT)
		return true;
	return !op->ret && op->code != FISCOPE_OP_WAIT && op->code != FISCOPE_OP_CNTR_WAIT;
}

static const enum fiscope_op_code fast_polls[FAST_POLL_COUNT] = {
	[FAST_CQ_READ] = FISCOPE_OP_CQ_READ,
	[FAST_CQ_READFROM] = FISCOPE_OP_CQ_READFROM,
	[FAST_CNTR_READ] = FISCOPE_OP_CNTR_READ,
};

/*
 * A thread's first poll takes the full path, which allocates the counters that its later polls add
 * to on the fast path.
 */
static void prepare_poll_totals(struct thread *thread, const struct fiscope_op *poll)
{
	struct fiscope_op op = *poll;

	for (size_t i = 0; i < FAST_POLL_COUNT; i++) {
		for (size_t empty = 0; empty < 2; empty++) {
			struct record_totals *totals;

			op.code = fast_polls[i];
			op.empty = empty;
			totals = store_totals(&op);
			thread->poll_totals[i][empty] = totals ? totals : &thread->unstored;
		}
	}
	thread->has_poll_totals = true;
}

static struct record_totals *totals_of(struct thread *thread, const struct fiscope_op *op,
				       unsigned int traits)
{
	if (op->obj->inner || !(traits & FISCOPE_POLL))
		return store_totals(op);
	if (unlikely(!thread->has_poll_totals))
		prepare_poll_totals(thread, op);
	for (size_t i = 0; i < FAST_POLL_COUNT; i++) {
		struct record_totals *totals = thread->poll_totals[i][op->empty];

		if (op->code == fast_polls[i])
			return totals == &thread->unstored ? NULL : totals;
	}
	return store_totals(op);
}

static void after_eq_read(const struct fiscope_op *op)
{
	struct obj *connection;

	objs_lock();
	connection = eq_connection_of(op);
	if (connection) {
		endpoint_outdate_kinds(&connection->pub, NULL);
		fiscope_emit(&(struct fiscope_event){ .kind = FISCOPE_EVENT_CONNECTION,
						      .obj = &connection->pub,
						      .value = *op->event });
	}
	objs_unlock();
}

static bool has_entries(const struct fiscope_op *op, bool polls)
{
	return polls && op->obj->fclass == FISCOPE_CLASS_CQ && op->ret > 0;
}

void call_finish(struct thread *thread, hook_set hooks, struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);
	bool polls = traits & FISCOPE_POLL;
	struct record_totals *totals;

	op->empty = polls && found_nothing(op);
	op->failed = op->ret < 0 && !op->empty && op->ret != -FI_EAVAIL && !returns_a_value(op);
	if (op->code == FISCOPE_OP_CNTR_WAIT && !op->ret)
		STORE(((struct counter *)op->obj)->reached, op->data);
	if (traits & FISCOPE_REGISTERS && !op->failed && !op->obj->inner)
		OWNER_ADD(thread->usage->registrations, 1);
	op->totals = totals = totals_of(thread, op, traits);
	if (totals && !op->failed) {
		OWNER_ADD(totals->count, 1);
		OWNER_ADD(totals->bytes, op->len);
		if (has_entries(op, polls) && op->code != FISCOPE_OP_CQ_READERR)
			OWNER_ADD(totals->completed, (uint64_t)op->ret);
	}
	full_path_end(thread, hooks, op);
	/* has_entries() is asked again, since a done callback may have changed the result. */
	if (has_entries(op, polls) && op->code == FISCOPE_OP_CQ_READERR)
		complete_error((struct cq *)op->obj, op);
	else if (has_entries(op, polls))
		complete_entries((struct cq *)op->obj, op, 0);
	else if (op->obj->fclass == FISCOPE_CLASS_EQ && op->ret > 0)
		after_eq_read(op);
}

/* Makes the call through the hooks, and returns the activity that the thread is in afterwards. */
static enum fiscope_activity measure(struct obj *obj, struct fiscope_op *op, struct thread *thread)
{
	unsigned int traits = fiscope_op_traits(op->code);
	hook_set hooks = obj_subscribers(obj, op->code).any_calls;
	bool blocks = traits & FISCOPE_BLOCKS && !obj->pub.inner;

	if (traits & FISCOPE_REGISTERS)
		describe_registration(op);
	full_path_begin(thread, traits & FISCOPE_POLL ? OF_POLLS : OF_OTHER_CALLS, op);
	if (op->weight || traits & FISCOPE_BLOCKS)
		op->start = clock_now();
	if (blocks) {
		thread->blocking_code = op->code;
		thread->blocking_obj_id = obj->pub.id;
	}
	if (!chain_post(hooks, op)) {
		op->ret = fiscope_forward(op);
		chain_amend(hooks, op);
	}
	if (op->start)
		op->end = thread->now = clock_now();
	if (traits & FISCOPE_OPENS && !op->ret)
		hook_opened_object(obj, op);
	if (blocks)
		thread->blocking_code = FISCOPE_OP_NONE;
	call_finish(thread, hooks, op);
	if (obj->class->after)
		obj->class->after(obj, op);
	return traits & FISCOPE_POLL ? activity_after_poll(op->empty) : FISCOPE_AFTER_OTHER_CALL;
}

static ssize_t call(const struct fid *self, struct fiscope_op *op)
{
	enum fiscope_activity activity = FISCOPE_AFTER_OTHER_CALL;
	struct obj *obj = obj_of(self);
	bool is_fabric = obj->pub.fclass == FISCOPE_CLASS_FABRIC, is_applications, entered;
	struct visit visit;

	op->obj = &obj->pub;
	if (unlikely(is_fabric))
		fabric_classify(obj);
	is_applications = !obj->pub.inner;
	/*
	 * The thread is marked as in a call even on a fabric that no hook sees, so that a stacked
	 * provider's calls on the fabrics beneath are recognised as nested.
	 */
	entered = full_path_enter(&visit, op);
	if (entered && obj->hooked)
		activity = measure(obj, op, visit.thread);
	else
		op->ret = fiscope_forward(op);
	if (op->code == FISCOPE_OP_CLOSE && !op->ret && obj_closed(obj, op) && is_fabric &&
	    is_applications)
		ticker_release();
	if (entered)
		full_path_leave(&visit, activity);
	return op->ret;
}

/*
 * A thread can call through a function pointer that it loaded just before a close restored the
 * provider's ops tables. Such a call is passed on through the table that the object has now.
 */
#define CURRENT_TABLE(self, table)                                                              \
	(POSITION_##table ?                                                                     \
		 ((table_##table **)(void *)((struct fid *)(self) + 1))[POSITION_##table - 1] : \
		 (table_##table *)(void *)((struct fid *)(self))->ops)

#define DEFINE_CALL(id, name, table, slot, traits, type, self_type, ...)     \
	type full_##id(self_type *self EACH(AS_PARAMETER, __VA_ARGS__))      \
	{                                                                    \
		struct fiscope_op op;                                        \
                                                                             \
		NOTICE_JUMP();                                               \
		if (unlikely(!is_intercepted((struct fid *)self)))           \
			return CURRENT_TABLE(self, table)                    \
				->slot(self EACH(AS_ARGUMENT, __VA_ARGS__)); \
		op_init(&op, FISCOPE_OP_##id);                               \
		EACH(INTO_OP, __VA_ARGS__)                                   \
		return (type)call((struct fid *)self, &op);                  \
	}

FISCOPE_CALLS(DEFINE_CALL)
