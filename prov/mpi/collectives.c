/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file records collectives, and the reads and writes of files, some of which are collective.
 */

#include "prov/mpi/signatures.h"
#include "prov/mpi/wrapper.h"
#include "src/base/map.h"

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

static uint64_t size_of_part(const struct call *call, const struct side *side, int part,
			     bool has_ended)
{
	const void *counts = call_pointer(call, side->counts);
	const void *types = call_pointer(call, side->types);
	int64_t count = !counts	       ? call_count(call, side->count) :
			call->is_large ? ((const int64_t *)counts)[part] :
					 ((const int *)counts)[part];

	return datatypes_bytes(
		count, types ? abi_handle_at(types, (size_t)part) : call_handle(call, side->type),
		has_ended);
}

static uint64_t part_bytes(const struct call *call, const struct side *side, int part)
{
	return known_bytes(size_of_part(call, side, part, true));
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

static uint64_t bytes_sent_to(const struct call *call, int peer)
{
	if (call_has(call, ARG_ROOT) && is_root(call) != call_is(call, CALL_FROM_ROOT))
		return 0;
	return size_of_part(call, call_has(call, ARG_ROOT) ? &sending : own_side(call),
			    call_is(call, CALL_SCATTERS) ? peer : call->comm->shape.rank, false);
}

static uint64_t bytes_expected_from(const struct call *call, int peer)
{
	if (call_has(call, ARG_ROOT) && is_root(call) != call_is(call, CALL_TO_ROOT))
		return 0;
	if (call_has(call, ARG_REDUCTION))
		return size_of_part(call, &sending, call->comm->shape.rank, false);
	return size_of_part(call, &receiving, peer, false);
}

static uint32_t weigh(uint64_t bytes, int from, int to)
{
	return (uint32_t)(bytes * (hash_u64(hash_u64((uint64_t)from) + (uint64_t)to) >> 32 | 1));
}

/*
 * Returns the counts_sum of struct record_mpi_collective. It is taken before the call, which may
 * never return, and reads only the arguments that MPI is about to read on this rank.
 */
static uint32_t sum_counts(const struct call *call)
{
	int self = call->comm->shape.rank, first = 0, last = call->comm->shape.size - 1;
	uint32_t sum = 0;

	if (call_has(call, ARG_ROOT) && !is_root(call))
		first = last = call_int(call, ARG_ROOT);
	for (int64_t peer = first; peer <= last; peer++) {
		uint64_t sent = peer == self ? 0 : bytes_sent_to(call, (int)peer);
		uint64_t expected = peer == self ? 0 : bytes_expected_from(call, (int)peer);

		if (sent == SIZE_UNKNOWN || expected == SIZE_UNKNOWN)
			return 0;
		sum += weigh(sent, self, (int)peer) - weigh(expected, (int)peer, self);
	}
	return sum << 1 | COUNTS_ARE_KNOWN;
}

static bool has_counts_for_all(const struct call *call)
{
	return (call_has(call, ARG_SEND_COUNTS) || call_has(call, ARG_RECEIVE_COUNTS)) &&
	       !call_is(call, CALL_NEIGHBOURS) && !is_inter(call);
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
	if (call_has(call, ARG_PEER_COMM) && is_root(call)) {
		op->source = channels_world_rank(comms_find(call_handle(call, ARG_PEER_COMM)),
						 call_int(call, ARG_SOURCE));
		op->receive_tag = call_int(call, ARG_RECEIVE_TAG);
	}
	if (!call_is(call, CALL_VARIES) && !is_inter(call)) {
		side = own_side(call);
		op->bytes = call_bytes(call, side->count, side->type, false);
		if (unlikely(op->bytes == SIZE_UNKNOWN))
			comm_set_flag(call->comm, COMM_UNSIZED, true);
	}
	call->thread->site->comm_size =
		(uint64_t)call->comm->shape.size + (uint64_t)call->comm->shape.remote_size;
	op->number =
		signatures_begin(call->comm, op, has_counts_for_all(call) ? sum_counts(call) : 0);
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
