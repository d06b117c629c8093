/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file records sends, receives and probes. */

#include "prov/mpi/errors.h"
#include "prov/mpi/receives.h"
#include "prov/mpi/wrapper.h"

static uint64_t message_bytes(const struct call *call, bool has_ended)
{
	bool sends = call_is(call, CALL_SENDS);
	enum argument count = sends ? ARG_SEND_COUNT : ARG_RECEIVE_COUNT;
	enum argument type = sends ? ARG_SEND_TYPE : ARG_RECEIVE_TYPE;

	/* A partitioned call's count is an MPI_Count, though the call has no large-count form. */
	if (unlikely(call_has(call, ARG_PARTITIONS)))
		return datatypes_bytes((int64_t)*call_place(call, count) *
					       call_int(call, ARG_PARTITIONS),
				       call_handle(call, type), has_ended);
	return call_bytes(call, count, type, has_ended);
}

static void begin_send(struct call *call)
{
	struct record_mpi_op *op = call->op;
	int rank = call_int(call, ARG_DESTINATION);

	op->send_tag = call_int(call, ARG_SEND_TAG);
	if (likely(call->comm && op->send_tag >= 0))
		call->to = channels_get(call->comm, rank, op->send_tag);
	op->destination = likely(call->to) ? call->to->peer : channels_world_rank(call->comm, rank);
	if (likely(call->to) && !call_is(call, CALL_PERSISTENT))
		call_count_send(call);
}

static void begin_receive(struct call *call)
{
	struct record_mpi_op *op = call->op;
	int rank = call_int(call, ARG_SOURCE), tag = call_int(call, ARG_RECEIVE_TAG);

	op->receive_tag = tag == abi.any_tag ? TAG_ANY : tag;
	if (call->comm && tag >= 0 && rank >= 0)
		call->from = channels_get(call->comm, rank, tag);
	op->source = call->from ? call->from->peer : channels_world_rank(call->comm, rank);
}

static void message_begin(struct call *call)
{
	call->op->bytes = message_bytes(call, false);
	if (call_is(call, CALL_SENDS))
		begin_send(call);
	if (call_has(call, ARG_SOURCE))
		begin_receive(call);
	call_ask_for_statuses(call, 1);
}

static void replace_wildcards(const struct call *call, const void *status)
{
	struct record_mpi_op *op = call->op;

	if (!status || op->source == RANK_NONE)
		return;
	if (op->source == RANK_ANY)
		op->source = channels_world_rank(call->comm, abi_envelope(status)->source);
	if (op->receive_tag == TAG_ANY)
		op->receive_tag = abi_envelope(status)->tag;
}

static void end_receive(struct call *call)
{
	const void *status = call_status(call, 0);

	call->site->received_bytes += receives_count(call->comm, call->from, call->op, status);
	replace_wildcards(call, status);
}

static void message_end(struct call *call)
{
	struct record_mpi_op *op = call->op;

	if (unlikely(call->error) && !error_is_truncation(call->error))
		return;
	if (unlikely(op->bytes == SIZE_UNKNOWN))
		op->bytes = message_bytes(call, true);
	call->sent = op->destination == RANK_NONE ? 0 : known_bytes(op->bytes);
	if (!call_is(call, CALL_PERSISTENT)) {
		call->site->sent_bytes += call->sent;
		if (call->to)
			call->to->sent_bytes += call->sent;
	}
	if (!call_has(call, ARG_NEW_REQUEST))
		message_samples_sent(call->comm, call->to, op, call->sent);
	if (call_has(call, ARG_STATUS))
		end_receive(call);
	/* The send of an MPI_Sendrecv stays counted, even if its receive was truncated. */
	call->thread->to = NULL;
}

static void probe_begin(struct call *call)
{
	begin_receive(call);
	call_ask_for_statuses(call, 1);
}

static void probe_end(struct call *call)
{
	if (call->op->flags)
		return;
	if (call_is(call, CALL_MATCHED))
		receives_count(call->comm, call->from, call->op, call_status(call, 0));
	replace_wildcards(call, call_status(call, 0));
}

#define HANDLERS_OF_MESSAGE message_begin, message_end
#define HANDLERS_OF_PROBE probe_begin, probe_end
#include "prov/mpi/wrappers.def"
