/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A rank that left out a send or a collective. The ranks then wait for each other, and the waits
 * alone do not say who is wrong: that takes what each did before, or what the others do.
 */

#include "util/findings/causes.h"

/* The most transfers that one collective is taken to post. */
#define LONGEST_OMISSION 48

/* Transfers that earlier rounds had at a place where the latest has none. */
struct omission {
	const struct posting *first;
	size_t count;
};

/* Tags tell a round's transfers apart, unless they change from round to round. */
static bool is_same(const struct posting *a, const struct posting *b, bool by_tag)
{
	return is_send(a->code) == is_send(b->code) && a->peer == b->peer &&
	       a->mpi.internal == b->mpi.internal && a->mpi.communicator == b->mpi.communicator &&
	       (!(by_tag || a->mpi.internal) || a->tag == b->tag);
}

/* The latest place before this one with the same transfer, if the same always came next. */
static const struct posting *find_precedent(const struct posting *history, size_t place,
					    bool by_tag)
{
	const struct posting *latest = NULL;
	size_t count = 0;

	for (size_t i = place; i--;) {
		if (!is_same(&history[i], &history[place], by_tag))
			continue;
		latest = latest ? latest : &history[i];
		if (!is_same(&history[i + 1], latest + 1, by_tag) ||
		    is_same(&history[i + 1], &history[place + 1], by_tag))
			return NULL;
		count++;
	}
	/* An MPI runs collectives of its own as it starts, which are no round of the program's. */
	return count >= (by_tag && latest && !latest[1].mpi.internal ? 1U : 2U) ? latest : NULL;
}

/* Only one send, or a run of one collective's transfers, counts as left out. */
static struct omission omission_at(const struct posting *history, size_t place, bool by_tag)
{
	const struct posting *precedent = find_precedent(history, place, by_tag), *first;

	if (!precedent)
		return (struct omission){ 0 };
	first = precedent + 1;
	for (size_t count = 1; count <= LONGEST_OMISSION && first + count <= history + place;
	     count++) {
		const struct posting *last = first + count - 1;

		if (first->mpi.internal ? !last->mpi.internal : count > 1 || !is_send(first->code))
			break;
		if (is_same(first + count, &history[place + 1], by_tag))
			return (struct omission){ first, count };
	}
	return (struct omission){ 0 };
}

static struct omission find_omission(const struct backlog *backlog)
{
	struct omission omission = { 0 };

	for (int by_tag = 1; by_tag >= 0; by_tag--)
		for (size_t next = backlog->history_count; !omission.count && next-- > 1;)
			omission = omission_at(backlog->history, next - 1, by_tag);
	return omission;
}

/* A program may well vary its routine. It matters only if another rank still waits for that. */
static const struct edge *find_victim(const struct graph *graph, size_t node,
				      const struct omission *omission)
{
	for (const struct edge *edge = graph->nodes[node].inward; edge; edge = edge->next_inward) {
		const struct transfer *wait = edge->transfer;

		if (wait && is_receive(wait->code) &&
		    wait->mpi.internal == omission->first->mpi.internal &&
		    (wait->mpi.internal ? wait->mpi.tag == omission->first->mpi.tag :
					  rank_at(graph, edge->from) == omission->first->peer))
			return edge;
	}
	return NULL;
}

static void pronounce_omission(struct graph *graph, const struct group *group,
			       const struct omission *omission, const struct edge *victim)
{
	int rank = rank_at(graph, victim->to), other = rank_at(graph, victim->from);
	bool is_collective = omission->first->mpi.internal;
	struct phrase what = { "" };
	struct verdict *verdict;

	if (is_collective)
		what = phrase_envelope(&omission->first->mpi);
	else
		phrase_append(&what, "a send to rank %d", other);
	verdict =
		verdict_add(graph, is_collective ? "collective-mismatch" : "wait-cycle",
			    "Rank %d has left out %s, which it had in every round before, and now "
			    "waits%s; %s.%s",
			    rank, what.text, phrase_inside(graph, victim->to).text,
			    phrase_wait(graph, victim->from, victim->transfer).text,
			    phrase_held_up(graph, group, rank, other).text);
	verdict_add_rank(verdict, rank);
	if (!is_collective)
		verdict_add_rank(verdict, other);
	verdict_conclude(graph, verdict, group,
			 "Look for a branch that rank %d takes and the others do not.", rank);
}

/* A rank that has skipped a collective is not where the others are. */
static bool has_company(const struct graph *graph, const struct group *group, size_t node)
{
	const struct transfer *own = collective_wait(&graph->nodes[node]);

	for (size_t i = 0; own && i < group->count; i++) {
		const struct transfer *other = collective_wait(&graph->nodes[group->members[i]]);

		if (other && other != own && other->mpi.tag == own->mpi.tag &&
		    other->mpi.communicator == own->mpi.communicator)
			return true;
	}
	return false;
}

