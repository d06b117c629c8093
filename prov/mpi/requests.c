/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/requests.h"

#include <stdlib.h>

#include "prov/mpi/receives.h"
#include "prov/mpi/tallies.h"
#include "src/job/settings.h"

struct table requests;

static struct request *spares;

static bool receives_message(unsigned int kind, unsigned int traits)
{
	return kind == MPI_KIND_MESSAGE && traits & CALL_RECEIVES;
}

static NOINLINE struct request *allocate(void)
{
	static uint64_t allocated;
	struct request *request;

	if (allocated >= setting_value(SETTING_SCOPE_INFLIGHT)) {
		layer_set_flag(LAYER_INCOMPLETE);
		return NULL;
	}
	request = layer_allocate(sizeof(*request));
	if (request)
		request->record = layer_append(BLOCK_MPI_REQUEST, &(struct record_mpi_request){ 0 },
					       sizeof(struct record_mpi_request));
	if (request && request->record) {
		allocated++;
		return request;
	}
	free(request);
	return NULL;
}

static void put_back(struct request *request)
{
	request->node.next = (struct node *)spares;
	spares = request;
}

void request_free(struct request *request)
{
	if (!request->holders || --request->holders)
		return;
	table_remove(&requests, &request->node);
	STORE(request->record->state, REQUEST_UNUSED);
	if (request->comm)
		request->comm->open_requests--;
	put_back(request);
}

static bool is_being_waited_for(const struct request *request)
{
	const struct call *waiter = request->waiter;

	return waiter && waiter->arguments && waiter->op->began == request->record->awaited;
}

/* Deals with a request whose handle MPI has given out again. Returns how many holders it leaves. */
static uint32_t displace(struct request *old, const struct call *call)
{
	uint32_t holders = old->holders;

	/* Another thread's wait has freed the handle, and has yet to return. */
	if (is_being_waited_for(old)) {
		table_remove(&requests, &old->node);
		return 0;
	}
	if ((old->traits | call->function->traits) & CALL_PERSISTENT ||
	    receives_message(old->kind, old->traits) ||
	    receives_message(call->function->kind, call->function->traits))
		holders = 0;
	if (old->record->state != REQUEST_INACTIVE)
		request_complete(old, NULL, call->op->ended);
	old->holders = !!old->holders;
	request_free(old);
	return holders;
}

void requests_add(const struct call *call)
{
	uintptr_t handle = abi_handle_at(call_pointer(call, ARG_NEW_REQUEST), 0);
	struct request *request = requests_find(handle);
	uint32_t holders = 1 + (request ? displace(request, call) : 0);
	struct record_mpi_request *record;

	if (likely(request = spares))
		spares = (struct request *)request->node.next;
	else
		request = allocate();
	if (unlikely(!request))
		return;
	record = request->record;
	*request = (struct request){ .record = record,
				     .comm = call->comm,
				     .to = call->to,
				     .from = call->from,
				     .site = call->site,
				     .sent = call->sent,
				     .traits = call->function->traits,
				     .kind = call->function->kind,
				     .holders = holders };
	if (unlikely(!table_add(&requests, &request->node, handle))) {
		put_back(request);
		return;
	}
	if (call->comm)
		call->comm->open_requests++;
	record->op = *call->op;
	record->waiter = 0;
	record->awaited = record->starts = 0;
	record->start_site = 0;
	STORE_RELEASE(record->state,
		      call_is(call, CALL_PERSISTENT) ? REQUEST_INACTIVE : REQUEST_ACTIVE);
}

static void undo_send(const struct request *request)
{
	const struct record_mpi_op *op = &request->record->op;

	if (!request->to)
		return;
	channel_uncount_send(request->to, op->send_tag);
	STORE(request->to->sent_bytes, request->to->sent_bytes - request->sent);
}

void request_complete(struct request *request, const void *status, uint64_t now)
{
	struct record_mpi_request *record = request->record;

	if (unlikely(record->state != REQUEST_ACTIVE && record->state != REQUEST_CANCELLING))
		return;
	if (unlikely(record->state == REQUEST_CANCELLING) &&
	    (!status || query_was_cancelled(status))) {
		if (status)
			undo_send(request);
		else if (request->comm)
			comm_set_flag(request->comm, COMM_UNBALANCED, true);
	} else if (receives_message(request->kind, request->traits)) {
		OWNER_ADD(request->site->received_bytes,
			  receives_count(request->comm, request->from, &record->op, status));
	} else if (request->kind == MPI_KIND_COLLECTIVE && request->comm &&
		   !(request->traits & CALL_PERSISTENT)) {
		tallies_end(request->comm, record->op.number, now);
	}
	if (request->traits & CALL_PERSISTENT)
		STORE(record->state, REQUEST_INACTIVE);
	else
		request_free(request);
}
