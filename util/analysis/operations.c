/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/operations.h"

#include <stdlib.h>

struct reading {
	struct job *job;
	const struct record_header *header;
	size_t process;
	struct process_operations *own;
};

static struct operation *add(const struct reading *reading, const struct operation *model,
			     enum operation_kind kind, int32_t peer)
{
	struct operation *operation = PUSH(reading->own->list, reading->own->count);

	*operation = *model;
	operation->kind = model->envelope.comm && peer != RANK_UNKNOWN ? kind : OPERATION_UNKNOWN;
	operation->peer = peer < 0 ? NO_RANK : peer;
	return operation;
}

static void add_message_halves(const struct reading *reading, struct operation model,
			       const struct record_mpi_op *op)
{
	const struct mpi_call_info *call = &mpi_calls[op->call];
	int rank = reading->job->processes[reading->process].rank;
	struct operation *half;

	if (call->traits & CALL_SENDS && op->destination != RANK_NONE) {
		half = add(reading, &model, OPERATION_SEND, op->destination);
		half->envelope =
			(struct envelope){ model.envelope.comm,	   rank, half->peer,
					   (uint64_t)op->send_tag, 0,	 .is_tagged = true };
		model.bytes = SIZE_UNKNOWN;
	}
	if ((call->traits & CALL_RECEIVES || call->kind == MPI_KIND_PROBE) &&
	    op->source != RANK_NONE) {
		half = add(reading, &model,
			   call->kind == MPI_KIND_PROBE ? OPERATION_PROBE : OPERATION_RECEIVE,
			   op->source);
		half->envelope = (struct envelope){ model.envelope.comm,
						    half->peer,
						    rank,
						    (uint64_t)op->receive_tag,
						    op->receive_tag == TAG_ANY ? UINT64_MAX : 0,
						    .is_tagged = true };
	}
}

/* A call on a window waits for the epochs and targets that the process has there. */
static void add_window_call(const struct reading *reading, struct operation model,
			    const struct record_mpi_op *op)
{
	bool exposes = op->call == CALL_Win_wait || op->call == CALL_Win_test;
	size_t count = reading->own->count;

	if (op->call == CALL_Win_post || op->call == CALL_Win_sync)
		return;
	model.lock = op->call == CALL_Win_lock_all ? LOCK_SHARED :
		     op->call == CALL_Win_lock	   ? op->lock :
						     LOCK_NONE;
	for (size_t i = 0; i < count; i++) {
		struct operation *open = &reading->own->list[i];
		bool concerned = open->envelope.comm == model.envelope.comm &&
				 (op->destination < 0 || open->peer == op->destination ||
				  open->peer == NO_RANK);

		if (concerned && open->kind == OPERATION_LOCK && !model.lock)
			model.lock = open->lock;
		if (concerned && open->kind == (exposes ? OPERATION_EXPOSURE : OPERATION_ACCESS))
			open->waiter = model.waiter;
	}
	if (op->destination != RANK_NONE || op->call == CALL_Win_lock_all) {
		add(reading, &model, OPERATION_ONE_SIDED, op->destination);
		return;
	}
	RECORD_EACH (record_mpi_channel, channel, reading->header, BLOCK_MPI_CHANNEL)
		if (channel->comm == op->comm && channel->peer >= 0 && model.lock && !exposes)
			add(reading, &model, OPERATION_ONE_SIDED, channel->peer);
}

/* model holds what the call's own entry does not tell. */
static void add_call(const struct reading *reading, struct operation model,
		     const struct record_mpi_op *op)
{
	enum mpi_kind kind = mpi_calls[op->call].kind;

	model.process = reading->process;
	model.envelope.comm = communicator_of(reading->job, op->comm);
	model.bytes = op->bytes;
	model.began = op->began + reading->header->wall_offset;
	model.number = op->number;
	model.call = op->call;
	model.root = op->root;
	model.stack = site_stack_of(&reading->job->processes[reading->process], op->site);
	if (kind == MPI_KIND_MESSAGE || kind == MPI_KIND_PROBE)
		add_message_halves(reading, model, op);
	else if (kind == MPI_KIND_COLLECTIVE)
		add(reading, &model, OPERATION_COLLECTIVE, RANK_NONE);
	else if (kind == MPI_KIND_ONE_SIDED || kind == MPI_KIND_EPOCH)
		add_window_call(reading, model, op);
	else if (kind == MPI_KIND_FILE_ACCESS ? mpi_calls[op->call].traits & CALL_NONBLOCKING :
						op->untracked)
		add(reading, &model, OPERATION_UNKNOWN, RANK_NONE);
}

