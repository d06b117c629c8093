/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_REQUESTS_H
#define PROV_MPI_REQUESTS_H

/* This tracks the requests that the job holds. */

#include "prov/mpi/call.h"
#include "prov/mpi/receives.h"
#include "prov/mpi/signatures.h"

struct request {
	struct node node; /* The key is the handle. */
	struct record_mpi_request *record;
	struct comm *comm;
	struct record_mpi_channel *to, *from; /* to, from and sent are as in struct call. */
	uint64_t sent;
	struct record_mpi_site *site; /* The received bytes are added to this call site. */
	/* This thread last passed the request to a wait or test. */
	const struct mpi_thread *waiter;
	uint16_t traits;
	uint16_t kind;
	/* MPI gives one shared handle to all sends that complete at once. This counts its uses. */
	uint32_t holders;
};

/*
 * This is a request that was passed to a wait or test. It is looked up before the call, since MPI
 * overwrites the handles of the requests that it completes.
 */
struct given {
	struct request *request; /* The request is NULL if it is not tracked. */
	uintptr_t handle;
};

extern struct requests {
	struct table by_handle;
	struct request *free_list;
} requests __attribute__((visibility("hidden")));

static inline struct request *requests_find(uintptr_t handle)
{
	return table_find(&requests.by_handle, handle);
}

/* Adds a request to the free list. Returns false if there is no space. */
bool requests_grow(void);
/*
 * Ends a request whose handle MPI has reused for op. Returns how many uses of a shared handle
 * (old->holders) carry over to op's request.
 */
uint32_t request_displace(struct request *old, const struct record_mpi_op *op);
/* Takes a cancelled request out of the totals. Returns false if MPI_Cancel came too late. */
bool request_was_cancelled(const struct request *request, const void *status);

static inline bool receives_message(unsigned int kind, unsigned int traits)
{
	return kind == MPI_KIND_MESSAGE && traits & CALL_RECEIVES;
}

/* Starts to track the request that a call has just returned. */
static inline void requests_add(const struct call *call)
{
	uintptr_t handle = abi_handle_at(call_pointer(call, ARG_NEW_REQUEST), 0);
	struct request *request = requests_find(handle), *next;
	uint32_t holders = 1 + (request ? request_displace(request, call->op) : 0);
	struct record_mpi_request *record;

	if (unlikely(!requests.free_list) && !requests_grow())
		return;
	request = requests.free_list;
	next = (struct request *)request->node.next;
	if (unlikely(!table_add(&requests.by_handle, &request->node, handle)))
		return;
	requests.free_list = next;
	record = request->record;
	request->comm = call->comm;
	request->to = call->to;
	request->from = call->from;
	request->sent = call->sent;
	request->site = call->site;
	request->waiter = NULL;
	request->traits = (uint16_t)call->traits;
	request->kind = (uint16_t)call->kind;
	request->holders = holders;
	if (call->comm)
		call->comm->open_requests++;
	record->op = *call->op;
	record->waiter = record->start_site = 0;
	record->awaited = record->starts = 0;
	STORE_RELEASE(record->state,
		      call_is(call, CALL_PERSISTENT) ? REQUEST_INACTIVE : REQUEST_ACTIVE);
}

static inline void request_free(struct request *request)
{
	if (!request->holders || --request->holders)
		return;
	table_remove(&requests.by_handle, &request->node);
	request->record->state = REQUEST_UNUSED;
	if (request->comm)
		request->comm->open_requests--;
	request->node.next = (struct node *)requests.free_list;
	requests.free_list = request;
}

/* Returns the bytes that the transfer moved. */
static inline uint64_t request_count_transfer(const struct request *request, const void *status,
					      uint64_t now)
{
	const struct record_mpi_op *op = &request->record->op;
	uint64_t received;

	message_samples_sent(request->comm, request->to, op, request->sent);
	if (request->kind == MPI_KIND_COLLECTIVE && request->comm &&
	    !(request->traits & CALL_PERSISTENT))
		signatures_end(request->comm, op->number, now);
	if (!receives_message(request->kind, request->traits))
		return known_bytes(op->bytes);
	received = receives_count(request->comm, request->from, op, status);
	request->site->received_bytes += received;
	return received;
}

/* Ends a request's transfer, and returns its bytes. status is NULL if MPI gave none. */
static inline uint64_t request_complete(struct request *request, const void *status, uint64_t now)
{
	uint32_t state = request->record->state;
	uint64_t bytes = 0;

	if (unlikely(state != REQUEST_ACTIVE && state != REQUEST_CANCELLING))
		return 0;
	if (likely(state == REQUEST_ACTIVE) || !request_was_cancelled(request, status))
		bytes = request_count_transfer(request, status, now);
	if (request->traits & CALL_PERSISTENT)
		request->record->state = REQUEST_INACTIVE;
	else
		request_free(request);
	return bytes;
}

#endif
