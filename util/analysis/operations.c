/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/operations.h"

#include <stdlib.h>

/*
 * In the index of locks, ALL_TARGETS finds an MPI_Win_lock_all, and ANY_TARGET a lock on any target
 * of the window.
 */
#define ALL_TARGETS NO_RANK
#define ANY_TARGET (-2)
/* Only a process's first operations are compared with all of its channels. */
#define MAX_COMPARED 16

struct reading {
	const struct record_header *header;
	struct process *process;
};

static struct operation *add(struct process *process, const struct operation *model,
			     enum operation_kind kind, int32_t peer)
{
	struct operation *operation = PUSH(process->operations, process->operation_count);
	bool is_known = model->transfer || (model->envelope.comm && peer != RANK_UNKNOWN);

	*operation = *model;
	operation->process = process;
	operation->kind = is_known ? kind : OPERATION_UNKNOWN;
	operation->peer = peer < 0 ? NO_RANK : peer;
	operation->partner = kind == OPERATION_COLLECTIVE ? NO_RANK : operation->peer;
	return operation;
}

static void find_earlier_wildcards(const struct reading *reading, const struct record_mpi_op *op,
				   struct operation *receive)
{
	RECORD_EACH (record_mpi_channel, channel, reading->header, BLOCK_MPI_CHANNEL) {
		if (channel->comm != op->comm ||
		    (op->source != RANK_ANY && op->source != channel->peer) ||
		    (op->receive_tag != TAG_ANY && op->receive_tag != channel->tag))
			continue;
		if (channel->any_source_site)
			receive->any_source =
				site_stack_of(reading->process, channel->any_source_site);
		if (channel->any_tag_site)
			receive->any_tag = site_stack_of(reading->process, channel->any_tag_site);
	}
}

static void add_send_and_receive(const struct reading *reading, struct operation model,
				 const struct record_mpi_op *op)
{
	struct process *process = reading->process;
	const struct communicator *comm = model.envelope.comm;
	bool probes = mpi_calls[op->call].kind == MPI_KIND_PROBE;

	if (mpi_calls[op->call].traits & CALL_SENDS && op->destination != RANK_NONE) {
		model.envelope =
			mpi_envelope_of(comm, process->rank, op->destination, op->send_tag);
		add(process, &model, OPERATION_SEND, op->destination);
		model.bytes = SIZE_UNKNOWN;
	}
	model.envelope = mpi_envelope_of(comm, op->source, process->rank, op->receive_tag);
	if (model.waiter && process->operation_count < MAX_COMPARED)
		find_earlier_wildcards(reading, op, &model);
	if ((mpi_calls[op->call].traits & CALL_RECEIVES || probes) && op->source != RANK_NONE)
		add(process, &model, probes ? OPERATION_PROBE : OPERATION_RECEIVE, op->source);
}

/* A call on a window waits for the epochs, locks and targets that the process has there. */
static void add_window_call(const struct reading *reading, struct operation model,
			    const struct record_mpi_op *op)
{
	bool exposes = op->call == CALL_Win_wait || op->call == CALL_Win_test;

	if (op->call == CALL_Win_post || op->call == CALL_Win_sync)
		return;
	if (op->call == CALL_Win_lock || op->call == CALL_Win_lock_all)
		model.lock = op->call == CALL_Win_lock ? op->lock : LOCK_SHARED;
	EACH_OPERATION (open, reading->process) {
		if (open->envelope.comm != model.envelope.comm ||
		    (op->destination >= 0 && open->peer != op->destination &&
		     open->peer != NO_RANK))
			continue;
		if (open->kind == (exposes ? OPERATION_EXPOSURE : OPERATION_ACCESS))
			open->waiter = model.waiter;
		if (open->kind != OPERATION_LOCK || exposes)
			continue;
		/* MPI_Win_lock may return before the lock is granted. */
		open->is_inactive |= model.waiter;
		model.lock = model.lock ? model.lock : open->lock;
	}
	if (op->destination != RANK_NONE || op->call == CALL_Win_lock_all)
		add(reading->process, &model, OPERATION_ONE_SIDED, op->destination);
	else if (model.lock)
		RECORD_EACH (record_mpi_channel, channel, reading->header, BLOCK_MPI_CHANNEL)
			if (channel->comm == op->comm && channel->peer >= 0)
				add(reading->process, &model, OPERATION_ONE_SIDED, channel->peer);
}

