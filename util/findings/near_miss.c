/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A receive that waits while a message with another tag, communicator or source lies unreceived.
 * Either side may be the wrong one. The likelier is the one whose envelope is out of the ordinary.
 */

#include <stdlib.h>

#include "util/findings/causes.h"

#define WAITS_TRIED 16
#define UNHEARD_OF UINT32_MAX

/* Who has sent or received with one envelope, as far as the histories tell. */
struct use {
	bool has_arrived;
	int ranks[3];
	size_t rank_count;
};

struct near_miss {
	size_t node;
	const struct transfer *receive;
	const struct shortfall *shortfall;
	const struct stray *stray;
	/* How far each is from what the job uses; 0 if it is in use. */
	uint64_t awaited_oddness;
	uint64_t sent_oddness;
	int merit;
};

static uint64_t key_of(const struct mpi_envelope *mpi, uint64_t tag)
{
	return mpi->known ? (uint64_t)mpi->communicator << 32 | (uint32_t)mpi->tag : tag;
}

static void add_use(struct graph *graph, const struct posting *posting, int rank)
{
	struct use *use =
		map_intern(&graph->tag_uses, key_of(&posting->mpi, posting->tag), sizeof(*use));

	use->has_arrived |= is_receive(posting->code) && posting->state == TRANSFER_DONE;
	for (size_t i = 0; i < use->rank_count; i++)
		if (use->ranks[i] == rank)
			return;
	if (use->rank_count < ARRAY_SIZE(use->ranks))
		use->ranks[use->rank_count++] = rank;
}

static void gather_uses(struct graph *graph)
{
	for (size_t node = 0; node < graph->job->process_count; node++) {
		const struct backlog *backlog = backlog_at(graph, node);

		for (size_t i = 0; i < backlog->history_count; i++)
			if (fiscope_op_traits(backlog->history[i].code) & FISCOPE_TAGGED &&
			    !backlog->history[i].mpi.internal)
				add_use(graph, &backlog->history[i], rank_at(graph, node));
	}
}

static bool is_in_use(struct graph *graph, const struct near_miss *miss, uint64_t key)
{
	const struct use *use;

	if (!graph->tag_uses.table)
		gather_uses(graph);
	use = map_get(&graph->tag_uses, key);
	for (size_t i = 0; use && i < use->rank_count; i++)
		if (use->has_arrived || (use->ranks[i] != rank_at(graph, miss->node) &&
					 use->ranks[i] != miss->stray->from))
			return true;
	return false;
}

/* Tags that count up are new each time, but lie close to those before. */
static uint64_t oddness_of(struct graph *graph, const struct near_miss *miss, uint64_t key)
{
	const struct backlog *backlog = backlog_at(graph, miss->node);
	uint64_t least = UNHEARD_OF;

	if (is_in_use(graph, miss, key))
		return 0;
	for (size_t i = 0; i < backlog->history_count; i++) {
		const struct posting *posting = &backlog->history[i];
		uint64_t other = key_of(&posting->mpi, posting->tag);

		if (posting->state == TRANSFER_DONE && !posting->mpi.internal && other != key)
			least = min_u64(least, elapsed(other, key) + elapsed(key, other));
	}
	return least;
}

static bool has_other_source(const struct near_miss *miss)
{
	return miss->receive->peer.rank != NO_RANK && miss->receive->peer.rank != miss->stray->from;
}

static bool has_other_communicator(const struct near_miss *miss)
{
	return miss->receive->mpi.known &&
	       miss->receive->mpi.communicator != miss->stray->mpi.communicator;
}

static bool has_other_tag(const struct near_miss *miss)
{
	const struct transfer *receive = miss->receive;

	if (receive->mpi.known)
		return !receive->mpi.any_tag && receive->mpi.tag != miss->stray->mpi.tag;
	return (receive->tag ^ miss->stray->tag) & ~receive->ignore;
}

static bool sender_is_odd(const struct near_miss *miss)
{
	return miss->sent_oddness > 2 * miss->awaited_oddness;
}

static bool is_odd(const struct near_miss *miss)
{
	return sender_is_odd(miss) || miss->awaited_oddness > 2 * miss->sent_oddness;
}

/* A rank that gathers in order waits beside the others' messages, and has made no mistake. */
static bool is_only_message(const struct graph *graph, const struct near_miss *miss)
{
	const struct backlog *backlog = backlog_at(graph, miss->node);
	size_t count, messages = 0;
	const struct shortfall *all =
		shortfalls_of(graph->job->balance, rank_at(graph, miss->node), &count);

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < all[i].stray_count; j++)
			messages += !all[i].strays[j].mpi.internal;
	for (size_t i = 0; i < backlog->history_count; i++)
		messages += is_receive(backlog->history[i].code) &&
			    backlog->history[i].state == TRANSFER_DONE &&
			    backlog->history[i].peer == miss->receive->peer.rank &&
			    backlog->history[i].tag == miss->receive->tag;
	return messages == 1;
}

/* Leaves the merit at 0 if the two are no near miss. */
static void weigh(struct graph *graph, struct near_miss *miss)
{
	const struct transfer *receive = miss->receive;
	const struct stray *stray = miss->stray;
	int differences = has_other_tag(miss) + has_other_communicator(miss);

	if (stray->mpi.internal || stray->mpi.known != receive->mpi.known)
		return;
	if (has_other_source(miss)) {
		miss->merit =
			!differences && stray->from != NO_RANK && is_only_message(graph, miss);
		return;
	}
	if (!differences)
		return;
	miss->awaited_oddness =
		receive->mpi.any_tag ? UNHEARD_OF :
				       oddness_of(graph, miss, key_of(&receive->mpi, receive->tag));
	miss->sent_oddness = oddness_of(graph, miss, key_of(&stray->mpi, stray->tag));
	miss->merit = 4 - differences + 4 * is_odd(miss) +
		      2 * (miss->sent_oddness && miss->awaited_oddness);
}

