/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each side adds up the tags that it sends or receives, so the sums differ by the tags of the
 * unreceived messages. That gives the tag of a single one, and confirms a guess that they are the
 * sender's latest.
 */

#include "util/analysis/messages.h"

#include <stdlib.h>

#define MAX_SENDERS_SEARCHED 64

struct envelope mpi_envelope_of(const struct communicator *comm, int from, int to, int32_t tag)
{
	return (struct envelope){ .comm = comm,
				  .from = from < 0 ? NO_RANK : from,
				  .to = to < 0 ? NO_RANK : to,
				  .tag = (uint64_t)tag,
				  .ignore = tag == TAG_ANY ? UINT64_MAX : 0,
				  .is_tagged = true };
}

/* The latest sends are needed only if some tags were counted together, as TAG_OTHERS. */
static void merge(struct job *job, const struct record *record, size_t index)
{
	const struct process *process = &job->processes[index];
	struct messages *messages = job->messages;
	bool is_needed = false;

	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL)
		is_needed |= channel->tag == TAG_OTHERS;
	RECORD_EACH (record_mpi_thread, thread, record->header, BLOCK_MPI_THREAD) {
		const struct record_mpi_op *op;

		for (uint64_t age = 0; is_needed && (op = mpi_earlier_call(thread, age)); age++) {
			const struct mpi_call_info *call = &mpi_calls[op->call];
			struct message *send;

			if (call->kind != MPI_KIND_MESSAGE ||
			    (call->traits & (CALL_SENDS | CALL_PERSISTENT)) != CALL_SENDS)
				continue;
			send = PUSH(messages->latest_sends, messages->latest_send_count);
			send->envelope =
				mpi_envelope_of(communicator_of(process, op->comm), process->rank,
						op->destination, op->send_tag);
			send->bytes = op->bytes;
			send->stack = site_stack_of(process, op->site);
		}
	}
}

static struct message *add_message(struct messages *messages, struct envelope envelope,
				   uint64_t count)
{
	struct message *message = PUSH(messages->list, messages->count);

	*message = (struct message){ envelope, count, count, .bytes = SIZE_UNKNOWN };
	return message;
}

static void set_send(struct message *message, uint64_t bytes, const struct stack *stack)
{
	message->bytes = bytes;
	message->stack = stack;
}

static uint64_t sender_of(const void *message)
{
	return (uint64_t)((const struct message *)message)->envelope.from;
}

static void add_mpi_messages(struct messages *messages, const struct account *total, uint64_t count)
{
	const struct message *sends = messages->latest_sends;
	size_t first = messages->count, end = messages->latest_send_count;
	struct envelope envelope =
		mpi_envelope_of(total->comm, total->from, total->to, total->last_tag);
	uint64_t left = count, tag_sum = total->tag_sum;

	if (tag_sum == count * (uint64_t)total->last_tag) {
		set_send(add_message(messages, envelope, count), total->last_bytes,
			 total->last_stack);
		return;
	}
	for (size_t i = LOWER_BOUND(sends, end, sender_of, (uint64_t)total->from);
	     left && i < end && sends[i].envelope.from == total->from; i++) {
		const struct envelope *sent = &sends[i].envelope;

		if (sent->comm != total->comm || sent->to != total->to ||
		    (count == 1 && sent->tag != tag_sum))
			continue;
		set_send(add_message(messages, *sent, 1), sends[i].bytes, sends[i].stack);
		tag_sum -= sent->tag;
		left--;
	}
	if (!left && !tag_sum)
		return;
	messages->count = first;
	envelope.tag = count == 1 ? total->tag_sum : (uint64_t)TAG_OTHERS;
	envelope.ignore = count == 1 ? 0 : UINT64_MAX;
	add_message(messages, envelope, count);
}

/* either is the sender's or the receiver's backlog, and gives the layout of MPI's tags. */
static void add_tagged(struct messages *messages, int from, int to, uint64_t tag,
		       const struct backlog *either)
{
	struct envelope envelope = { .from = from, .to = to, .tag = tag, .is_tagged = true };

	envelope.decoded = tag_envelope(either->layout, FISCOPE_OP_TSEND, tag, 0);
	add_message(messages, envelope, 1);
}

static bool was_received(const struct backlog *receiver, int from, uint64_t tag)
{
	for (size_t i = receiver->history_count; i--;) {
		const struct history_entry *receive = &receiver->history[i];

		if (receive->tag == tag && is_receive(receive->code) &&
		    receive->state == TRANSFER_DONE &&
		    (receive->peer == from || receive->peer == NO_RANK))
			return true;
	}
	return false;
}

/*
 * Adds the sender's recent sends that are not among the receiver's recent receives, and subtracts
 * them from rest.
 */
static void add_latest_sends(struct job *job, const struct process *sender,
			     const struct backlog *receiver, struct shortfall *rest)
{
	/*
	 * If more messages are unreceived than a history holds, a received tag that matches is that
	 * of an earlier message.
	 */
	bool is_flood = rest->total.sent - rest->total.received > HISTORY_KEPT;
	const struct backlog *backlog = backlog_with_history(job, sender);

	for (size_t i = backlog->history_count; i-- && rest->count;) {
		const struct history_entry *send = &backlog->history[i];
		bool is_pending = send->state == TRANSFER_PENDING;

		if (send->peer != rest->total.to || !is_send(send->code) ||
		    !(fiscope_op_traits(send->code) & FISCOPE_TAGGED))
			continue;
		if (is_pending || is_flood || !was_received(receiver, sender->rank, send->tag)) {
			/* finish() adds the pending sends, from backlog.outstanding. */
			if (!is_pending)
				add_tagged(job->messages, sender->rank, rest->total.to, send->tag,
					   backlog);
			rest->count--;
			rest->total.tag_sum -= send->tag;
		} else if (receiver->history_count == HISTORY_KEPT) {
			/* The receives of older sends may have left the receiver's history. */
			return;
		}
	}
}

