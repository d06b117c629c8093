/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/cq.h"

#include <stdlib.h>
#include <string.h>

#include "prov/steer/counter.h"
#include "src/base/heap.h"

/*
 * "Our" contexts and entries are those in which steer has replaced the application's context with a
 * struct held; see held.h. backlog.h describes the backlog, where completions wait until due.
 */

/*
 * A provider progresses only when it is read, so one read in this many goes to the provider even if
 * the backlog has entries due.
 */
#define PROVIDER_READ_PERIOD 16

/* libfabric 1.20 added the source address, and later releases may add more. */
struct error_entry {
	struct fi_cq_err_entry common;
	uint64_t later[8];
};

#define SOURCE_OFFSET (offsetof(struct fi_cq_err_entry, err_data_size) + sizeof(size_t))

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

int cq_opened(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	const struct fi_cq_attr *attr = op->cq_attr;
	struct cq *cq = calloc(1, sizeof(*cq));

	if (!cq)
		return -FI_ENOMEM;
	cq->entry_size = attr && attr->flags & FI_PEER ? 0 : entry_size_of(obj);
	cq->yields = attr && attr->wait_obj == FI_WAIT_YIELD;
	cq->api_version = ((struct fid_fabric *)obj->parent->parent->fid)->api_version;
	backlog_open(&cq->backlog, obj,
		     attr && attr->wait_obj == FI_WAIT_SET ? attr->wait_set : NULL);
	return 0;
}

void cq_closed(struct fiscope_obj *obj)
{
	backlog_close(&cq_of(obj)->backlog);
	free(cq_of(obj));
}

bool cq_is_reachable(const struct fiscope_obj *obj)
{
	return obj && cq_of(obj)->entry_size;
}

static void report_lost_copy(int error)
{
	static uint64_t lost;

	fiscope_warn("mirror-copy-lost", "a copy of a mirrored send was not delivered: %s",
		     fi_strerror(error));
	fiscope_emit(&(struct fiscope_event){ .kind = FISCOPE_EVENT_COUNTER,
					      .name = "steer.copies_lost",
					      .value = ATOMIC_ADD(lost, 1) });
}

/*
 * Ends one part of a transfer: the original or a mirror copy. If the application already has the
 * send's completion, a later failure is reported with no context, as for an inject.
 */
static void end_part(struct held *part)
{
	struct held *original = part->original ? part->original : part;

	held_set_posted(part, false);
	if (part->early && !part->entry.err) {
		held_free(part);
		return;
	}
	if (part != original)
		held_free(part);
	if (!--original->parts)
		backlog_add(original, fiscope_now() + original->delay);
}

void cq_fail(const struct fiscope_op *op, int error, bool is_copy)
{
	struct held *held = held_is_ours(op->context) ? op->context : NULL;
	struct fiscope_obj *cq = transfer_cq(op), *counter = transfer_counter(op);

	if (is_copy)
		report_lost_copy(error);
	if (counter && is_copy)
		counter_unhide(counter, SUCCESSES, 0, 1);
	else if (counter)
		counter_add(counter, ERRORS, 1);
	if (!held && (is_copy || !cq_is_reachable(cq)))
		return;
	held_lock();
	if (!held && (held = held_take(&cq_of(cq)->backlog.heap, NULL))) {
		held->entry.op_context = op->context;
		held->parts = 1;
		held_set_posted(held, true);
	}
	if (held) {
		held->entry.flags = transfer_completion_flags(op);
		held->entry.err = held->entry.prov_errno = error;
		end_part(held);
	}
	held_unlock();
}

/*
 * Saves the provider's entry for one of our contexts. Every CQ entry format is a prefix of struct
 * fi_cq_err_entry.
 */
static void save_entry(struct held *part, const void *entry, size_t size, fi_addr_t source)
{
	void *context = part->entry.op_context;

	if (part->state != HELD_POSTED)
		return;
	memcpy(&part->entry, entry, size);
	part->entry.op_context = context;
	part->source = source;
	end_part(part);
}

