/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/reads.h"

#include <sched.h>

#include "prov/steer/counter.h"
#include "prov/steer/cq.h"
#include "prov/steer/outbox.h"
#include "src/system/system.h"

#define LONGEST_SLEEP_MS 100
#define SLEEP_NS (50 * NS_PER_US)

static uint64_t deadline_of(const struct fiscope_op *op)
{
	uint64_t start = op->start ? op->start : fiscope_now();

	return op->timeout < 0 ? NEVER : start + (uint64_t)op->timeout * NS_PER_MS;
}

/* A short sleep takes twice as long as asked, so near the due time this yields the CPU instead. */
static void sleep_briefly(uint64_t due)
{
	uint64_t now = fiscope_now();

	if (due > now && due - now < 3 * SLEEP_NS)
		sched_yield();
	else
		sleep_ns(SLEEP_NS);
}

static bool found_nothing(ssize_t ret)
{
	return !ret || ret == -FI_EAGAIN || ret == -FI_ECANCELED || ret == -FI_ETIMEDOUT;
}

static bool blocks(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_CQ_SREAD || op->code == FISCOPE_OP_CQ_SREADFROM;
}

static void count_sleeper(struct cq *cq, int change)
{
	__atomic_add_fetch(&cq->backlog.sleepers, change, __ATOMIC_SEQ_CST);
}

/* The provider's timeout is in milliseconds and may overrun by one. Short sleeps cover the rest. */
static ssize_t sleep_and_read(struct cq *cq, const struct fiscope_op *op, uint64_t until)
{
	struct fiscope_op read = *op;
	ssize_t ret = -FI_EAGAIN;

	count_sleeper(cq, 1);
	until = min_u64(until, held_next_due(&cq->backlog.heap));
	read.timeout = (int)min_u64(elapsed(fiscope_now() + NS_PER_MS, until) / NS_PER_MS,
				    LONGEST_SLEEP_MS);
	if (read.timeout && !cq->yields)
		ret = fiscope_forward(&read);
	else
		sleep_briefly(until);
	count_sleeper(cq, -1);
	return cq_filter(cq, op, ret);
}

static bool take_signal(struct cq *cq)
{
	return __atomic_exchange_n(&cq->signalled, false, __ATOMIC_ACQ_REL);
}

static ssize_t read_blocking(struct cq *cq, const struct fiscope_op *op)
{
	uint64_t deadline = deadline_of(op);

	for (;;) {
		uint64_t next_post = outbox_post_due(op->obj);
		ssize_t ret = cq_read(cq, op);

		if (!found_nothing(ret))
			return ret;
		if (fiscope_now() >= deadline)
			return -FI_EAGAIN;
		if (take_signal(cq)) {
			/*
			 * The provider has not consumed the fi_cq_signal(), so a later blocking
			 * read will return early. ever_woken makes steer retry that read.
			 */
			STORE_RELEASE(cq->backlog.ever_woken, true);
			return -FI_EAGAIN;
		}
		ret = sleep_and_read(cq, op, min_u64(deadline, next_post));
		if (!found_nothing(ret) || take_signal(cq))
			return ret;
	}
}

static bool takes_entries(const struct fiscope_op *op)
{
	return op->rbuf && (op->count || op->code == FISCOPE_OP_CQ_READERR);
}

static enum fiscope_verdict read_cq(struct fiscope_op *op)
{
	struct cq *cq = cq_of(op->obj);

	if (blocks(op))
		count_sleeper(cq, 1);
	if (backlog_is_empty(&cq->backlog) && !cq_awaits_provider(cq) &&
	    (!blocks(op) || !cq->entry_size || outboxes_are_empty()))
		return FISCOPE_PASS;
	if (!takes_entries(op))
		return FISCOPE_PASS;
	if (blocks(op))
		count_sleeper(cq, -1);
	op->ret = op->code == FISCOPE_OP_CQ_READERR ? cq_read_error(cq, op) :
		  blocks(op)			    ? read_blocking(cq, op) :
						      cq_read(cq, op);
	return FISCOPE_CONSUMED;
}