static void read_windows(const struct reading *reading)
{
	const struct job *job = reading->job;
	struct operation model = { .process = reading->process };
	struct map windows = { 0 };

	RECORD_EACH (record_mpi_comm, window, reading->header, BLOCK_MPI_COMM) {
		if (window->kind != COMM_WINDOW || window->flags & COMM_FREED)
			continue;
		must_put(&windows, window->id, window);
		model.envelope.comm = communicator_of(job, window->id);
		model.stack = site_stack_of(&job->processes[reading->process], window->epoch_site);
		if (window->flags & COMM_LOCKED_ALL)
			add(reading, &model, OPERATION_LOCK, RANK_NONE)->lock = LOCK_SHARED;
	}
	RECORD_EACH (record_mpi_channel, channel, reading->header, BLOCK_MPI_CHANNEL) {
		const struct record_mpi_comm *window = map_get(&windows, channel->comm);

		if (!window || channel->peer < 0)
			continue;
		model.envelope.comm = communicator_of(job, window->id);
		model.stack = site_stack_of(&job->processes[reading->process], channel->lock_site);
		if (channel->lock)
			add(reading, &model, OPERATION_LOCK, channel->peer)->lock = channel->lock;
		model.is_inactive = !(window->flags & COMM_ACCESSING);
		if (channel->starts)
			add(reading, &model, OPERATION_ACCESS, channel->peer)->number =
				channel->starts;
		if (channel->posts)
			add(reading, &model, OPERATION_EXPOSURE, channel->peer)->number =
				channel->posts;
	}
	map_free(&windows);
}

/* Since when the thread has waited, on the record's clock; 0 if it does not. */
static uint64_t waiting_since(const struct reading *reading, const struct record_mpi_thread *block)
{
	const struct thread_state *thread =
		block ? thread_with_tid(&reading->job->processes[reading->process].liveness,
					block->tid) :
			NULL;

	return thread && thread->position ? thread->since - reading->header->wall_offset : 0;
}

static void read_calls_and_requests(const struct reading *reading)
{
	struct map threads = { 0 };

	RECORD_EACH (record_mpi_thread, thread, reading->header, BLOCK_MPI_THREAD) {
		uint64_t since = waiting_since(reading, thread);

		must_put(&threads, thread->id, thread);
		for (size_t i = 0; since && i < MPI_LATEST_CALLS; i++)
			if (thread->latest[i].began >= since &&
			    (thread->polling_since || !thread->latest[i].ended))
				add_call(reading, (struct operation){ .waiter = thread->tid },
					 &thread->latest[i]);
	}
	RECORD_EACH (record_mpi_request, request, reading->header, BLOCK_MPI_REQUEST) {
		const struct record_mpi_thread *thread = map_get(&threads, request->waiter);
		uint64_t since = waiting_since(reading, thread);
		struct operation model = { .is_inactive = request->state == REQUEST_INACTIVE,
					   .starts = request->starts };

		if (since && request->awaited >= since && !model.is_inactive)
			model.waiter = thread->tid;
		if (request->state == REQUEST_ACTIVE || request->state == REQUEST_INACTIVE)
			add_call(reading, model, &request->op);
	}
	map_free(&threads);
}

static void read_sites(const struct reading *reading)
{
	RECORD_EACH (record_mpi_site, site, reading->header, BLOCK_MPI_SITE) {
		const struct stack *stack =
			site_stack_of(&reading->job->processes[reading->process], site->id);
		unsigned int traits = mpi_calls[site->call].traits;
		enum mpi_kind kind = mpi_calls[site->call].kind;
		struct process_operations *own = reading->own;

		if ((kind == MPI_KIND_MESSAGE || kind == MPI_KIND_PROBE ||
		     kind == MPI_KIND_COMPLETION) &&
		    !(traits & (CALL_NONBLOCKING | CALL_PERSISTENT | CALL_POLLS)))
			*PUSH(own->waiting_sites, own->waiting_site_count) =
				(struct site_count){ stack, site->count };
		if (!site->count || kind != MPI_KIND_MESSAGE || traits & CALL_PERSISTENT)
			continue;
		own->message_sites += hash_u64((uintptr_t)stack);
		own->receive_surplus += (int64_t)(traits & CALL_RECEIVES ? site->count : 0) -
					(int64_t)(traits & CALL_SENDS ? site->count : 0);
	}
}

static void add_transfers(const struct reading *reading, const struct transfer *transfers,
			  size_t count, uint64_t now)
{
	int rank = reading->job->processes[reading->process].rank;

	for (size_t i = 0; i < count; i++) {
		const struct transfer *transfer = &transfers[i];

		*PUSH(reading->own->list, reading->own->count) = (struct operation){
			.kind = transfer->refused	   ? OPERATION_TRANSFER :
				transfer->probe		   ? OPERATION_PROBE :
				is_receive(transfer->code) ? OPERATION_RECEIVE :
				is_send(transfer->code)	   ? OPERATION_SEND :
							     OPERATION_TRANSFER,
			.process = reading->process,
			.peer = transfer->peer.rank,
			.envelope = envelope_of_transfer(transfer, rank),
			.bytes = transfer->len,
			.began = now - transfer->age,
			.transfer = transfer,
		};
	}
}