static void add_tagged_messages(struct job *job, const struct shortfall *shortfall)
{
	const struct account *total = &shortfall->total, *parts = shortfall->parts;
	const struct backlog *receiver = backlog_with_history(job, job_process_of(job, total->to));
	size_t first = job->messages->count;
	struct shortfall rest = *shortfall;

	for (size_t i = 0; i < min_u64(shortfall->part_count, MAX_SENDERS_SEARCHED); i++)
		if (parts[i].sent > parts[i].received)
			add_latest_sends(job, parts[i].process, receiver, &rest);
	if (total->sums_are_void || job->balance->lacks_tag_sums)
		return;
	if (!rest.count && rest.total.tag_sum) {
		job->messages->count = first;
		rest = *shortfall;
	}
	if (rest.count == 1)
		add_tagged(job->messages, total->from, total->to, rest.total.tag_sum, receiver);
}

struct envelope envelope_of_transfer(const struct transfer *transfer, int rank)
{
	bool receives = is_receive(transfer->code);

	return (struct envelope){ .from = receives ? transfer->peer.rank : rank,
				  .to = receives ? rank : transfer->peer.rank,
				  .tag = has_tag(transfer) ? transfer->tag : 0,
				  .ignore = receives && has_tag(transfer) ? transfer->ignore : 0,
				  .is_tagged = has_tag(transfer),
				  .decoded = transfer->mpi };
}

static uint64_t pair_of(const void *message)
{
	const struct envelope *envelope = &((const struct message *)message)->envelope;

	return rank_pair(envelope->to, envelope->from);
}

static int by_envelope(const void *left, const void *right)
{
	const struct message *a = left, *b = right;

	if (pair_of(a) != pair_of(b))
		return compare_u64(pair_of(a), pair_of(b));
	if (a->envelope.tag != b->envelope.tag)
		return compare_u64(a->envelope.tag, b->envelope.tag);
	if (a->envelope.comm != b->envelope.comm)
		return compare_communicators(a->envelope.comm, b->envelope.comm);
	return 2 * (a->envelope.is_tagged - b->envelope.is_tagged) + a->is_pending - b->is_pending;
}

static void add_up(void *into, const void *from)
{
	struct message *sum = into;

	sum->unmatched = sum->count += ((const struct message *)from)->count;
}

static void finish(struct job *job)
{
	struct messages *all = job->messages;

	for (size_t i = 0; i < job->balance->shortfall_count; i++) {
		const struct shortfall *shortfall = &job->balance->shortfalls[i];
		struct envelope untagged = { .from = shortfall->total.from,
					     .to = shortfall->total.to };

		if (shortfall->total.comm)
			add_mpi_messages(all, &shortfall->total, shortfall->count);
		else if (shortfall->total.kind == MESSAGE_TAGGED)
			add_tagged_messages(job, shortfall);
		else if (shortfall->total.kind == MESSAGE_UNTAGGED)
			add_message(all, untagged, shortfall->count);
	}
	EACH_PROCESS (process, job) {
		for (size_t i = 0; i < process->backlog.outstanding_count; i++) {
			const struct transfer *send = &process->backlog.outstanding[i];

			if (is_send(send->code) && !send->refused && send->peer.rank != NO_RANK)
				add_message(all, envelope_of_transfer(send, process->rank),
					    send->count)
					->is_pending = true;
		}
	}
	all->count = coalesce(all->list, all->count, sizeof(*all->list), by_envelope, add_up);
}

struct message *messages_between(const struct job *job, int from, int to, struct message **end)
{
	struct messages *all = job->messages;
	uint64_t first = rank_pair(to, from == NO_RANK ? 0 : from);

	if (!all->count || to == NO_RANK)
		return *end = NULL;
	*end = all->list + LOWER_BOUND(all->list, all->count, pair_of, rank_pair(to, from) + 1);
	return all->list + LOWER_BOUND(all->list, all->count, pair_of, first);
}

unsigned int envelope_differences(const struct envelope *receive, const struct envelope *message)
{
	const struct mpi_envelope *a = &receive->decoded, *b = &message->decoded;
	unsigned int differences = 0;

	if (!receive->comm != !message->comm || receive->is_tagged != message->is_tagged)
		return OTHER_KIND;
	if (receive->from != message->from && receive->from != NO_RANK && message->from != NO_RANK)
		differences |= OTHER_SOURCE;
	if (receive->comm != message->comm)
		differences |= OTHER_COMM;
	if (!((receive->tag ^ message->tag) & ~(receive->ignore | message->ignore)))
		return differences;
	if (a->known != b->known || a->internal || b->internal)
		return OTHER_KIND;
	if (a->communicator != b->communicator)
		differences |= OTHER_COMM;
	if (!a->known || (!a->any_tag && a->tag != b->tag))
		differences |= OTHER_TAG;
	/* The remaining bits of a libfabric tag hold MPI's source. */
	return differences ? differences : OTHER_SOURCE;
}

static void free_messages(struct job *job)
{
	free(job->messages->latest_sends);
	free(job->messages->list);
}

const struct part messages_part = {
	.size = sizeof(struct messages),
	.merge = merge,
	.finish = finish,
	.free = free_messages,
};