static void amend_cq_read(struct fiscope_op *op)
{
	struct cq *cq = cq_of(op->obj);
	bool was_awaiting = cq_awaits_provider(cq);

	if (blocks(op))
		count_sleeper(cq, -1);
	if (op->code == FISCOPE_OP_CQ_READERR || !takes_entries(op))
		return;
	op->ret = cq_filter(cq, op, op->ret);
	if (blocks(op) && found_nothing(op->ret) && !take_signal(cq) &&
	    (was_awaiting || LOAD_ACQUIRE(cq->backlog.ever_woken)))
		op->ret = read_blocking(cq, op);
}

static int wait_for_count(const struct fiscope_op *op)
{
	uint64_t deadline = deadline_of(op), errors;

	errors = counter_hides_anything(op->obj) ? counter_last_read(op->obj, ERRORS) :
						   counter_read(op->obj, ERRORS);
	for (;;) {
		uint64_t next_post = outbox_post_due(op->obj);

		if (counter_read(op->obj, SUCCESSES) >= op->data)
			return 0;
		if (counter_read(op->obj, ERRORS) != errors)
			return -FI_EAVAIL;
		if (fiscope_now() >= deadline)
			return -FI_ETIMEDOUT;
		sleep_briefly(next_post);
	}
}

static enum fiscope_verdict read_counter(struct fiscope_op *op, bool for_outbox)
{
	if (!for_outbox && !counter_hides_anything(op->obj))
		return FISCOPE_PASS;
	if (op->code == FISCOPE_OP_CNTR_WAIT)
		op->ret = wait_for_count(op);
	else
		op->ret = (ssize_t)counter_read(
			op->obj, op->code == FISCOPE_OP_CNTR_READERR ? ERRORS : SUCCESSES);
	return FISCOPE_CONSUMED;
}

/* One fi_trywait() may cover the objects of several domains, so it is split into one call each. */
static enum fiscope_verdict try_wait(struct fiscope_op *op)
{
	struct fiscope_op one = *op;
	bool has_work = !held_is_idle() || !outboxes_are_empty();

	op->ret = 0;
	one.number = 1;
	for (int i = 0; op->targets && i < op->number; i++) {
		struct fiscope_obj *obj = op->targets[i] ? fiscope_obj_of(op->targets[i]) : NULL;
		struct domain *domain;

		backlog_watch(backlog_of(obj));
		if (!has_work || op->ret)
			continue;
		one.targets = &op->targets[i];
		domain = outbox_enter(obj);
		op->ret = fiscope_forward(&one);
		if (!op->ret &&
		    (!backlogs_allow_sleep(op->targets[i]) ||
		     (obj && obj->fclass == FISCOPE_CLASS_WAIT && !outboxes_are_empty())))
			op->ret = -FI_EAGAIN;
		outbox_leave(domain);
	}
	return has_work && op->targets ? FISCOPE_CONSUMED : FISCOPE_PASS;
}

enum fiscope_verdict reads_post(struct fiscope_op *op)
{
	switch (op->code) {
	case FISCOPE_OP_CQ_READ ... FISCOPE_OP_CQ_READERR:
		return read_cq(op);
	case FISCOPE_OP_CQ_SIGNAL:
		STORE_RELEASE(cq_of(op->obj)->signalled, true);
		return FISCOPE_PASS;
	case FISCOPE_OP_CNTR_READ ... FISCOPE_OP_CNTR_WAIT:
		return read_counter(op, op->code == FISCOPE_OP_CNTR_WAIT && !outboxes_are_empty());
	case FISCOPE_OP_TRYWAIT:
		return try_wait(op);
	case FISCOPE_OP_WAIT:
		if (outboxes_are_empty() && backlogs_allow_sleep(op->obj->fid))
			return FISCOPE_PASS;
		op->ret = 0;
		return FISCOPE_CONSUMED;
	default:
		return FISCOPE_PASS;
	}
}

/*
 * Corrects the provider's result, since another thread's transfer may have hit a rule while this
 * call was in the provider.
 */
void reads_amend(struct fiscope_op *op)
{
	switch (op->code) {
	case FISCOPE_OP_CQ_READ ... FISCOPE_OP_CQ_READERR:
		amend_cq_read(op);
		break;
	case FISCOPE_OP_CNTR_READ ... FISCOPE_OP_CNTR_WAIT:
		if (op->code != FISCOPE_OP_CNTR_WAIT || !op->ret || op->ret == -FI_EAVAIL)
			read_counter(op, false);
		break;
	case FISCOPE_OP_POLL:
		if (op->ret >= 0 && !held_is_idle())
			backlogs_poll(op);
		break;
	default:
		break;
	}
}