bool explain_broken_routine(struct graph *graph, const struct group *group)
{
	const struct edge *victim = NULL;
	struct omission found = { 0 };

	for (size_t i = 0; i < group->core_count; i++) {
		struct omission omission = find_omission(backlog_at(graph, group->members[i]));
		const struct edge *edge =
			omission.count ? find_victim(graph, group->members[i], &omission) : NULL;

		if (edge && omission.first->mpi.internal &&
		    has_company(graph, group, group->members[i]))
			continue;
		if (edge && victim)
			return false;
		victim = edge ? edge : victim;
		found = edge ? omission : found;
	}
	if (victim)
		pronounce_omission(graph, group, &found, victim);
	return victim;
}

static bool has_moved_on(const struct node *node)
{
	return collective_wait(node) || node->standing.is_finalizing;
}

/* The user's receives that a rank posted since its last collective, or before the one it is in. */
static size_t receives_in_round(const struct graph *graph, size_t node, int from)
{
	const struct backlog *backlog = backlog_at(graph, node);
	const struct transfer *current = collective_wait(&graph->nodes[node]);
	size_t end = backlog->history_count, count = 0;

	while (current && end && backlog->history[end - 1].mpi.internal &&
	       backlog->history[end - 1].mpi.tag == current->mpi.tag)
		end--;
	for (; end && !backlog->history[end - 1].mpi.internal; end--)
		count += is_receive(backlog->history[end - 1].code) &&
			 (from == NO_RANK || backlog->history[end - 1].peer == from);
	return count;
}

/* It has sent for a round that the rank in the collective has not begun, or is receiving for one. */
static bool is_ahead(const struct graph *graph, const struct group *group, const struct edge *edge)
{
	size_t usual = receives_in_round(graph, edge->to, NO_RANK), count;

	for (size_t i = 0; i < group->count; i++) {
		const struct shortfall *all = shortfalls_of(
			graph->job->balance, rank_at(graph, group->members[i]), &count);

		if (!collective_wait(&graph->nodes[group->members[i]]))
			continue;
		for (size_t j = 0; j < count; j++)
			for (size_t k = 0; k < all[j].stray_count; k++)
				if (all[j].strays[k].from == rank_at(graph, edge->from) &&
				    is_users(&all[j].strays[k].mpi))
					return true;
		if (receives_in_round(graph, group->members[i], NO_RANK) != usual)
			usual = SIZE_MAX;
	}
	return receives_in_round(graph, edge->from, NO_RANK) > usual &&
	       (!usual || receives_in_round(graph, edge->from, rank_at(graph, edge->to)) > 1);
}

static const struct edge *find_left_behind(const struct graph *graph, const struct group *group)
{
	for (size_t i = 0; i < group->core_count; i++) {
		const struct node *node = &graph->nodes[group->members[i]];

		for (size_t j = 0; j < node->outward_count && !has_moved_on(node); j++)
			if (node->outward[j].transfer &&
			    is_users(&node->outward[j].transfer->mpi) &&
			    has_moved_on(&graph->nodes[node->outward[j].to]))
				return &node->outward[j];
	}
	return NULL;
}

static size_t count_moved_on(const struct graph *graph, const struct group *group)
{
	size_t count = 0;

	for (size_t i = 0; i < group->count; i++)
		count += has_moved_on(&graph->nodes[group->members[i]]);
	return count;
}

bool explain_rank_left_behind(struct graph *graph, const struct group *group)
{
	const struct edge *edge = find_left_behind(graph, group);
	const struct transfer *collective;
	struct phrase there;
	struct verdict *verdict;
	int waiter, other;
	bool skipped;

	if (!edge)
		return false;
	waiter = rank_at(graph, edge->from);
	other = rank_at(graph, edge->to);
	collective = collective_wait(&graph->nodes[edge->to]);
	skipped = collective && count_moved_on(graph, group) == group->count - 1 &&
		  is_ahead(graph, group, edge);
	there = phrase_inside(graph, edge->to);
	if (!*there.text)
		phrase_append(&there, " in %s",
			      collective ? phrase_envelope(&collective->mpi).text : "MPI_Finalize");
	verdict = verdict_add(graph,
			      skipped	 ? "collective-mismatch" :
			      collective ? "wait-cycle" :
					   "waited-on",
			      "Rank %d is%s, but %s.%s", other, there.text,
			      phrase_wait(graph, edge->from, edge->transfer).text,
			      phrase_held_up(graph, group, waiter, other).text);
	verdict_add_rank(verdict, skipped ? waiter : other);
	verdict_add_rank(verdict, skipped ? other : waiter);
	if (skipped)
		verdict_conclude(
			graph, verdict, group,
			"Rank %d alone is not in that collective, and has begun what comes "
			"after it: look for a branch that skips it.",
			waiter);
	else
		verdict_conclude(
			graph, verdict, group,
			"Either rank %d has left out a %s, or rank %d has one %s too many%s: "
			"see which of the two calls comes first in the program.",
			other, is_send(edge->transfer->code) ? "receive" : "send", waiter,
			is_send(edge->transfer->code) ? "send" : "receive",
			collective ? " or has skipped the collective" : "");
	return true;
}

