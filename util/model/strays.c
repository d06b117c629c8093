/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which messages are the unreceived ones. Each side adds up the tags that it sends or receives, so
 * the difference is the sum of theirs. A guess from the recent history stands if it has that sum,
 * and the sum gives the tag of one message that the history no longer holds.
 */

#include "util/model/strays.h"

#include <stdlib.h>

#define SENDERS_SEARCHED 64

struct search {
	const struct backlog *receiver;
	struct stray *sends; /* one for each, the likeliest first */
	size_t count;
	size_t unseen; /* the first so many have a tag that no recent receive got */
};

static const struct backlog *backlog_of(const struct job *job, int rank)
{
	const struct process *process = job_process_of(job, rank);

	return process ? &job->pending->backlogs[process - job->processes] : NULL;
}

static bool is_tagged(const struct posting *posting)
{
	return fiscope_op_traits(posting->code) & FISCOPE_TAGGED;
}

static bool was_received(const struct backlog *receiver, const struct stray *send)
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

/* Once a send is known to have arrived, older ones may be missing from the receiver's history. */
static void add_sends(struct search *search, const struct backlog *sender, int from, int to,
		      bool unseen)
{
	bool is_complete = search->receiver->history_count < HISTORY_KEPT, overlaps = true;

	for (size_t i = sender->history_count; i--;) {
		const struct posting *send = &sender->history[i];
		struct stray stray = { from, send->tag, 1, send->state == TRANSFER_PENDING,
				       send->mpi };
		bool seen;

		if (send->peer != to || !is_send(send->code) || !is_tagged(send))
			continue;
		seen = !stray.pending && was_received(search->receiver, &stray);
		if ((!seen && overlaps) == unseen)
			*PUSH(search->sends, search->count) = stray;
		overlaps &= !seen || is_complete;
	}
}

static void name(struct shortfall *shortfall, struct stray stray)
{
	for (size_t i = 0; i < shortfall->stray_count; i++) {
		if (shortfall->strays[i].tag == stray.tag &&
		    shortfall->strays[i].from == stray.from) {
			shortfall->strays[i].count += stray.count;
			return;
		}
	}
	if (shortfall->stray_count < STRAYS_NAMED)
		*PUSH(shortfall->strays, shortfall->stray_count) = stray;
}

static void name_first(struct shortfall *shortfall, const struct search *search, size_t count)
{
	for (size_t i = 0; i < count; i++)
		name(shortfall, search->sends[i]);
}

/* Tries the first few sends, and for the rest copies of one other. */
static bool match_sum(struct shortfall *shortfall, const struct search *search, uint64_t sum)
{
	size_t taken = min_u64(search->count, shortfall->count);

	for (size_t i = 0; i < taken; i++)
		sum -= search->sends[i].tag;
	if (taken == shortfall->count && !sum) {
		name_first(shortfall, search, taken);
		return true;
	}
	for (;; sum += search->sends[--taken].tag) {
		uint64_t rest = shortfall->count - taken;

		for (size_t i = 0; rest && i < min_u64(search->count, HISTORY_KEPT); i++) {
			struct stray stray = search->sends[i];

			if (stray.tag * rest != sum)
				continue;
			stray.count = rest;
			name_first(shortfall, search, taken);
			name(shortfall, stray);
			return true;
		}
		if (!taken)
			return false;
	}
}

/* Nothing checks this guess, so all but the one must be of a collective that came after it. */
static bool deduce_one(struct shortfall *shortfall, const struct search *search, uint64_t sum)
{
	struct table_entry entry = { .code = FISCOPE_OP_TSEND, .tag = sum };
	size_t others = shortfall->count - 1;
	struct mpi_envelope mpi;

	for (size_t i = 0; i < others; i++) {
		if (i >= search->count || !search->sends[i].mpi.internal)
			return false;
		entry.tag -= search->sends[i].tag;
	}
	mpi = tag_decode(search->receiver->layout, &entry);
	if (others && (!mpi.known || mpi.internal))
		return false;
	name_first(shortfall, search, others);
	name(shortfall, (struct stray){ shortfall->from, entry.tag, 1, false, mpi });
	return true;
}

/* The sum tells tags and not senders, so a tag that several have sent before may be any one's. */
static void doubt_sender(const struct search *search, struct stray *stray)
{
	bool has_rival = false;

	for (size_t i = 0; i < search->count; i++) {
		if (search->sends[i].tag != stray->tag)
			continue;
		if (search->sends[i].from == stray->from && i < search->unseen)
			return;
		has_rival |= search->sends[i].from != stray->from;
	}
	if (has_rival)
		stray->from = NO_RANK;
}

void strays_identify(const struct job *job, struct shortfall *shortfall,
		     const struct account *total, const struct account *senders,
		     size_t sender_count)
{
	struct search search = { .receiver = backlog_of(job, shortfall->to) };
	bool has_sum = !total->sums_are_void && !job->balance->lacks_tag_sums;

	if (!search.receiver)
		return;
	for (int unseen = 1; unseen >= 0; unseen--) {
		search.unseen = search.count;
		for (size_t i = 0; i < sender_count && i < SENDERS_SEARCHED; i++) {
			const struct backlog *sender = backlog_of(job, senders[i].from);

			if (sender && senders[i].sent > senders[i].received)
				add_sends(&search, sender, senders[i].from, shortfall->to, unseen);
		}
	}
	if (!has_sum || !(match_sum(shortfall, &search, total->tag_sum) ||
			  deduce_one(shortfall, &search, total->tag_sum)))
		name_first(shortfall, &search, min_u64(search.unseen, shortfall->count));
	for (size_t i = 0; i < shortfall->stray_count; i++)
		doubt_sender(&search, &shortfall->strays[i]);
	free(search.sends);
}
