/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file records the calls that start, wait for, test, cancel and free requests. */

#include "prov/mpi/channels.h"
#include "prov/mpi/errors.h"
#include "prov/mpi/requests.h"
#include "prov/mpi/wrapper.h"

static size_t request_count(const struct call *call)
{
	int count = call_has(call, ARG_REQUEST_COUNT) ? call_int(call, ARG_REQUEST_COUNT) : 1;

	return count > 0 && call_pointer(call, ARG_REQUESTS) ? (size_t)count : 0;
}

/*
 * Returns whether statuses are read from Open MPI's request objects, as abi_finish() explains. With
 * several threads, another could reuse a completed request before it is read.
 */
static bool reads_requests(const struct call *call)
{
	return call->code == CALL_Waitall && abi.request_status && !layer.has_many_threads;
}

static const void *status_of(const struct call *call, size_t place, const struct given *given)
{
	const void *status = call_status(call, place);

	return status || !reads_requests(call) ? status :
						 (const char *)given->handle + abi.request_status;
}

static void completion_begin(struct call *call)
{
	size_t count = request_count(call);
	struct given *given = scratch_reserve(&call->thread->requests, count * sizeof(*given));
	const void *handles = call_pointer(call, ARG_REQUESTS);
	struct record_mpi_op *op = call->op;
	bool needs_statuses = false;

	call->thread->request_count = count = given ? count : 0;
	for (size_t i = 0; i < count; i++) {
		uintptr_t handle = abi_handle_at(handles, i);
		struct request *request = handle == abi.request_null ? NULL : requests_find(handle);

		given[i] = (struct given){ request, handle };
		if (!request) {
			op->untracked += handle != abi.request_null;
			continue;
		}
		request->waiter = call->thread;
		request->record->waiter = call->thread->sites.thread;
		request->record->awaited = op->began;
		op->number += request->record->state != REQUEST_INACTIVE;
		needs_statuses |= request->traits & CALL_RECEIVES ||
				  request->record->state == REQUEST_CANCELLING;
	}
	if (needs_statuses && !reads_requests(call))
		call_ask_for_statuses(call, count);
}

/* Returns the call's error, or for MPI_ERR_IN_STATUS the first error among the statuses. */
static int first_error(const struct call *call, size_t count)
{
	const int *done_count = call_pointer(call, ARG_DONE_COUNT);

	if (query_error_class(call->error) != abi.err_in_status || !call_status(call, 0))
		return call->error;
	for (size_t i = 0; i < (done_count ? min_u64((size_t)*done_count, count) : count); i++) {
		int error = abi_envelope(call_status(call, i))->error;

		if (error && query_error_class(error) != abi.err_pending)
			return error;
	}
	return call->error;
}

/* After an error, only the changed handles reliably show which requests have ended. */
static void complete_after_error(struct call *call, const struct given *given, size_t count)
{
	const void *handles = call_pointer(call, ARG_REQUESTS);
	const struct record_mpi_op *culprit = call->op;
	size_t ended_receives = 0;

	for (size_t i = 0; i < count; i++) {
		if (!given[i].request || abi_handle_at(handles, i) == given[i].handle)
			continue;
		if (given[i].request->traits & CALL_RECEIVES)
			culprit = ended_receives++ ? call->op : &given[i].request->record->op;
		request_complete(given[i].request, NULL, call->op->ended);
	}
	errors_add(call->site, culprit, first_error(call, count));
}

static void completion_end(struct call *call)
{
	size_t count = call->thread->request_count, done = count;
	const struct given *given = call->thread->requests.bytes;
	const int *done_count = call_pointer(call, ARG_DONE_COUNT);
	const int *indices = call_pointer(call, ARG_INDICES);

	if (call->op->flags & OP_EMPTY)
		return;
	if (unlikely(call->error)) {
		complete_after_error(call, given, count);
		return;
	}
	/* With no active request, the count or the index is MPI_UNDEFINED, which is negative. */
	if (indices)
		done = !done_count ? 1 : *done_count > 0 ? (size_t)*done_count : 0;
	for (size_t i = 0; i < done; i++) {
		size_t index = indices ? (size_t)indices[i] : i;

		if (index < count && given[index].request)
			call->site->completed_bytes += request_complete(
				given[index].request, status_of(call, i, &given[index]),
				call->op->ended);
	}
}

static void start(struct request *request, const struct call *call)
{
	struct record_mpi_request *record = request->record;

	request->site = call->site;
	record->op.began = call->op->began;
	record->start_site = call->op->site;
	record->starts++;
	call->site->sent_bytes += request->sent;
	if (request->to) {
		record->op.number = channel_count_send(request->to, &record->op, call->op->site);
		request->to->sent_bytes += request->sent;
	}
	STORE_RELEASE(record->state, REQUEST_ACTIVE);
}

static struct request *request_at(const struct call *call, size_t index)
{
	return index < request_count(call) ?
		       requests_find(abi_handle_at(call_pointer(call, ARG_REQUESTS), index)) :
		       NULL;
}

static void start_end(struct call *call)
{
	for (size_t i = 0; !call->error && i < request_count(call); i++) {
		struct request *request = request_at(call, i);

		if (request)
			start(request, call);
	}
}

static void cancel_end(struct call *call)
{
	struct request *request = request_at(call, 0);

	if (!call->error && request && request->record->state == REQUEST_ACTIVE)
		request->record->state = REQUEST_CANCELLING;
}

/* The transfer of a freed request continues, but its end cannot be observed. */
static void request_free_begin(struct call *call)
{
	struct request *request = request_at(call, 0);
	bool is_persistent = request && request->traits & CALL_PERSISTENT;

	if (!request)
		return;
	if (request->comm && request->traits & CALL_RECEIVES &&
	    request->record->state != REQUEST_INACTIVE)
		comm_set_flag(request->comm, COMM_UNBALANCED, true);
	request_complete(request, NULL, call->op->began);
	if (is_persistent)
		request_free(request);
}

#define HANDLERS_OF_COMPLETION completion_begin, completion_end
#define HANDLERS_OF_START nothing, start_end
#define HANDLERS_OF_CANCEL nothing, cancel_end
#define HANDLERS_OF_REQUEST_FREE request_free_begin, nothing
#include "prov/mpi/wrappers.def"