static uint64_t sent_between(const struct graph *graph, int from, int to)
{
	const struct node *sender = node_of_rank(graph, from);
	const struct backlog *backlog = backlog_at(graph, (size_t)(sender - graph->nodes));
	const struct account *account =
		account_between(graph->job->balance, from, to, MESSAGE_TAGGED);
	uint64_t sent = account ? account->sent : 0;

	for (size_t i = 0; i < backlog->history_count; i++)
		sent -= backlog->history[i].mpi.internal && backlog->history[i].peer == to &&
			is_send(backlog->history[i].code);
	return sent;
}

/* The one member whose messages to or from the hub are fewer than all the others' equal number. */
static int find_laggard(const struct graph *graph, const struct group *group, int hub, bool to_hub)
{
	uint64_t least = UINT64_MAX, most = 0;
	size_t at_least = 0, at_most = 0;
	int laggard = NO_RANK;

	for (size_t i = 0; i < group->count; i++) {
		int rank = rank_at(graph, group->members[i]);
		uint64_t sent;

		if (rank == hub)
			continue;
		sent = to_hub ? sent_between(graph, rank, hub) : sent_between(graph, hub, rank);
		at_least = sent < least ? 1 : at_least + (sent == least);
		at_most = sent > most ? 1 : at_most + (sent == most);
		laggard = sent < least ? rank : laggard;
		least = min_u64(least, sent);
		most = max_u64(most, sent);
	}
	return at_least == 1 && most == least + 1 && at_most == group->count - 2 ? laggard :
										   NO_RANK;
}

static const struct transfer *wildcard_of(const struct node *node)
{
	for (size_t i = 0; node->waits_for_anyone && i < node->wait_count; i++)
		if (node->waits[i]->peer.rank == NO_RANK && is_receive(node->waits[i]->code))
			return node->waits[i];
	return NULL;
}

bool explain_odd_worker(struct graph *graph, const struct group *group)
{
	const struct transfer *wait = NULL;
	struct verdict *verdict;
	int hub, unserved, worker;
	size_t node = 0;

	for (size_t i = 0; i < group->core_count; i++) {
		if (!wildcard_of(&graph->nodes[group->members[i]]))
			continue;
		if (wait)
			return false;
		node = group->members[i];
		wait = wildcard_of(&graph->nodes[node]);
	}
	if (!wait || group->count < 3)
		return false;
	hub = rank_at(graph, node);
	unserved = find_laggard(graph, group, hub, false);
	worker = unserved != NO_RANK ? unserved : find_laggard(graph, group, hub, true);
	if (worker == NO_RANK)
		return false;
	verdict = verdict_add(graph, "all-waiting",
			      "All ranks wait and none sends: %s. Rank %d has %s one message fewer "
			      "than each of the others%s.",
			      phrase_wait(graph, node, wait).text, worker,
			      unserved != NO_RANK ? "been sent" : "sent it",
			      unserved != NO_RANK ? " by that rank" : "");
	verdict_add_rank(verdict, unserved != NO_RANK ? hub : worker);
	verdict_add_rank(verdict, unserved != NO_RANK ? worker : hub);
	verdict_conclude(graph, verdict, group,
			 "Unless their shares are meant to differ, rank %d has left out a send.",
			 verdict->ranks[0]);
	return true;
}

/* The edge by which a rank waits for a message of the program's, if it waits for nothing else. */
static const struct edge *only_receive(const struct graph *graph, size_t index)
{
	const struct node *node = &graph->nodes[index];
	const struct transfer *wait = node->outward_count == 1 ? node->outward->transfer : NULL;

	return wait && is_receive(wait->code) && is_users(&wait->mpi) &&
			       backlog_at(graph, index)->history_count < HISTORY_KEPT ?
		       node->outward :
		       NULL;
}

/* In a ring, one rank has sent one message more than it got, and one has passed on one fewer. */
bool explain_broken_ring(struct graph *graph, const struct group *group)
{
	const struct edge *victim = NULL;
	struct verdict *verdict;
	size_t uneven = 0;

	for (size_t i = 0; i < group->core_count; i++) {
		const struct edge *out = only_receive(graph, group->members[i]);
		const struct edge *in = out ? only_receive(graph, out->to) : NULL;
		uint64_t got, passed_on;

		if (!in)
			return false;
		got = sent_between(graph, rank_at(graph, in->to), rank_at(graph, in->from));
		passed_on = sent_between(graph, rank_at(graph, out->to), rank_at(graph, out->from));
		uneven += got != passed_on;
		victim = got == passed_on + 1 ? out : victim;
	}
	if (!victim || uneven != 2 || group->core_count < 3)
		return false;
	verdict = verdict_add(graph, "wait-cycle",
			      "%zu ranks wait for each other in a ring, in which rank %d alone has "
			      "passed on one message fewer than it got: %s.",
			      group->core_count, rank_at(graph, victim->to),
			      phrase_wait(graph, victim->from, victim->transfer).text);
	verdict_add_rank(verdict, rank_at(graph, victim->to));
	verdict_add_rank(verdict, rank_at(graph, victim->from));
	verdict_conclude(graph, verdict, group,
			 "Unless the message is meant to end there, rank %d has left out a send.",
			 verdict->ranks[0]);
	return true;
}
