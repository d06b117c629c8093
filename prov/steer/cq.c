/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads of a completion queue: ours are taken out of the provider's entries, and put in when due. */

#include <stdlib.h>
#include <string.h>

#include "prov/steer/held.h"
#include "src/system.h"

/* The provider makes progress only when it is read, so it gets a turn however much is due. */
#define PROVIDERS_TURN 16
#define LONGEST_SLEEP_MS 100
#define SHORTEST_SLEEP_NS (50 * NS_PER_US)

/* libfabric 1.20 added the source address, and later releases may add more. */
struct error_entry {
	struct fi_cq_err_entry common;
	uint64_t later[8];
};

#define SOURCE_OFFSET (offsetof(struct fi_cq_err_entry, err_data_size) + sizeof(size_t))

static struct queue *queue_of(const struct fiscope_obj *cq)
{
	return CONTAINER_OF(STATE_IN(cq->slots), struct queue, backlog);
}

static size_t entry_size_of(const struct fiscope_obj *cq)
{
	switch (cq->cq_format) {
	case FI_CQ_FORMAT_CONTEXT:
		return sizeof(struct fi_cq_entry);
	case FI_CQ_FORMAT_MSG:
		return sizeof(struct fi_cq_msg_entry);
	case FI_CQ_FORMAT_DATA:
		return sizeof(struct fi_cq_data_entry);
	case FI_CQ_FORMAT_TAGGED:
		return sizeof(struct fi_cq_tagged_entry);
	default:
		return 0;
	}
}

int queue_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	const struct fi_cq_attr *attr = op->cq_attr;
	struct queue *queue = calloc(1, sizeof(*queue));

	if (!queue)
		return -FI_ENOMEM;
	queue->entry_size = attr && attr->flags & FI_PEER ? 0 : entry_size_of(obj);
	queue->yields = attr && attr->wait_obj == FI_WAIT_YIELD;
	queue->api_version = ((struct fid_fabric *)obj->parent->parent->fid)->api_version;
	backlog_open(&queue->backlog, obj,
		     attr && attr->wait_obj == FI_WAIT_SET ? attr->wait_set : NULL);
	return 0;
}

void queue_closed(struct fiscope_obj *obj)
{
	backlog_close(&queue_of(obj)->backlog);
	free(queue_of(obj));
}

struct queue *queue_for(const struct fiscope_op *op)
{
	const struct fiscope_obj *cq =
		fiscope_op_traits(op->code) & FISCOPE_RECV ? op->obj->rx.cq : op->obj->tx.cq;

	return cq && queue_of(cq)->entry_size ? queue_of(cq) : NULL;
}

void queue_part_ended(struct held *part)
{
	struct held *original = part->original ? part->original : part;

	OWNER_ADD(CONTAINER_OF(part->backlog, struct queue, backlog)->awaited, -1);
	part->state = HELD_TAKEN;
	if (part != original)
		held_free(part);
	if (!--original->parts)
		held_push(original, fiscope_now() + original->delay);
}

/* Keeps the entry that the provider wrote for a context of ours. Every format starts alike. */
static void absorb(struct held *part, const void *entry, size_t size, fi_addr_t source)
{
	void *context = part->entry.op_context;

	memcpy(&part->entry, entry, size);
	part->entry.op_context = context;
	part->source = source;
	queue_part_ended(part);
}

/* Returns how many of the provider's entries are left, at the front. */
static size_t sift(const struct queue *queue, const struct fiscope_op *read, size_t count)
{
	char *entries = read->rbuf;
	size_t kept = 0, size = queue->entry_size;

	for (size_t i = 0; i < count; i++) {
		struct fi_cq_entry *entry = (void *)(entries + i * size);

		if (held_is_ours(entry->op_context)) {
			held_lock();
			absorb(entry->op_context, entry, size,
			       read->addrs ? read->addrs[i] : FI_ADDR_NOTAVAIL);
			held_unlock();
			continue;
		}
		memmove(entries + kept * size, entry, size);
		if (read->addrs)
			read->addrs[kept] = read->addrs[i];
		kept++;
	}
	return kept;
}

/* The provider has counted an error where a success is to be taken off. */
static void forgive_copy(const struct held *copy, int error)
{
	struct counter *counter = copy->counter;

	mirror_copy_lost(error);
	if (!counter)
		return;
	counter_add(counter, ERRORS, -1ULL);
	counter_add(counter, SUCCESSES, 1);
}

static void keep_details(struct fi_cq_err_entry *error)
{
	size_t size = min_u64(error->err_data_size, ERROR_DETAILS_MAX);
	void *copy = error->err_data && size ? malloc(size) : NULL;

	error->err_data = copy ? memcpy(copy, error->err_data, size) : NULL;
	error->err_data_size = copy ? size : 0;
}

/*
 * Only reading an error tells whose it is; the application's own then waits for it, first in
 * line. Returns whether there was one.
 */
