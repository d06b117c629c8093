/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The path of every call that is not a transfer. */

#include "prov/core/classes.h"
#include "prov/core/entries.h"
#include "prov/core/op.h"
#include "prov/core/shape.h"

/* From libfabric 1.20: with this flag, mr_iov points to a dmabuf instead. */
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

static enum fiscope_class class_opened_by(const struct fiscope_op *op)
{
	static const uint8_t classes[FISCOPE_OP_CALL_END] = {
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

	return classes[op->code];
}

/* A peer's shared context takes no posts, and shm 1.17 does not even return one. */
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
	obj = obj_create(*op->opened, class_opened_by(op), parent, op);
	if (obj)
		*op->opened = obj->face;
}

static bool returns_a_value(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_CNTR_READ || op->code == FISCOPE_OP_CNTR_READERR;
}

static bool found_nothing(const struct fiscope_op *op)
{
	if (returns_a_value(op) || op->code == FISCOPE_OP_TRYWAIT)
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

/* A thread's first poll always comes this way, so the fast ones never find a NULL. */
static void prepare_poll_tallies(struct thread *thread, const struct fiscope_op *poll)
{
	struct fiscope_op op = *poll;

	for (size_t i = 0; i < FAST_POLL_COUNT; i++) {
		for (size_t empty = 0; empty < 2; empty++) {
			struct fiscope_tally *tally;

			op.code = fast_polls[i];
			op.empty = empty;
			tally = chain_tally(&op);
			thread->poll_tallies[i][empty] = tally ? tally : &thread->unkept;
		}
	}
}

static struct fiscope_tally *tally_of(const struct fiscope_op *op)
{
	struct thread *thread = CONTAINER_OF(op->thread, struct thread, slots);

	if (op->obj->inner || !(fiscope_op_traits(op->code) & FISCOPE_POLL))
		return chain_tally(op);
	if (unlikely(!thread->poll_tallies[0][0]))
		prepare_poll_tallies(thread, op);
	for (size_t i = 0; i < FAST_POLL_COUNT; i++) {
		struct fiscope_tally *tally = thread->poll_tallies[i][op->empty];

		if (op->code == fast_polls[i])
			return tally == &thread->unkept ? NULL : tally;
	}
	return chain_tally(op);
}

void call_report(struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	op->empty = traits & FISCOPE_POLL && found_nothing(op);
	op->failed = op->ret < 0 && !op->empty && op->ret != -FI_EAVAIL && !returns_a_value(op);
	op->tally = tally_of(op);
	if (op->tally && !op->failed) {
		OWNER_ADD(op->tally->count, 1);
		OWNER_ADD(op->tally->bytes, op->len);
		if (op->obj->fclass == FISCOPE_CLASS_CQ && op->code != FISCOPE_OP_CQ_READERR &&
		    op->ret > 0)
			OWNER_ADD(op->tally->completed, (uint64_t)op->ret);
	}
	chain_time_call(op);
	chain_done(op);
}

static void measure(struct obj *obj, struct fiscope_op *op, const struct visit *visit)
{
	unsigned int traits = fiscope_op_traits(op->code);
	struct thread *thread = visit->thread;
	struct sampler *sampler =
		&thread->samplers[traits & FISCOPE_POLL ? OF_POLLS : OF_OTHER_CALLS];

	op_attach(op, visit);
	if (traits & FISCOPE_REGISTERS)
		describe_registration(op);
	sampler_skips(sampler);
	op_sample(op, thread, sampler);
	if (op->weight || traits & FISCOPE_BLOCKS)
		op->start = clock_now();
	if (!chain_post(op))
		op->ret = fiscope_forward(op);
	if (op->start)
		op->end = thread->now = clock_now();
	if (traits & FISCOPE_OPENS && !op->ret)
		hook_opened_object(obj, op);
	call_report(op);
	if (obj->class->after)
		obj->class->after(obj, op);
}

static ssize_t call(const struct fid *self, struct fiscope_op *op)
{
	struct obj *obj = obj_of(self);
	struct visit visit;
	bool entered;

	op->obj = &obj->pub;
	if (unlikely(obj->pub.fclass == FISCOPE_CLASS_FABRIC))
		fabric_classify(obj);
	/* An unhooked fabric is entered too, so that those beneath it know their place. */
	entered = thread_enter(&visit, obj->pub.inner);
	if (entered && obj->hooked)
		measure(obj, op, &visit);
	else
		op->ret = fiscope_forward(op);
	if (op->code == FISCOPE_OP_CLOSE && !op->ret)
		obj_closed(obj, op);
	if (entered)
		thread_leave(&visit);
	return op->ret;
}

/* A thread can arrive with an entry that it loaded just before a close gave the tables back. */
#define CURRENT_TABLE(self, table)                                                              \
	(POSITION_##table ?                                                                     \
		 ((table_##table **)(void *)((struct fid *)(self) + 1))[POSITION_##table - 1] : \
		 (table_##table *)(void *)((struct fid *)(self))->ops)

#define DEFINE_CALL(id, name, table, slot, traits, type, self_type, ...)     \
	type enter_##id(self_type *self EACH(AS_PARAMETER, __VA_ARGS__))     \
	{                                                                    \
		struct fiscope_op op;                                        \
                                                                             \
		if (unlikely(!is_intercepted((struct fid *)self)))           \
			return CURRENT_TABLE(self, table)                    \
				->slot(self EACH(AS_ARGUMENT, __VA_ARGS__)); \
		op_init(&op, FISCOPE_OP_##id);                               \
		EACH(INTO_OP, __VA_ARGS__)                                   \
		return (type)call((struct fid *)self, &op);                  \
	}

FISCOPE_CALLS(DEFINE_CALL)
