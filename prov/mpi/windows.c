/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file records one-sided transfers, and the calls that synchronise them. */

#include "prov/mpi/channels.h"
#include "prov/mpi/wrapper.h"

static struct record_mpi_channel *target_channel(const struct call *call, int rank)
{
	return call->comm ? channels_get(call->comm, rank, TAG_ONE_SIDED) : NULL;
}

/* MPI_Fetch_and_op and MPI_Compare_and_swap have one datatype, and move one element each way. */
static uint64_t transfer_bytes(const struct call *call, enum argument count, enum argument type,
			       bool has_ended)
{
	if (!call_has(call, count))
		return datatypes_bytes(1, call_handle(call, ARG_SEND_TYPE), has_ended);
	return call_bytes(call, count, type, has_ended);
}

/* Under MPI_NO_OP, the arguments that describe the origin's buffer may be garbage. */
static bool sends(const struct call *call)
{
	return call_is(call, CALL_SENDS) &&
	       !(call_has(call, ARG_REDUCTION) &&
		 call_handle(call, ARG_REDUCTION) == abi.reductions[REDUCTION_NO_OP]);
}

static void one_sided_begin(struct call *call)
{
	struct record_mpi_op *op = call->op;
	int rank = call_int(call, ARG_DESTINATION);

	op->destination = channels_world_rank(call->comm, rank);
	op->bytes = sends(call) ? transfer_bytes(call, ARG_SEND_COUNT, ARG_SEND_TYPE, false) :
				  transfer_bytes(call, ARG_RECEIVE_COUNT, ARG_RECEIVE_TYPE, false);
	if (sends(call) && (call->to = target_channel(call, rank)))
		call_count_send(call);
}

static void one_sided_end(struct call *call)
{
	struct record_mpi_channel *channel;
	uint64_t bytes;

	if (call->error || call->op->destination == RANK_NONE)
		return;
	if (sends(call)) {
		bytes = known_bytes(transfer_bytes(call, ARG_SEND_COUNT, ARG_SEND_TYPE, true));
		call->site->sent_bytes += bytes;
		if (call->to)
			call->to->sent_bytes += bytes;
	}
	if (call_is(call, CALL_RECEIVES)) {
		bytes = known_bytes(
			transfer_bytes(call, ARG_RECEIVE_COUNT, ARG_RECEIVE_TYPE, true));
		call->site->received_bytes += bytes;
		if ((channel = target_channel(call, call_int(call, ARG_DESTINATION))))
			channel_count_receive(channel, 0, bytes, call->op->site);
	}
}

static void count_post(int rank, void *window)
{
	struct record_mpi_channel *channel = channels_get(window, rank, TAG_ONE_SIDED);

	if (channel)
		channel->posts++;
}

static void count_start(int rank, void *window)
{
	struct record_mpi_channel *channel = channels_get(window, rank, TAG_ONE_SIDED);

	if (channel)
		channel->starts++;
}

static void open_epoch(const struct call *call, enum mpi_comm_flag flag)
{
	call->comm->record->epoch_site = call->op->site;
	comm_set_flag(call->comm, flag, true);
}

static void epoch_begin(struct call *call)
{
	uintptr_t group = call_handle(call, ARG_GROUP);

	if (call_has(call, ARG_DESTINATION))
		call->op->destination =
			channels_world_rank(call->comm, call_int(call, ARG_DESTINATION));
	if (call_has(call, ARG_NUMBER))
		call->op->lock = call_int(call, ARG_NUMBER) == abi.lock_exclusive ? LOCK_EXCLUSIVE :
										    LOCK_SHARED;
	/* MPI_Win_start may wait for its group, so that is recorded before the call. */
	if (call->comm && group && group != abi.group_null) {
		query_members(group, call->comm->node.key,
			      call->code == CALL_Win_post ? count_post : count_start, call->comm);
		open_epoch(call, call->code == CALL_Win_post ? COMM_EXPOSED : COMM_ACCESSING);
	}
}

static void epoch_end(struct call *call)
{
	struct record_mpi_channel *channel;

	if (call->op->flags || !call->comm)
		return;
	switch (call->code) {
	case CALL_Win_lock:
	case CALL_Win_unlock:
		if (!(channel = target_channel(call, call_int(call, ARG_DESTINATION))))
			break;
		channel->lock_site = call->op->site;
		channel->lock = call->op->lock;
		break;
	case CALL_Win_lock_all:
		open_epoch(call, COMM_LOCKED_ALL);
		break;
	case CALL_Win_unlock_all:
		comm_set_flag(call->comm, COMM_LOCKED_ALL, false);
		break;
	case CALL_Win_complete:
		comm_set_flag(call->comm, COMM_ACCESSING, false);
		break;
	case CALL_Win_wait:
	case CALL_Win_test:
		comm_set_flag(call->comm, COMM_EXPOSED, false);
		break;
	default:
		break;
	}
}

#define HANDLERS_OF_ONE_SIDED one_sided_begin, one_sided_end
#define HANDLERS_OF_EPOCH epoch_begin, epoch_end
#include "prov/mpi/wrappers.def"