static bool take_error(struct queue *queue)
{
	char details[ERROR_DETAILS_MAX];
	struct error_entry error = { { .err_data = details, .err_data_size = sizeof(details) },
				     { 0 } };
	struct fiscope_op read = { .code = FISCOPE_OP_CQ_READERR, .obj = queue->backlog.obj };
	fi_addr_t source = FI_ADDR_NOTAVAIL;
	struct held *held, *ours;

	memcpy((char *)&error + SOURCE_OFFSET, &source, sizeof(source));
	read.cq_error = &error.common;
	held_lock();
	held = held_take(&queue->backlog, NULL);
	if (!held || fiscope_forward(&read) <= 0) {
		held_free(held);
		held_unlock();
		return false;
	}
	memcpy(&source, (char *)&error + SOURCE_OFFSET, sizeof(source));
	keep_details(&error.common);
	error.common.err = error.common.err ? error.common.err : FI_EOTHER;
	ours = held_is_ours(error.common.op_context) ? error.common.op_context : NULL;
	if (ours) {
		held_free(held);
		if (ours->original)
			forgive_copy(ours, abs(error.common.err));
		absorb(ours, &error.common, sizeof(error.common), source);
	} else {
		held->entry = error.common;
		held->source = source;
		held_push(held, 0);
	}
	held_unlock();
	return true;
}

/* Returns how many successes were due, or -FI_EAVAIL if an error is first, or -FI_EAGAIN. */
static ssize_t give_due(struct queue *queue, const struct fiscope_op *read)
{
	uint64_t now = backlog_is_empty(&queue->backlog) ? 0 : fiscope_now();
	struct held *held = NULL;
	size_t count = 0;

	if (LOAD(queue->backlog.next_due) > now)
		return -FI_EAGAIN;
	held_lock();
	while (count < read->count && (held = held_first_due(&queue->backlog, now)) &&
	       !held->entry.err) {
		memcpy((char *)read->rbuf + count * queue->entry_size, &held->entry,
		       queue->entry_size);
		if (read->addrs)
			read->addrs[count] = held->source;
		held_pop(&queue->backlog);
		held_free(held);
		count++;
	}
	held_unlock();
	return count ? (ssize_t)count : held ? -FI_EAVAIL : -FI_EAGAIN;
}

static bool is_awaiting(const struct queue *queue)
{
	return LOAD_ACQUIRE(queue->awaited);
}

/* Turns the provider's answer into the application's. */
static ssize_t digest(struct queue *queue, const struct fiscope_op *read, ssize_t ret)
{
	if (!is_awaiting(queue))
		return ret;
	if (ret == -FI_EAVAIL)
		return take_error(queue) ? give_due(queue, read) : -FI_EAGAIN;
	if (ret <= 0)
		return ret;
	ret = (ssize_t)sift(queue, read, (size_t)ret);
	return ret ? ret : give_due(queue, read);
}

static ssize_t read_now(struct queue *queue, const struct fiscope_op *op)
{
	struct fiscope_op read = *op;
	ssize_t ret = -FI_EAGAIN;

	read.code = op->addrs ? FISCOPE_OP_CQ_READFROM : FISCOPE_OP_CQ_READ;
	mirror_flush(op->obj);
	if (ATOMIC_ADD(queue->reads_without_provider, 1) < PROVIDERS_TURN)
		ret = give_due(queue, op);
	if (ret != -FI_EAGAIN)
		return ret;
	STORE(queue->reads_without_provider, 0);
	ret = digest(queue, op, fiscope_forward(&read));
	return ret && ret != -FI_EAGAIN ? ret : give_due(queue, op);
}

static bool found_nothing(ssize_t ret)
{
	return !ret || ret == -FI_EAGAIN || ret == -FI_ECANCELED || ret == -FI_ETIMEDOUT;
}

static void count_sleeper(struct queue *queue, int change)
{
	__atomic_add_fetch(&queue->backlog.sleepers, change, __ATOMIC_SEQ_CST);
}

/* The provider's own wait counts in milliseconds, so the last of them is slept out here. */
static ssize_t sleep_and_read(struct queue *queue, const struct fiscope_op *op, uint64_t deadline)
{
	struct fiscope_op read = *op;
	uint64_t left;
	ssize_t ret = -FI_EAGAIN;

	count_sleeper(queue, 1);
	left = elapsed(fiscope_now(), min_u64(deadline, __atomic_load_n(&queue->backlog.next_due,
									__ATOMIC_SEQ_CST)));
	read.timeout = (int)min_u64(left / NS_PER_MS, mirror_is_idle() ? LONGEST_SLEEP_MS : 1);
	if (read.timeout && !queue->yields)
		ret = fiscope_forward(&read);
	else
		sleep_ns(min_u64(left, SHORTEST_SLEEP_NS));
	count_sleeper(queue, -1);
	return digest(queue, op, ret);
}

static bool take_signal(struct queue *queue)
{
	return __atomic_exchange_n(&queue->signalled, false, __ATOMIC_ACQ_REL);
}