/* Adds the operations of one call. model supplies the members that op does not determine. */
static void add_call(const struct reading *reading, struct operation model,
		     const struct record_mpi_op *op)
{
	enum mpi_kind kind = mpi_calls[op->call].kind;

	model.envelope.comm = communicator_of(reading->process, op->comm);
	model.bytes = op->bytes;
	model.began = op->began + reading->header->wall_offset;
	model.number = op->number;
	model.call = op->call;
	model.root = op->root;
	model.envelope.tag = (uint64_t)op->receive_tag;
	model.stack = site_stack_of(reading->process, op->site);
	if (kind == MPI_KIND_MESSAGE || kind == MPI_KIND_PROBE)
		add_send_and_receive(reading, model, op);
	else if (kind == MPI_KIND_COLLECTIVE)
		add(reading->process, &model, OPERATION_COLLECTIVE,
		    op->source < 0 ? RANK_NONE : op->source);
	else if (kind == MPI_KIND_ONE_SIDED || kind == MPI_KIND_EPOCH)
		add_window_call(reading, model, op);
	else if (kind == MPI_KIND_FILE_ACCESS ? mpi_calls[op->call].traits & CALL_NONBLOCKING :
						op->untracked)
		add(reading->process, &model, OPERATION_UNKNOWN, RANK_NONE);
}

static void read_window(const struct reading *reading, const struct record_mpi_comm *window)
{
	struct process *process = reading->process;
	struct operation lock = { .envelope.comm = communicator_of(process, window->id) };
	struct operation epoch = lock;

	lock.stack = site_stack_of(process, window->epoch_site);
	if (window->flags & COMM_LOCKED_ALL)
		add(process, &lock, OPERATION_LOCK, RANK_NONE)->lock = LOCK_SHARED;
	epoch.is_inactive = !(window->flags & COMM_ACCESSING);
	RECORD_EACH (record_mpi_channel, channel, reading->header, BLOCK_MPI_CHANNEL) {
		if (channel->comm != window->id || channel->peer < 0)
			continue;
		lock.stack = site_stack_of(process, channel->lock_site);
		if (channel->lock)
			add(process, &lock, OPERATION_LOCK, channel->peer)->lock = channel->lock;
		if (channel->starts)
			add(process, &epoch, OPERATION_ACCESS, channel->peer)->number =
				channel->starts;
		if (channel->posts)
			add(process, &epoch, OPERATION_EXPOSURE, channel->peer)->number =
				channel->posts;
	}
}

static void read_mpi(const struct reading *reading)
{
	uint64_t offset = reading->header->wall_offset;
	struct map waiters = { 0 };

	RECORD_EACH (record_mpi_comm, window, reading->header, BLOCK_MPI_COMM)
		if (window->kind == COMM_WINDOW && !(window->flags & COMM_FREED))
			read_window(reading, window);
	RECORD_EACH (record_mpi_thread, block, reading->header, BLOCK_MPI_THREAD) {
		const struct thread_state *thread =
			thread_with_tid(&reading->process->liveness, block->tid);

		if (!thread || thread->position == OUTSIDE_MPI)
			continue;
		must_put(&waiters, block->id, thread);
		for (size_t i = 0; i < MPI_LATEST_CALLS; i++)
			if (block->latest[i].began >= thread->since - offset &&
			    (block->polling_since || !block->latest[i].ended))
				add_call(reading, (struct operation){ .waiter = thread->tid },
					 &block->latest[i]);
	}
	RECORD_EACH (record_mpi_request, request, reading->header, BLOCK_MPI_REQUEST) {
		const struct thread_state *thread = map_get(&waiters, request->waiter);
		struct operation model = { .starts = request->starts };

		model.is_inactive = request->state == REQUEST_INACTIVE;
		if (thread && request->awaited >= thread->since - offset && !model.is_inactive)
			model.waiter = thread->tid;
		if (request->state == REQUEST_ACTIVE || model.is_inactive)
			add_call(reading, model, &request->op);
	}
	map_free(&waiters);
}

static void add_transfer(struct process *process, const struct transfer *transfer, uint64_t now)
{
	struct operation model = { .envelope = envelope_of_transfer(transfer, process->rank),
				   .bytes = transfer->len,
				   .began = now - transfer->age,
				   .is_inactive = transfer->state == TRANSFER_FAILED,
				   .transfer = transfer };
	enum operation_kind kind = is_send(transfer->code) ? OPERATION_SEND : OPERATION_TRANSFER;

	if (is_receive(transfer->code))
		kind = transfer->probe ? OPERATION_PROBE : OPERATION_RECEIVE;
	add(process, &model, transfer->refused ? OPERATION_TRANSFER : kind, transfer->peer.rank);
}