/* Removes our entries from the result of a read, and returns how many are left. */
static size_t remove_our_entries(const struct cq *cq, const struct fiscope_op *read, size_t count)
{
	char *entries = read->rbuf;
	size_t kept = 0, size = cq->entry_size;

	for (size_t i = 0; i < count; i++) {
		struct fi_cq_entry *entry = (void *)(entries + i * size);

		if (held_is_ours(entry->op_context)) {
			held_lock();
			save_entry(entry->op_context, entry, size,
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

/*
 * The application must not see a failed mirror copy. Its error count becomes a success, which
 * counter.c then subtracts as it does for any copy.
 */
static void hide_failed_copy(const struct held *copy, int error)
{
	struct fiscope_obj *counter = copy->counter;

	report_lost_copy(error);
	if (!counter)
		return;
	counter_add(counter, ERRORS, -1ULL);
	counter_add(counter, SUCCESSES, 1);
}

static void keep_details(struct fi_cq_err_entry *error)
{
	size_t size = min_u64(error->err_data_size, ERROR_DETAILS_MAX);
	void *copy = error->err_data && size ? heap_alloc(size) : NULL;

	error->err_data = copy ? memcpy(copy, error->err_data, size) : NULL;
	error->err_data_size = copy ? size : 0;
}

/*
 * Reads an error entry, since only that shows whether it is ours. An entry of the application's is
 * put at the front of the backlog. Returns whether there was an entry.
 */
static bool take_error(struct cq *cq)
{
	char details[ERROR_DETAILS_MAX];
	struct error_entry error = { { .err_data = details, .err_data_size = sizeof(details) },
				     { 0 } };
	struct fiscope_op read = { .code = FISCOPE_OP_CQ_READERR, .obj = cq->backlog.obj };
	fi_addr_t source = FI_ADDR_NOTAVAIL;
	struct held *held, *ours;

	memcpy((char *)&error + SOURCE_OFFSET, &source, sizeof(source));
	read.cq_error = &error.common;
	held_lock();
	held = held_take(&cq->backlog.heap, NULL);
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
			hide_failed_copy(ours, abs(error.common.err));
		save_entry(ours, &error.common, sizeof(error.common), source);
	} else {
		held->entry = error.common;
		held->source = source;
		backlog_add(held, 0);
	}
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): save_entry() keeps the details. */
	held_unlock();
	return true;
}

/*
 * Copies the backlog's due successes to the read's buffer, and returns their number. With none, it
 * returns -FI_EAVAIL if an error is due, or else -FI_EAGAIN.
 */
static ssize_t give_due(struct cq *cq, const struct fiscope_op *read)
{
	uint64_t now = backlog_is_empty(&cq->backlog) ? 0 : fiscope_now();
	struct held *held = NULL;
	size_t count = 0;

	if (held_next_due(&cq->backlog.heap) > now)
		return -FI_EAGAIN;
	held_lock();
	while (count < read->count && (held = held_first_due(&cq->backlog.heap, now)) &&
	       !held->entry.err) {
		memcpy((char *)read->rbuf + count * cq->entry_size, &held->entry, cq->entry_size);
		if (read->addrs)
			read->addrs[count] = held->source;
		held_free(held_pop(&cq->backlog.heap));
		count++;
	}
	held_unlock();
	return count ? (ssize_t)count : held ? -FI_EAVAIL : -FI_EAGAIN;
}

bool cq_awaits_provider(const struct cq *cq)
{
	return LOAD_ACQUIRE(cq->backlog.heap.awaited);
}

ssize_t cq_filter(struct cq *cq, const struct fiscope_op *read, ssize_t ret)
{
	if (!cq_awaits_provider(cq))
		return ret;
	if (ret == -FI_EAVAIL)
		return take_error(cq) ? give_due(cq, read) : -FI_EAGAIN;
	if (ret <= 0)
		return ret;
	ret = (ssize_t)remove_our_entries(cq, read, (size_t)ret);
	return ret ? ret : give_due(cq, read);
}

ssize_t cq_read(struct cq *cq, const struct fiscope_op *op)
{
	bool has_providers_entries = !held_next_due(&cq->backlog.heap);
	struct fiscope_op read = *op;
	ssize_t ret = -FI_EAGAIN;

	read.code = op->addrs ? FISCOPE_OP_CQ_READFROM : FISCOPE_OP_CQ_READ;
	if (ATOMIC_ADD(cq->reads_without_provider, 1) < PROVIDER_READ_PERIOD ||
	    has_providers_entries)
		ret = give_due(cq, op);
	if (ret != -FI_EAGAIN)
		return ret;
	STORE(cq->reads_without_provider, 0);
	ret = cq_filter(cq, op, fiscope_forward(&read));
	return ret && ret != -FI_EAGAIN ? ret : give_due(cq, op);
}

/* Moves one of the provider's entries to the backlog. Returns the read's result, or -FI_ENOMEM. */
static ssize_t collect_entry(struct cq *cq)
{
	struct fid_cq *fid = (struct fid_cq *)cq->backlog.obj->fid;
	struct held *held;
	ssize_t ret;

	held_lock();
	held = held_take(&cq->backlog.heap, NULL);
	held_unlock();
	if (!held)
		return -FI_ENOMEM;
	ret = fi_cq_readfrom(fid, &held->entry, 1, &held->source);
	if (ret == -FI_ENOSYS)
		ret = fi_cq_read(fid, &held->entry, 1);
	held_lock();
	if (ret > 0 && held_is_ours(held->entry.op_context))
		save_entry(held->entry.op_context, &held->entry, cq->entry_size, held->source);
	if (ret > 0 && !held_is_ours(held->entry.op_context))
		backlog_add(held, 0);
	else
		held_free(held);
	held_unlock();
	return ret;
}

bool cq_collect(struct fiscope_obj *obj)
{
	while (obj && cq_awaits_provider(cq_of(obj))) {
		ssize_t ret = collect_entry(cq_of(obj));

		if (ret <= 0 && (ret != -FI_EAVAIL || !take_error(cq_of(obj))))
			return !ret || ret == -FI_EAGAIN;
	}
	return true;
}

static void give_details(struct cq *cq, struct fi_cq_err_entry *to,
			 const struct fi_cq_err_entry *from)
{
	bool has_size = cq->api_version >= FI_VERSION(1, 5);
	bool has_buffer = has_size && to->err_data_size && to->err_data;
	size_t size =
		has_buffer ? min_u64(to->err_data_size, from->err_data_size) : from->err_data_size;

	if (!has_buffer)
		to->err_data = size ? cq->details : NULL;
	if (size)
		memcpy(to->err_data, from->err_data, size);
	if (has_size)
		to->err_data_size = size;
}

/* The size of the application's error entry depends on the API version that it asked for. */
static ssize_t give_error(struct cq *cq, struct fi_cq_err_entry *to)
{
	struct held *held;
	bool found;

	held_lock();
	held = held_first_due(&cq->backlog.heap, fiscope_now());
	found = held && held->entry.err;
	if (found) {
		memcpy(to, &held->entry, offsetof(struct fi_cq_err_entry, err_data));
		give_details(cq, to, &held->entry);
		if (cq->api_version >= FI_VERSION(1, 20))
			memcpy((char *)to + SOURCE_OFFSET, &held->source, sizeof(held->source));
		held_free(held_pop(&cq->backlog.heap));
	}
	held_unlock();
	return found ? 1 : -FI_EAGAIN;
}

ssize_t cq_read_error(struct cq *cq, const struct fiscope_op *op)
{
	ssize_t ret = give_error(cq, op->cq_error);

	if (ret > 0)
		return ret;
	if (!cq_awaits_provider(cq))
		return fiscope_forward(op);
	return take_error(cq) ? give_error(cq, op->cq_error) : -FI_EAGAIN;
}

enum fiscope_verdict cq_cancel(struct fiscope_op *op)
{
	struct fiscope_op cancel = *op;
	struct held *held = NULL;

	if (held_is_idle())
		return FISCOPE_PASS;
	held_lock();
	while ((held = held_next(held)))
		if (held->state == HELD_POSTED && !held->original && !held->early &&
		    held->endpoint == endpoint_of(op->obj) && held->entry.op_context == op->context)
			break;
	if (held)
		held->delay = 0;
	held_unlock();
	if (!held)
		return FISCOPE_PASS;
	cancel.context = held;
	op->ret = fiscope_forward(&cancel);
	return FISCOPE_CONSUMED;
}
