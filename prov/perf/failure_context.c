/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the context of a failure: its stack, the resource limits, and whether the job went on. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "prov/perf/stacks.h"
#include "prov/perf/symptom_parts.h"

/* This limit keeps errors with many different clients from filling a server's record. */
#define MAX_FAILURES 256

/* These are the failures that no success has followed yet, for each operation and overall. */
static struct record_failure *unrecovered[FISCOPE_OP_LIMIT], *latest;

/*
 * The kernel gives out the lowest descriptors first, so counting from the top usually ends at once.
 */
static uint32_t count_free_descriptors(rlim_t limit)
{
	int error = errno;
	uint32_t count = 0;

	for (int fd = (int)min_u64(limit, INT_MAX); fd-- && count < PLENTY_OF_DESCRIPTORS;)
		count += fcntl(fd, F_GETFD) < 0;
	errno = error;
	return count;
}

static void describe_limits(struct record_failure *failure)
{
	struct rlimit descriptors = { 0 }, locked = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	failure->descriptor_limit = descriptors.rlim_cur;
	failure->free_descriptors = count_free_descriptors(descriptors.rlim_cur);
	failure->locked_limit = locked.rlim_cur == RLIM_INFINITY ? UINT64_MAX : locked.rlim_cur;
	failure->registered = LOAD(writer_header()->layers[false].registered_bytes);
}

static void describe_arguments(struct record_failure *failure, const struct fiscope_op *op)
{
	const struct fiscope_obj *ep = op->obj;

	failure->len = op->len;
	failure->tag = op->tag;
	if (op->code == FISCOPE_OP_CQ_OPEN && op->cq_attr)
		failure->len = op->cq_attr->size;
	else if (op->code == FISCOPE_OP_EQ_OPEN && op->eq_attr)
		failure->len = op->eq_attr->size;
	else if (op->code == FISCOPE_OP_MR_REGATTR && op->mr_attr)
		failure->tag = op->mr_attr->requested_key;
	else if (fiscope_op_traits(op->code) & FISCOPE_REGISTERS)
		failure->tag = op->key;
	else if (op->code == FISCOPE_OP_CONNECT)
		waits_copy_address(&failure->address, op);
	if (failure->command != FI_ENABLE || ep->fclass != FISCOPE_CLASS_EP)
		return;
	if (!ep->tx.cq && !ep->rx.cq)
		failure->flags |= FAILURE_NO_CQ;
	if (!ep->av && ep->ep_type != FI_EP_MSG)
		failure->flags |= FAILURE_NO_AV;
}

/*
 * Counts a failure, and adds a block for the first with its category, error and origin. op is the
 * call that failed, or that read the error.
 */
static struct record_failure *count_failure(struct record_failure *first, struct fiscope_op *op)
{
	static uint64_t kinds;
	uint64_t kind = (uint64_t)(uint32_t)first->error << 32 | (uint64_t)first->origin << 24 |
			(first->command & 0xffffff);
	uint64_t key = block_key(BLOCK_FAILURE, kind, category_bits(first->category));
	struct record_failure *failure = writer_find(key);

	if (op->obj->inner)
		return NULL;
	if (!failure && (!first->category.peer || ATOMIC_ADD(kinds, 1) <= MAX_FAILURES)) {
		first->first = fiscope_op_end(op);
		first->stack = stacks_take(op->code);
		describe_limits(first);
		if (first->origin == FAILED_CALL)
			describe_arguments(first, op);
		failure = writer_intern(key, NEW_BLOCK(BLOCK_FAILURE, *first));
	}
	if (!failure)
		return NULL;
	ATOMIC_ADD(failure->count, 1);
	STORE(failure->last, fiscope_op_end(op));
	__atomic_fetch_and(&failure->flags, ~(uint32_t)(FAILURE_REPAIRED | FAILURE_PASSED_OVER),
			   __ATOMIC_RELAXED);
	STORE_RELEASE(latest, failure);
	return failure;
}

static int command_of(const struct fiscope_op *op)
{
	return op->code == FISCOPE_OP_CONTROL ? op->command : 0;
}

void failure_context_of_call(struct fiscope_op *op, struct category category)
{
	struct record_failure first = {
		.category = category,
		.error = (int32_t)(-op->ret & INT32_MAX),
		.origin = FAILED_CALL,
		.command = command_of(op),
	};

	STORE_RELEASE(unrecovered[op->code], count_failure(&first, op));
}

void failure_context_of_completion(const struct fiscope_completion *completion,
				   struct category category)
{
	struct record_failure first = {
		.category = category,
		.error = completion->error,
		.origin = FAILED_COMPLETION,
		.len = completion->len,
		.overflow = completion->read->cq_error->olen,
		.tag = completion->entry.tag ? completion->entry.tag : completion->tag,
	};

	count_failure(&first, completion->read);
}

static void read_event_error(struct fiscope_op *op)
{
	struct record_failure first = { .origin = FAILED_EVENT, .error = abs(op->eq_error->err) };

	if (waits_end_connecting(op->eq_error->fid, &first.address))
		first.category.code = FISCOPE_OP_CONNECT;
	count_failure(&first, op);
}

static void mark(struct record_failure **unmarked, enum failure_flag flag)
{
	struct record_failure *failure = __atomic_exchange_n(unmarked, NULL, __ATOMIC_ACQUIRE);

	if (failure)
		__atomic_fetch_or(&failure->flags, flag, __ATOMIC_RELAXED);
}

static bool read_counter_error(const struct fiscope_op *op)
{
	return (op->code == FISCOPE_OP_CNTR_READERR && op->ret) ||
	       (op->code == FISCOPE_OP_CNTR_WAIT && op->ret == -FI_EAVAIL);
}

void failure_context_after_call(struct fiscope_op *op)
{
	const struct record_failure *same = LOAD_ACQUIRE(unrecovered[op->code]);

	if (op->code == FISCOPE_OP_EQ_READERR && op->ret > 0 && op->eq_error)
		read_event_error(op);
	else if (read_counter_error(op))
		count_failure(
			&(struct record_failure){ .origin = FAILED_COUNTER, .error = FI_EAVAIL },
			op);
	if (op->obj->inner)
		return;
	if (same && same->command == command_of(op))
		mark(&unrecovered[op->code], FAILURE_REPAIRED);
	if (LOAD(latest) && op->code != FISCOPE_OP_CLOSE && op->code != FISCOPE_OP_SHUTDOWN &&
	    !(fiscope_op_traits(op->code) & FISCOPE_POLL))
		mark(&latest, FAILURE_PASSED_OVER);
}