static void find_beside(struct graph *graph, size_t node, const struct transfer *receive,
			struct near_miss *best)
{
	size_t count;
	const struct shortfall *all =
		shortfalls_of(graph->job->balance, rank_at(graph, node), &count);

	if (!is_receive(receive->code) || !has_tag(receive) || receive->mpi.internal ||
	    (graph->job->processes[node].mpi && !receive->mpi.known &&
	     backlog_at(graph, node)->layout))
		return;
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < all[i].stray_count; j++) {
			struct near_miss miss = { .node = node,
						  .receive = receive,
						  .shortfall = &all[i],
						  .stray = &all[i].strays[j] };

			weigh(graph, &miss);
			/* Of one sender's messages, the oldest is the one that was due. */
			if (miss.merit > best->merit ||
			    (miss.merit && miss.merit == best->merit && best->receive == receive &&
			     best->shortfall == &all[i]))
				*best = miss;
		}
	}
}

static struct near_miss find_among(struct graph *graph, const size_t *members, size_t count)
{
	struct near_miss best = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct node *node = &graph->nodes[members[i]];

		for (size_t j = 0; j < node->wait_count && j < WAITS_TRIED; j++)
			find_beside(graph, members[i], node->waits[j], &best);
	}
	return best;
}

static struct phrase phrase_sent(const struct near_miss *miss)
{
	const struct stray *stray = miss->stray;
	struct phrase phrase = { "" };

	if (stray->from == NO_RANK)
		phrase_append(&phrase, "some rank");
	else
		phrase_append(&phrase, "rank %d", stray->from);
	phrase_append(&phrase, " %s it %s", stray->pending ? "is sending" : "sent",
		      phrase_tag(&stray->mpi, stray->tag).text);
	if (stray->count > 1)
		phrase_append(&phrase, " %s times", words_of_count(stray->count).text);
	phrase_append(&phrase, ", which it has not received");
	return phrase;
}

struct phrase phrase_near_miss(struct graph *graph, const struct edge *edge)
{
	struct near_miss miss = { 0 };
	struct phrase phrase = { "" };

	if (edge->transfer)
		find_beside(graph, edge->from, edge->transfer, &miss);
	if (miss.merit)
		phrase_append(&phrase, " Or the receive is wrong: %s.", phrase_sent(&miss).text);
	return phrase;
}

static const char *difference_of(const struct near_miss *miss)
{
	if (has_other_source(miss))
		return "The tag agrees and the source does not.";
	if (has_other_communicator(miss))
		return has_other_tag(miss) ? "Neither tag nor communicator agrees." :
					     "The tag agrees and the communicator does not.";
	return "The tags differ.";
}

static void pronounce(struct graph *graph, const struct group *group, const struct near_miss *miss)
{
	int receiver = rank_at(graph, miss->node), sender = miss->stray->from;
	bool both_are_usual =
		!miss->awaited_oddness && !miss->sent_oddness && !has_other_source(miss);
	bool sender_first = sender_is_odd(miss) || both_are_usual;
	struct verdict *verdict = verdict_add(
		graph, "unreceived-messages", "Rank %d waits%s for %s from %s; %s. %s%s", receiver,
		phrase_inside(graph, miss->node).text,
		phrase_tag(&miss->receive->mpi, miss->receive->tag).text,
		miss->receive->peer.rank == NO_RANK ? "any source" :
						      phrase_peer(&miss->receive->peer).text,
		phrase_sent(miss).text, difference_of(miss),
		phrase_held_up(graph, group, receiver, sender).text);

	verdict_add_rank(verdict, sender_first ? sender : receiver);
	verdict_add_rank(verdict, sender_first ? receiver : sender);
	if (has_other_source(miss)) {
		verdict_add_rank(verdict, miss->receive->peer.rank);
		verdict_conclude(graph, verdict, group,
				 "Either the receive names the wrong source, or rank %d has left "
				 "out a send: see which rank the message is meant to come from.",
				 miss->receive->peer.rank);
	} else if (both_are_usual) {
		verdict_conclude(
			graph, verdict, group,
			"The job uses both elsewhere, so the sender has probably left out "
			"a send and gone on. If it has not, the receive is the wrong one.");
	} else if (is_odd(miss)) {
		verdict_conclude(
			graph, verdict, group,
			"The %s is unlike the job's other messages: check that call first.",
			sender_first ? "send" : "receive");
	} else {
		verdict_conclude(graph, verdict, group, "Make the receive and the send agree.");
	}
}

bool explain_odd_envelope(struct graph *graph, const struct group *group)
{
	struct near_miss miss = find_among(graph, group->members, group->count);

	if (!miss.merit || !is_odd(&miss))
		return false;
	pronounce(graph, group, &miss);
	return true;
}

bool explain_near_miss(struct graph *graph, const struct group *group)
{
	struct near_miss miss = find_among(graph, group->members, group->core_count);

	if (miss.merit)
		pronounce(graph, group, &miss);
	return miss.merit;
}
