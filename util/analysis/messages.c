/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/messages.h"

#include <stdlib.h>

#include "util/analysis/balance.h"

/* One side's channel in one direction, or the sum of both sides'. */
struct flow {
	const struct communicator *comm;
	int from;
	int to;
	int32_t tag;
	int32_t last_tag;
	size_t process;
	uint64_t sent;
	uint64_t received;
	uint64_t tag_sum; /* sent less received */
	uint64_t last_bytes;
	const struct stack *stack;
};

/* The sends among a process's latest calls, the newest first. */
struct latest_sends {
	struct flow *list;
	size_t count;
};

static void read_latest_sends(struct job *job, const struct record_header *header, size_t process)
{
	struct latest_sends *sends =
		map_intern(&job->messages->latest_sends, process, sizeof(*sends));

	RECORD_EACH (record_mpi_thread, thread, header, BLOCK_MPI_THREAD) {
		for (uint64_t age = 1; age <= min_u64(thread->calls, MPI_LATEST_CALLS); age++) {
			const struct record_mpi_op *op =
				&thread->latest[(thread->calls - age) % MPI_LATEST_CALLS];
			const struct mpi_call_info *call = &mpi_calls[op->call];

			if (call->kind == MPI_KIND_MESSAGE &&
			    (call->traits & (CALL_SENDS | CALL_PERSISTENT)) == CALL_SENDS)
				*PUSH(sends->list, sends->count) = (struct flow){
					.comm = communicator_of(job, op->comm),
					.to = op->destination,
					.tag = op->send_tag,
					.last_bytes = op->bytes,
					.stack = site_stack_of(&job->processes[process], op->site),
				};
		}
	}
}

static uint64_t delivery_key(const struct communicator *comm, int32_t tag)
{
	return hash_u64((uintptr_t)comm) + (uint64_t)tag;
}

bool was_ever_received(const struct job *job, const struct communicator *comm, int32_t tag)
{
	return map_get(&job->messages->delivered, delivery_key(comm, tag));
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct messages *messages = job->messages;
	int rank = job->processes[process].rank;
	bool shares_a_channel = false;

	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL) {
		const struct communicator *comm = communicator_of(job, channel->comm);

		if (!comm || channel->peer < 0 || channel->tag == TAG_ONE_SIDED)
			continue;
		shares_a_channel |= channel->tag == TAG_OTHERS;
		if (channel->sent)
			*PUSH(messages->flows, messages->flow_count) =
				(struct flow){ comm,
					       rank,
					       channel->peer,
					       channel->tag,
					       channel->last_send_tag,
					       process,
					       channel->sent,
					       0,
					       channel->sent_tag_sum,
					       channel->last_send_bytes,
					       site_stack_of(&job->processes[process],
							     channel->last_send_site) };
		if (!channel->received)
			continue;
		must_put(&messages->delivered, delivery_key(comm, channel->tag), comm);
		must_put(&messages->delivered, delivery_key(comm, TAG_ANY), comm);
		*PUSH(messages->flows, messages->flow_count) =
			(struct flow){ comm,
				       channel->peer,
				       rank,
				       channel->tag,
				       0,
				       process,
				       .received = channel->received,
				       .tag_sum = -channel->received_tag_sum };
	}
	if (shares_a_channel)
		read_latest_sends(job, record->header, process);
}

static int by_pair(const struct flow *a, const struct flow *b)
{
	return a->to != b->to || a->from != b->from ?
		       compare_u64(rank_pair(a->to, a->from), rank_pair(b->to, b->from)) :
		       compare_u64(a->comm->key, b->comm->key);
}

/* TAG_OTHERS comes first. */
static int by_pair_and_tag(const void *left, const void *right)
{
	const struct flow *a = left, *b = right;

	return by_pair(a, b) ? by_pair(a, b) : (a->tag > b->tag) - (a->tag < b->tag);
}

static void fold(void *into, const void *from)
{
	struct flow *sum = into,
		    total = ((const struct flow *)from)->sent ? *(struct flow *)from : *sum;
	const struct flow *flow = from;

	total.sent = sum->sent + flow->sent;
	total.received = sum->received + flow->received;
	total.tag_sum = sum->tag_sum + flow->tag_sum;
	*sum = total;
}

/* The tag may be TAG_OTHERS. send is the latest that is known to have had it, or NULL. */
static void add_mpi_message(struct messages *messages, const struct flow *pair, int32_t tag,
			    uint64_t count, const struct flow *send)
{
	*PUSH(messages->list, messages->count) = (struct message){
		.envelope = { pair->comm, pair->from, pair->to, (uint64_t)tag,
			      tag < 0 ? UINT64_MAX : 0, true },
		.count = count,
		.bytes = send ? send->last_bytes : SIZE_UNKNOWN,
		.stack = send ? send->stack : NULL,
	};
}

/* A guess at the tags stands only if they have the sum by which the two sides differ. */
static void name_the_rest(struct messages *messages, const struct flow *rest)
{
	const struct latest_sends *sends = map_get(&messages->latest_sends, rest->process);
	uint64_t count = rest->sent - rest->received, sum = 0;
	size_t first = messages->count;

	if (rest->tag_sum == count * (uint64_t)rest->last_tag) {
		add_mpi_message(messages, rest, rest->last_tag, count, rest);
		return;
	}
	for (size_t i = 0; sends && i < sends->count && messages->count - first < count; i++) {
		const struct flow *send = &sends->list[i];

		if (send->comm == rest->comm && send->to == rest->to &&
		    (count > 1 || (uint64_t)send->tag == rest->tag_sum)) {
			add_mpi_message(messages, rest, send->tag, 1, send);
			sum += (uint64_t)send->tag;
		}
	}
	if (messages->count - first == count && sum == rest->tag_sum)
		return;
	messages->count = first;
	add_mpi_message(messages, rest, count == 1 ? (int32_t)rest->tag_sum : TAG_OTHERS, count,
			NULL);
}