static ssize_t read_blocking(struct queue *queue, const struct fiscope_op *op)
{
	uint64_t deadline = deadline_of(op);

	for (;;) {
		ssize_t ret = read_now(queue, op);

		if (!found_nothing(ret))
			return ret;
		if (fiscope_now() >= deadline)
			return -FI_EAGAIN;
		if (take_signal(queue)) {
			/* The provider still has the signal, and will end a later read for it. */
			STORE_RELEASE(queue->backlog.ever_woken, true);
			return -FI_EAGAIN;
		}
		ret = sleep_and_read(queue, op, deadline);
		if (!found_nothing(ret) || take_signal(queue))
			return ret;
	}
}

static void give_details(struct queue *queue, struct fi_cq_err_entry *to,
			 const struct fi_cq_err_entry *from)
{
	bool has_size = queue->api_version >= FI_VERSION(1, 5);
	bool has_buffer = has_size && to->err_data_size && to->err_data;
	size_t size =
		has_buffer ? min_u64(to->err_data_size, from->err_data_size) : from->err_data_size;

	if (!has_buffer)
		to->err_data = size ? queue->details : NULL;
	if (size)
		memcpy(to->err_data, from->err_data, size);
	if (has_size)
		to->err_data_size = size;
}

/* The application's entry is as long as the release that it asked for has it. */
static ssize_t give_error(struct queue *queue, struct fi_cq_err_entry *to)
{
	struct held *held;
	bool found;

	held_lock();
	held = held_first_due(&queue->backlog, fiscope_now());
	found = held && held->entry.err;
	if (found) {
		memcpy(to, &held->entry, offsetof(struct fi_cq_err_entry, err_data));
		give_details(queue, to, &held->entry);
		if (queue->api_version >= FI_VERSION(1, 20))
			memcpy((char *)to + SOURCE_OFFSET, &held->source, sizeof(held->source));
		held_pop(&queue->backlog);
		held_free(held);
	}
	held_unlock();
	return found ? 1 : -FI_EAGAIN;
}

static ssize_t read_error(struct queue *queue, const struct fiscope_op *op)
{
	ssize_t ret = give_error(queue, op->cq_error);

	if (ret > 0)
		return ret;
	if (!is_awaiting(queue))
		return fiscope_forward(op);
	return take_error(queue) ? give_error(queue, op->cq_error) : -FI_EAGAIN;
}

static bool has_work(const struct queue *queue)
{
	return !backlog_is_empty(&queue->backlog) || is_awaiting(queue) ||
	       (queue->entry_size && !mirror_is_idle());
}

static bool blocks(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_CQ_SREAD || op->code == FISCOPE_OP_CQ_SREADFROM;
}

enum fiscope_verdict queue_read(struct fiscope_op *op)
{
	struct queue *queue = queue_of(op->obj);

	if (op->code == FISCOPE_OP_CQ_SIGNAL) {
		STORE_RELEASE(queue->signalled, true);
		return FISCOPE_PASS;
	}
	if (blocks(op))
		count_sleeper(queue, 1);
	if (likely(!has_work(queue)))
		return FISCOPE_PASS;
	if (!op->rbuf || (!op->count && op->code != FISCOPE_OP_CQ_READERR)) {
		mirror_flush(op->obj);
		return FISCOPE_PASS;
	}
	if (blocks(op))
		count_sleeper(queue, -1);
	op->ret = op->code == FISCOPE_OP_CQ_READERR ? read_error(queue, op) :
		  blocks(op)			    ? read_blocking(queue, op) :
						      read_now(queue, op);
	return FISCOPE_CONSUMED;
}

/* Another thread may have posted under a rule while this read was with the provider. */
void queue_read_done(struct fiscope_op *op)
{
	struct queue *queue = queue_of(op->obj);
	bool was_awaiting = is_awaiting(queue);

	if (blocks(op))
		count_sleeper(queue, -1);
	if (op->code == FISCOPE_OP_CQ_READERR || !op->rbuf || !op->count)
		return;
	op->ret = digest(queue, op, op->ret);
	if (blocks(op) && found_nothing(op->ret) && !take_signal(queue) &&
	    (was_awaiting || LOAD_ACQUIRE(queue->backlog.ever_woken)))
		op->ret = read_blocking(queue, op);
}

enum fiscope_verdict queue_cancel(struct fiscope_op *op)
{
	struct fiscope_op cancel = *op;
	struct held *held;

	if (held_is_idle() || op->obj->fclass == FISCOPE_CLASS_PEP)
		return FISCOPE_PASS;
	held_lock();
	held = held_find(endpoint_of(op->obj), op->context);
	if (held)
		held->delay = 0;
	held_unlock();
	if (!held)
		return FISCOPE_PASS;
	cancel.context = held;
	op->ret = fiscope_forward(&cancel);
	return FISCOPE_CONSUMED;
}