static int oldest_first(const void *left, const void *right)
{
	return compare_u64(((const struct operation *)left)->began,
			   ((const struct operation *)right)->began);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct backlog *backlog = &job->processes[process].backlog;
	uint64_t now = record->now + record->header->wall_offset;
	struct reading reading = { job, record->header, process,
				   must_calloc(1, sizeof(struct process_operations)) };

	job->processes[process].operations = reading.own;
	if (job->processes[process].liveness.has_mpi_calls) {
		read_windows(&reading);
		read_calls_and_requests(&reading);
		read_sites(&reading);
	}
	add_transfers(&reading, backlog->outstanding, backlog->outstanding_count, now);
	add_transfers(&reading, backlog->failed, backlog->failed_count, now);
	if (reading.own->count)
		qsort(reading.own->list, reading.own->count, sizeof(struct operation),
		      oldest_first);
}

/* libfabric may not know who sent a message, so there every sender's are tried. */
static void match_receive(const struct job *job, struct operation *receive)
{
	const struct envelope *wanted = &receive->envelope;
	struct message *end, *message = messages_between(job, wanted->comm ? wanted->from : NO_RANK,
							 wanted->to, &end);

	if (wanted->comm && wanted->comm->is_unbalanced)
		receive->match = MATCH_UNSURE;
	for (; message != end && !receive->message; message++) {
		if (!message->unmatched || envelope_differences(wanted, &message->envelope))
			continue;
		receive->match = MATCH_UNSURE;
		if (message->envelope.ignore & ~wanted->ignore)
			continue;
		receive->match = MATCH_FOUND;
		receive->message = message;
		if (receive->kind == OPERATION_RECEIVE)
			message->unmatched -=
				min_u64(message->unmatched,
					receive->transfer ? receive->transfer->count : 1);
	}
}

static void match_send(const struct job *job, struct operation *send)
{
	const struct envelope *sent = &send->envelope;
	struct message *end, *message = messages_between(job, sent->from, sent->to, &end);

	send->match = sent->comm && sent->comm->is_unbalanced ? MATCH_UNSURE : MATCH_FOUND;
	for (; message != end && !(mpi_calls[send->call].traits & CALL_BUFFERED); message++)
		if (message->unmatched && !envelope_differences(sent, &message->envelope))
			send->match = send->transfer ? MATCH_NONE : MATCH_UNSURE;
}

/* An origin's nth MPI_Win_start pairs with its target's nth MPI_Win_post. */
static void match_epoch(const struct job *job, struct operation *epoch)
{
	const struct process *peer = job_latest_process_of(job, epoch->peer);
	bool accesses = epoch->kind == OPERATION_ACCESS;

	if (!peer)
		return;
	EACH_OPERATION (other, job, index_of(job, peer))
		if (other->kind == (accesses ? OPERATION_EXPOSURE : OPERATION_ACCESS) &&
		    other->envelope.comm == epoch->envelope.comm &&
		    other->peer == job->processes[epoch->process].rank &&
		    other->number >= epoch->number + (!accesses && !other->is_inactive))
			epoch->match = MATCH_FOUND;
}

static bool is_live(const struct operation *operation)
{
	return !operation->is_inactive &&
	       !(operation->transfer && operation->transfer->state == TRANSFER_FAILED);
}

static void finish(struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		EACH_OPERATION (operation, job, i)
			if ((operation->kind == OPERATION_RECEIVE ||
			     operation->kind == OPERATION_PROBE) &&
			    is_live(operation) && (operation->transfer || is_in_mpi_run(job, i)))
				match_receive(job, operation);
	for (size_t i = 0; i < job->process_count; i++) {
		EACH_OPERATION (operation, job, i) {
			if (operation->kind == OPERATION_SEND && is_live(operation))
				match_send(job, operation);
			else if (operation->kind == OPERATION_TRANSFER ||
				 operation->kind == OPERATION_ONE_SIDED)
				operation->match = MATCH_FOUND;
			else if (operation->waiter && (operation->kind == OPERATION_ACCESS ||
						       operation->kind == OPERATION_EXPOSURE))
				match_epoch(job, operation);
		}
	}
}

static void free_operations(struct process *process)
{
	free(process->operations->list);
	free(process->operations->waiting_sites);
	free(process->operations);
}

const struct part operations_part = { .merge = merge,
				      .finish = finish,
				      .free_process = free_operations };
