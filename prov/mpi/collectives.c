/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file records collectives, and the reads and writes of files, some of which are collective.
 */

#include "prov/mpi/signatures.h"
#include "prov/mpi/wrapper.h"

/* These arguments describe one buffer of a collective. */
struct side {
	enum argument count, counts, type, types;
};

static const struct side sending = { ARG_SEND_COUNT, ARG_SEND_COUNTS, ARG_SEND_TYPE,
				     ARG_SEND_TYPES };
static const struct side receiving = { ARG_RECEIVE_COUNT, ARG_RECEIVE_COUNTS, ARG_RECEIVE_TYPE,
				       ARG_RECEIVE_TYPES };

static bool is_inter(const struct call *call)
{
	return call->comm->shape.kind == COMM_INTER;
}

static bool is_root(const struct call *call)
{
	return call_int(call, ARG_ROOT) == (is_inter(call) ? abi.root : call->comm->shape.rank);
}

/*
 * In an intercommunicator, the root's group sends nothing, except the root of a scatter or
 * broadcast.
 */
static bool gives_nothing(const struct call *call)
{
	return is_inter(call) && call_has(call, ARG_ROOT) && call_int(call, ARG_ROOT) < 0 &&
	       !(is_root(call) && call_is(call, CALL_FROM_ROOT));
}

static bool only_receives(const struct call *call)
{
	return call_is(call, CALL_FROM_ROOT) && call_is(call, CALL_SCATTERS) && !is_root(call);
}

/* Returns the buffer that MPI uses on this rank. The other buffer's arguments may be garbage. */
static const struct side *own_side(const struct call *call)
{
	bool is_in_place = call_has(call, ARG_SEND_BUFFER) &&
			   *call_place(call, ARG_SEND_BUFFER) == abi.in_place;

	return is_in_place || only_receives(call) ? &receiving : &sending;
}

static uint64_t part_bytes(const struct call *call, const struct side *side, int part)
{
	const void *counts = call_pointer(call, side->counts);
	const void *types = call_pointer(call, side->types);
	int64_t count = !counts	       ? call_count(call, side->count) :
			call->is_large ? ((const int64_t *)counts)[part] :
					 ((const int *)counts)[part];

	return known_bytes(datatypes_bytes(
		count, types ? abi_handle_at(types, (size_t)part) : call_handle(call, side->type),
		true));
}

static int part_count(const struct call *call)
{
	if (call_is(call, CALL_NEIGHBOURS))
		return query_out_degree(call->comm->node.key, call->comm->shape.rank);
	/* A reduction is scattered over the local group. */
	return call_has(call, ARG_REDUCTION) ? call->comm->shape.size : call->comm->peer_count;
}

/* The call must have succeeded, which shows that its arrays and datatypes are valid. */
static uint64_t own_bytes(const struct call *call)
{
	const struct side *side = own_side(call);
	uint64_t bytes = 0;
	int parts;

	if (!call_is(call, CALL_SCATTERS) || only_receives(call))
		return part_bytes(call, side, call->comm->shape.rank);
	parts = part_count(call);
	if (!call_has(call, side->counts))
		return parts ? part_bytes(call, side, 0) * (uint64_t)parts : 0;
	for (int part = 0; part < parts; part++)
		bytes += part_bytes(call, side, part);
	return bytes;
}

static void file_access_begin(struct call *call)
{
	call->op->bytes = SIZE_UNKNOWN;
	call_ask_for_statuses(call, 1);
}

/* A read that reaches the end of the file is short, which only its status tells. */
static void file_access_end(struct call *call)
{
	const void *status = call_status(call, 0);

	if (call->error)
		return;
	if (call_is(call, CALL_SENDS))
		call->site->sent_bytes += part_bytes(call, &sending, 0);
	else
		call->site->received_bytes +=
			min_u64(part_bytes(call, &receiving, 0),
				status ? query_status_bytes(status) : UINT64_MAX);
}

static void collective_begin(struct call *call)
{
	struct record_mpi_op *op = call->op;
	const struct side *side;

	op->bytes = SIZE_UNKNOWN;
	call_ask_for_statuses(call, 1);
	if (unlikely(!call->comm))
		return;
	if (call_has(call, ARG_REDUCTION))
		op->reduction = abi_reduction(call_handle(call, ARG_REDUCTION));
	if (call_has(call, ARG_ROOT) && !is_inter(call))
		op->root = call_int(call, ARG_ROOT);
	if (!call_is(call, CALL_VARIES) && !is_inter(call)) {
		side = own_side(call);
		op->bytes = call_bytes(call, side->count, side->type, false);
		if (unlikely(op->bytes == SIZE_UNKNOWN))
			comm_set_flag(call->comm, COMM_UNSIZED, true);
	}
	call->thread->site->comm_size =
		(uint64_t)call->comm->shape.size + (uint64_t)call->comm->shape.remote_size;
	op->number = signatures_begin(call->comm, op);
}

static void collective_end(struct call *call)
{
	if (call->comm && !call_is(call, CALL_NONBLOCKING))
		signatures_end(call->comm, call->op->number, call->op->ended);
	if (call_is(call, CALL_SENDS | CALL_RECEIVES)) {
		file_access_end(call);
		return;
	}
	if (call->error || !call->comm || gives_nothing(call))
		return;
	if (call_is(call, CALL_PERSISTENT))
		call->sent = only_receives(call) ? 0 : own_bytes(call);
	else if (only_receives(call))
		call->site->received_bytes += own_bytes(call);
	else
		call->site->sent_bytes += own_bytes(call);
}

#define HANDLERS_OF_COLLECTIVE collective_begin, collective_end
#define HANDLERS_OF_FILE_ACCESS file_access_begin, file_access_end
#include "prov/mpi/wrappers.def"