/* A tag's balance is exact unless one of the sides may have counted it under TAG_OTHERS. */
static void balance_pair(struct messages *messages, const struct flow *flows, size_t count)
{
	struct flow others = flows->tag == TAG_OTHERS ? *flows : (struct flow){ 0 }, rest = *flows;

	rest.sent = rest.received = rest.tag_sum = 0;
	for (const struct flow *flow = flows; flow < flows + count; flow++) {
		if (flow->tag == TAG_OTHERS || (!flow->sent && others.sent) ||
		    (!flow->received && others.received))
			fold(&rest, flow);
		else if (flow->sent > flow->received)
			add_mpi_message(messages, flow, flow->tag, flow->sent - flow->received,
					flow);
	}
	if (rest.sent > rest.received)
		name_the_rest(messages, &rest);
}

static void balance_mpi(struct job *job)
{
	struct messages *messages = job->messages;
	struct flow *flows = messages->flows;
	size_t count = 0;

	for (size_t i = 0; i < messages->flow_count; i++)
		if (is_in_mpi_run(job, flows[i].process) && !flows[i].comm->is_unbalanced)
			flows[count++] = flows[i];
	count = coalesce(flows, count, sizeof(*flows), by_pair_and_tag, fold);
	for (size_t first = 0, end = 0; first < count; first = end) {
		const struct process *receiver = job_latest_process_of(job, flows[first].to);

		while (end < count && !by_pair(&flows[first], &flows[end]))
			end++;
		if (receiver && is_in_mpi_run(job, index_of(job, receiver)))
			balance_pair(messages, &flows[first], end - first);
	}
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

static void add_fabric_message(struct messages *messages, struct envelope envelope, uint64_t count,
			       bool is_pending)
{
	*PUSH(messages->list, messages->count) =
		(struct message){ envelope, count, 0, SIZE_UNKNOWN, NULL, is_pending };
}

static void add_fabric_messages(struct job *job)
{
	for (size_t i = 0; i < job->balance->shortfall_count; i++) {
		const struct shortfall *shortfall = &job->balance->shortfalls[i];

		if (shortfall->kind == MESSAGE_UNTAGGED)
			add_fabric_message(
				job->messages,
				(struct envelope){ .from = shortfall->from, .to = shortfall->to },
				shortfall->count, false);
		for (size_t j = 0; j < shortfall->tag_count; j++) {
			const struct unreceived_tag *found = &shortfall->tags[j];

			if (!found->pending)
				add_fabric_message(job->messages,
						   (struct envelope){ NULL, found->from,
								      shortfall->to, found->tag, 0,
								      true, found->mpi },
						   found->count, false);
		}
	}
	for (size_t i = 0; i < job->process_count; i++) {
		const struct backlog *backlog = &job->processes[i].backlog;

		for (size_t j = 0; j < backlog->outstanding_count; j++) {
			const struct transfer *send = &backlog->outstanding[j];

			if (is_send(send->code) && !send->refused && send->peer.rank != NO_RANK)
				add_fabric_message(
					job->messages,
					envelope_of_transfer(send, job->processes[i].rank),
					send->count, true);
		}
	}
}

static uint64_t pair_of(const struct message *message)
{
	return rank_pair(message->envelope.to, message->envelope.from);
}

static int by_receiver(const void *left, const void *right)
{
	const struct message *a = left, *b = right;

	return pair_of(a) != pair_of(b) ? compare_u64(pair_of(a), pair_of(b)) :
					  compare_u64(a->envelope.tag, b->envelope.tag);
}

static void finish(struct job *job)
{
	struct messages *messages = job->messages;
	struct latest_sends *sends;

	balance_mpi(job);
	add_fabric_messages(job);
	for (size_t i = 0; i < messages->count; i++)
		messages->list[i].unmatched = messages->list[i].count;
	if (messages->count)
		qsort(messages->list, messages->count, sizeof(*messages->list), by_receiver);
	for (size_t at = 0; (sends = map_next(&messages->latest_sends, &at));)
		free(sends->list);
	map_free_values(&messages->latest_sends);
	free(messages->flows);
}

static struct message *first_not_below(const struct messages *messages, uint64_t pair)
{
	size_t low = 0, high = messages->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (pair_of(&messages->list[middle]) < pair)
			low = middle + 1;
		else
			high = middle;
	}
	return messages->count ? &messages->list[low] : NULL;
}

struct message *messages_between(const struct job *job, int from, int to, struct message **end)
{
	*end = first_not_below(job->messages, rank_pair(to, from) + 1);
	return to == NO_RANK ?
		       *end :
		       first_not_below(job->messages, rank_pair(to, from == NO_RANK ? 0 : from));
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
		differences |= OTHER_COMMUNICATOR;
	if (!((receive->tag ^ message->tag) & ~(receive->ignore | message->ignore)))
		return differences;
	if (a->known != b->known || a->internal || b->internal)
		return OTHER_KIND;
	if (a->communicator != b->communicator)
		differences |= OTHER_COMMUNICATOR;
	if (!a->known || (!a->any_tag && a->tag != b->tag))
		differences |= OTHER_TAG;
	/* What is left of an MPI's tag is the source. */
	return differences ? differences : OTHER_SOURCE;
}

static void free_messages(struct job *job)
{
	map_free(&job->messages->delivered);
	free(job->messages->list);
}

const struct part messages_part = {
	.size = sizeof(struct messages),
	.merge = merge,
	.finish = finish,
	.free = free_messages,
};