static int oldest_first(const void *left, const void *right)
{
	const struct operation *a = left, *b = right;

	return compare_u64(a->began, b->began);
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	struct process *process = &job->processes[index];
	uint64_t now = record->now + record->header->wall_offset;

	if (process->liveness.has_mpi_calls)
		read_mpi(&(struct reading){ record->header, process });
	for (size_t i = 0; i < process->backlog.outstanding_count; i++)
		add_transfer(process, &process->backlog.outstanding[i], now);
	for (size_t i = 0; i < process->backlog.failed_count; i++)
		add_transfer(process, &process->backlog.failed[i], now);
	if (process->operations)
		qsort(process->operations, process->operation_count, sizeof(struct operation),
		      oldest_first);
}

/*
 * libfabric may not know who sent a message, so there every sender's messages are tried. Nothing
 * says which message an open MPI receive from any source has. It is given the first, so a later
 * receive cannot be sure of any other.
 */
static enum match match_receive(const struct job *job, struct operation *receive)
{
	const struct envelope *wanted = &receive->envelope;
	int from = wanted->comm ? wanted->from : NO_RANK;
	struct message *end, *message = messages_between(job, from, wanted->to, &end);
	uint64_t count = receive->transfer ? receive->transfer->count : 1;
	bool takes_any = wanted->comm && from == NO_RANK && receive->kind == OPERATION_RECEIVE;
	enum match match = wanted->comm && wanted->comm->is_unbalanced ? MATCH_UNSURE : MATCH_NONE;

	for (; message != end && (takes_any || !receive->message); message++) {
		if (envelope_differences(wanted, &message->envelope))
			continue;
		if (from != NO_RANK && message->wildcard)
			receive->open_wildcard = message->wildcard;
		if (!message->unmatched)
			continue;
		if (takes_any)
			message->wildcard = receive->stack;
		if (receive->message) {
			message->contested++;
			continue;
		}
		match = MATCH_UNSURE;
		if (message->envelope.ignore & ~wanted->ignore)
			continue;
		if (from == NO_RANK || message->unmatched > message->contested)
			match = MATCH_FOUND;
		receive->message = message;
		receive->partner =
			receive->peer == NO_RANK ? message->envelope.from : receive->peer;
		if (receive->kind == OPERATION_RECEIVE)
			message->unmatched -= min_u64(message->unmatched, count);
	}
	return match;
}

static enum match match_send(const struct job *job, const struct operation *send)
{
	const struct envelope *sent = &send->envelope;
	struct message *end, *message = messages_between(job, sent->from, sent->to, &end);

	for (; message != end && !(mpi_calls[send->call].traits & CALL_BUFFERED); message++)
		if (message->unmatched && !envelope_differences(sent, &message->envelope))
			return send->transfer ? MATCH_NONE : MATCH_UNSURE;
	return sent->comm && sent->comm->is_unbalanced ? MATCH_UNSURE : MATCH_FOUND;
}

/* Ranks that differ only in the reduction operator or the size stay in step afterwards. */
bool is_mismatched(const struct operation *collective)
{
	const struct mismatch *mismatch = &collective->envelope.comm->mismatch;
	const struct mpi_signature *a, *b;

	if (!mismatch->count || collective->number < mismatch->number)
		return false;
	a = &mismatch->variants[0].collective.signature;
	b = &mismatch->variants[1].collective.signature;
	return a->call != CALL_Finalize &&
	       (collective->number == mismatch->number || a->call != b->call || a->root != b->root);
}

/* Other ranks look an operation up by its communicator, its kind and two numbers. */
static uint64_t key_of(const struct operation *own, enum operation_kind kind, int64_t a, int64_t b)
{
	return hash_bytes(
		(uint64_t[]){ (uintptr_t)own->envelope.comm, kind, (uint64_t)a, (uint64_t)b },
		4 * sizeof(uint64_t));
}

static void add_to_index(struct map *index, const struct operation *own)
{
	uint64_t key = key_of(own, own->kind, (int64_t)own->number, 0);
	const struct operation *other = map_get(index, key);

	if (own->kind == OPERATION_COLLECTIVE && (!other || own->starts < other->starts))
		must_put(index, key, own);
	if (own->kind == OPERATION_ACCESS || own->kind == OPERATION_EXPOSURE)
		must_put(index, key_of(own, own->kind, own->process->rank, own->peer), own);
	if (own->kind == OPERATION_LOCK && !own->is_inactive) {
		must_put(index, key_of(own, own->kind, own->peer, own->lock), own);
		must_put(index, key_of(own, own->kind, ANY_TARGET, own->lock), own);
	}
}

