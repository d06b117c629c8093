/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Messages and RMA that do not arrive, though the programs on both sides agree. */

#include <stdio.h>
#include <stdlib.h>

#include "util/findings/causes.h"

#define FLOOD_MESSAGES 256
/* Each is compared with all that its peer has outstanding. */
#define WAITS_TRIED 64

static bool holds_up(const struct graph *graph, size_t node, const struct shortfall *shortfall)
{
	const struct node *sender = node_of_rank(graph, shortfall->from);

	for (size_t i = 0; sender && i < sender->outward_count; i++)
		if (sender->outward[i].to == node && sender->outward[i].transfer &&
		    is_send(sender->outward[i].transfer->code))
			return true;
	for (size_t i = 0; i < graph->nodes[node].wait_count; i++)
		for (size_t j = 0; j < shortfall->stray_count; j++)
			if (would_match(graph->nodes[node].waits[i], shortfall->strays[j].from,
					shortfall->strays[j].tag))
				return true;
	return false;
}

bool explain_flood(struct graph *graph, const struct group *group)
{
	const struct shortfall *worst = NULL;
	struct verdict *verdict;
	struct phrase senders = { "Other ranks" };
	size_t receiver = 0, count;

	for (size_t i = 0; i < group->core_count; i++) {
		const struct shortfall *all = shortfalls_of(
			graph->job->balance, rank_at(graph, group->members[i]), &count);

		for (size_t j = 0; j < count; j++) {
			if (all[j].count >= (worst ? worst->count : FLOOD_MESSAGES) &&
			    (all[j].from == NO_RANK ||
			     holds_up(graph, group->members[i], &all[j]))) {
				worst = &all[j];
				receiver = group->members[i];
			}
		}
	}
	if (!worst)
		return false;
	if (worst->from != NO_RANK)
		snprintf(senders.text, sizeof(senders.text), "Rank %d", worst->from);
	verdict = verdict_add(
		graph, "unreceived-messages",
		"%s sent %s that rank %d has not received, and nothing gets past them: %s.%s",
		senders.text, phrase_count(worst->count, "message").text, worst->to,
		phrase_wait(graph, receiver,
			    graph->nodes[receiver].wait_count ? graph->nodes[receiver].waits[0] :
								NULL)
			.text,
		phrase_held_up(graph, group, worst->to, worst->from).text);
	verdict_add_rank(verdict, worst->to);
	verdict_add_rank(verdict, worst->from);
	verdict_conclude(graph, verdict, group,
			 "A provider holds only so many unexpected messages. Receive them sooner, "
			 "or let the sender wait for the receiver now and then.");
	return true;
}

static bool has_altered(const struct reported_rule *rule)
{
	return rule->altered;
}

static void advise_on_fabric(struct graph *graph, struct verdict *verdict,
			     const struct group *group, const char *advice)
{
	char *rules = rule_names(graph->job->rules, has_altered);

	if (rules)
		verdict_conclude(graph, verdict, group,
				 "Flow rules altered the traffic (%s): run without them to tell "
				 "them from the network.",
				 rules);
	else
		verdict_conclude(graph, verdict, group, "%s", advice);
	free(rules);
}

static bool is_lost(const struct shortfall *shortfall, const struct transfer *receive)
{
	if (shortfall->kind == MESSAGE_UNTAGGED)
		return !has_tag(receive) && would_match(receive, shortfall->from, 0);
	for (size_t i = 0; has_tag(receive) && i < shortfall->stray_count; i++)
		if (!shortfall->strays[i].pending &&
		    would_match(receive, shortfall->strays[i].from, shortfall->strays[i].tag))
			return true;
	return false;
}

static bool explain_loss_at(struct graph *graph, const struct group *group, size_t index)
{
	const struct node *node = &graph->nodes[index];
	size_t count;
	const struct shortfall *all =
		shortfalls_of(graph->job->balance, rank_at(graph, index), &count);

	for (size_t i = 0; i < node->wait_count && i < WAITS_TRIED; i++) {
		for (const struct shortfall *lost = all; count && lost < all + count; lost++) {
			struct verdict *verdict;

			if (!is_lost(lost, node->waits[i]))
				continue;
			verdict = verdict_add(
				graph, "unreceived-messages",
				"A message was lost on its way: %s, though a "
				"matching message was sent and never received.%s",
				phrase_wait(graph, index, node->waits[i]).text,
				phrase_held_up(graph, group, lost->to, lost->from).text);
			verdict_add_rank(verdict, lost->to);
			verdict_add_rank(verdict, lost->from);
			advise_on_fabric(graph, verdict, group,
					 "Both programs did their part: check the network between "
					 "the two hosts, and run with FI_LOG_LEVEL=warn.");
			return true;
		}
	}
	return false;
}

bool explain_lost_message(struct graph *graph, const struct group *group)
{
	for (size_t i = 0; i < group->core_count; i++)
		if (explain_loss_at(graph, group, group->members[i]))
			return true;
	return false;
}

/* Whether the peer's application has done its part, so that only the fabric's is left. */
static bool is_under_way(const struct graph *graph, const struct edge *edge)
{
	const struct backlog *peer = backlog_at(graph, edge->to);
	const struct transfer *transfer = edge->transfer;

	if (!transfer || !fiscope_op_is_transfer(transfer->code) || is_receive(transfer->code) ||
	    transfer->refused)
		return false;
	for (size_t i = 0; is_send(transfer->code) && i < peer->outstanding_count; i++)
		if (has_tag(transfer) == has_tag(&peer->outstanding[i]) &&
		    !peer->outstanding[i].probe &&
		    would_match(&peer->outstanding[i], rank_at(graph, edge->from), transfer->tag))
			return true;
	return !is_send(transfer->code);
}

static void pronounce_stuck(struct graph *graph, const struct group *group, const struct edge *edge)
{
	int poster = rank_at(graph, edge->from), peer = rank_at(graph, edge->to);
	bool is_rma = !is_send(edge->transfer->code);
	struct verdict *verdict = verdict_add(
		graph, "stuck-transfer",
		"A transfer has not finished, though its peer is ready and polls: %s.%s%s",
		phrase_wait(graph, edge->from, edge->transfer).text,
		edge->transfer->owed ? " A counter that is only read does not show errors." : "",
		phrase_held_up(graph, group, poster, peer).text);

	verdict_add_rank(verdict, poster);
	verdict_add_rank(verdict, peer);
	advise_on_fabric(
		graph, verdict, group,
		is_rma ? "Check its key and remote address, and read the errors of its queue "
			 "and counter. If those are right, check the network." :
			 "Unless it is very large, check the network between the two hosts.");
}

bool explain_stuck_transfer(struct graph *graph, const struct group *group)
{
	for (size_t i = 0; i < group->core_count; i++) {
		const struct node *node = &graph->nodes[group->members[i]];

		for (size_t j = 0; j < node->outward_count && j < WAITS_TRIED; j++) {
			if (is_under_way(graph, &node->outward[j])) {
				pronounce_stuck(graph, group, &node->outward[j]);
				return true;
			}
		}
	}
	return false;
}
