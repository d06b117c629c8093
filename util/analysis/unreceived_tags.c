/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which of libfabric's messages are the unreceived ones: the latest sends whose tags are not among
 * the receiver's latest. Each side also adds up its tags, so the sums give that of one older message.
 */

#include "util/analysis/unreceived_tags.h"

#include <stdlib.h>

#define SENDERS_SEARCHED 64

static const struct backlog *backlog_of(const struct job *job, int rank)
{
	const struct process *process = job_process_of(job, rank);

	return process ? &job->processes[process - job->processes].backlog : NULL;
}

static bool is_tagged(const struct posting *posting)
{
	return fiscope_op_traits(posting->code) & FISCOPE_TAGGED;
}

static bool was_received(const struct backlog *receiver, const struct unreceived_tag *send)
{
	for (size_t i = receiver->history_count; i--;) {
		const struct posting *receive = &receiver->history[i];

		if (receive->tag == send->tag && is_receive(receive->code) &&
		    receive->state == TRANSFER_DONE &&
		    (receive->peer == send->from || receive->peer == NO_RANK))
			return true;
	}
	return false;
}

static void name(struct shortfall *shortfall, struct unreceived_tag found)
{
	for (size_t i = 0; i < shortfall->tag_count; i++) {
		if (shortfall->tags[i].tag == found.tag && shortfall->tags[i].from == found.from) {
			shortfall->tags[i].count += found.count;
			return;
		}
	}
	if (shortfall->tag_count < TAGS_NAMED)
		*PUSH(shortfall->tags, shortfall->tag_count) = found;
}

/* What has yet to be named. */
struct remainder {
	uint64_t count;
	uint64_t tag_sum;
};

/* Once a send is known to have arrived, older ones may be missing from the receiver's history. */
static void name_unseen(struct shortfall *shortfall, const struct backlog *sender,
			const struct backlog *receiver, int from, struct remainder *rest)
{
	for (size_t i = sender->history_count; i-- && rest->count;) {
		const struct posting *send = &sender->history[i];
		struct unreceived_tag found = { from, send->tag, 1, send->state == TRANSFER_PENDING,
						send->mpi };

		if (send->peer != shortfall->to || !is_send(send->code) || !is_tagged(send))
			continue;
		/* Behind a flood, a tag that the receiver has had is that of an earlier message. */
		if (found.pending || shortfall->count > HISTORY_KEPT ||
		    !was_received(receiver, &found)) {
			name(shortfall, found);
			rest->count--;
			rest->tag_sum -= found.tag;
		} else if (receiver->history_count == HISTORY_KEPT) {
			return;
		}
	}
}

void unreceived_tags_find(const struct job *job, struct shortfall *shortfall,
			  const struct account *total, const struct account *senders,
			  size_t sender_count)
{
	const struct backlog *receiver = backlog_of(job, shortfall->to);
	struct remainder rest = { shortfall->count, total->tag_sum };
	struct table_entry entry = { .code = FISCOPE_OP_TSEND };

	for (size_t i = 0; receiver && i < sender_count && i < SENDERS_SEARCHED; i++) {
		const struct backlog *sender = backlog_of(job, senders[i].from);

		if (sender && senders[i].sent > senders[i].received)
			name_unseen(shortfall, sender, receiver, senders[i].from, &rest);
	}
	if (!receiver || total->sums_are_void || job->balance->lacks_tag_sums)
		return;
	if (!rest.count && rest.tag_sum)
		shortfall->tag_count = 0;
	if (shortfall->count == 1 && !shortfall->tag_count)
		rest = (struct remainder){ 1, total->tag_sum };
	entry.tag = rest.tag_sum;
	if (rest.count == 1)
		name(shortfall, (struct unreceived_tag){ shortfall->from, entry.tag, 1, false,
							 tag_decode(receiver->layout, &entry) });
}