static const struct operation *lock_in_the_way(const struct map *index,
					       const struct operation *call)
{
	int target = call->peer == NO_RANK ? ANY_TARGET : call->peer;
	const struct operation *lock =
		map_get(index, key_of(call, OPERATION_LOCK, target, LOCK_EXCLUSIVE));

	if (!lock && call->lock == LOCK_EXCLUSIVE)
		lock = map_get(index, key_of(call, OPERATION_LOCK, target, LOCK_SHARED));
	if (!lock && call->lock == LOCK_EXCLUSIVE)
		lock = map_get(index, key_of(call, OPERATION_LOCK, ALL_TARGETS, LOCK_SHARED));
	return call->lock ? lock : NULL;
}

static const struct operation *leading_call_of(const struct process *process)
{
	if (process)
		EACH_OPERATION (own, process)
			if (own->kind == OPERATION_COLLECTIVE && own->peer != NO_RANK)
				return own;
	return NULL;
}

/*
 * A group that has entered MPI_Intercomm_create waits for the remote leader, until that one's whole
 * group has entered it too, with the same tag and the local leader as its peer.
 */
static enum match match_remote_group(const struct job *job, struct operation *own)
{
	const struct comm_member *root =
		map_get(&own->envelope.comm->by_rank_in_comm, (uint64_t)own->root);
	const struct operation *local = leading_call_of(root ? root->process : NULL), *remote;

	if (!local || local->envelope.comm != own->envelope.comm ||
	    job->communicators->has_half_made)
		return MATCH_FOUND;
	remote = leading_call_of(job_latest_process_of(job, local->peer));
	if (remote && remote->peer == local->process->rank &&
	    remote->envelope.tag == local->envelope.tag &&
	    !members_before(remote->envelope.comm, remote->number))
		return MATCH_FOUND;
	own->partner = local->peer;
	own->envelope.tag = local->envelope.tag;
	return MATCH_NONE;
}

static enum match match_of(const struct job *job, const struct map *index, struct operation *own)
{
	const struct operation *other;

	switch (own->kind) {
	case OPERATION_SEND:
		return own->is_inactive ? MATCH_NONE : match_send(job, own);
	case OPERATION_COLLECTIVE:
		/* A persistent collective is numbered when it is made, and not when it is started. */
		other = map_get(index, key_of(own, own->kind, (int64_t)own->number, 0));
		own->obstacle = other->starts < own->starts ? other : NULL;
		if (own->obstacle || is_mismatched(own) ||
		    members_before(own->envelope.comm, own->number))
			return MATCH_NONE;
		return own->call == CALL_Intercomm_create ? match_remote_group(job, own) :
							    MATCH_FOUND;
	case OPERATION_ONE_SIDED:
		own->obstacle = lock_in_the_way(index, own);
		return own->obstacle ? MATCH_NONE : MATCH_FOUND;
	case OPERATION_ACCESS:
		/* An origin's nth MPI_Win_start pairs with its target's nth MPI_Win_post. */
		other = map_get(index,
				key_of(own, OPERATION_EXPOSURE, own->peer, own->process->rank));
		return other && other->number >= own->number ? MATCH_FOUND : MATCH_NONE;
	case OPERATION_EXPOSURE:
		other = map_get(index,
				key_of(own, OPERATION_ACCESS, own->peer, own->process->rank));
		return other && other->number >= own->number + !other->is_inactive ? MATCH_FOUND :
										     MATCH_NONE;
	default:
		return own->kind == OPERATION_TRANSFER ? MATCH_FOUND : MATCH_UNSURE;
	}
}

/* Receives take their messages first, since a send is unmatched only if its message is left. */
static void finish(struct job *job)
{
	struct map index = { 0 };

	EACH_PROCESS (process, job) {
		EACH_OPERATION (own, process) {
			if (!own->transfer && !process->is_in_mpi_run)
				own->kind = OPERATION_UNKNOWN;
			if (awaits_message(own) && !own->is_inactive)
				own->match = match_receive(job, own);
			add_to_index(&index, own);
		}
	}
	EACH_PROCESS (process, job)
		EACH_OPERATION (own, process)
			if (!awaits_message(own))
				own->match = match_of(job, &index, own);
	map_free(&index);
}

static void free_operations(struct process *process)
{
	free(process->operations);
}

const struct part operations_part = {
	.merge = merge,
	.finish = finish,
	.free_process = free_operations,
};
