/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Why ranks wait. Chains of waiting ranks end at an address that never answered, at a rank that
 * does not wait, or in a deadlock. One with a way out is not reported, since the rank outside may
 * yet release it. A dead job is judged as it stood at the first death, and else at the next.
 */

#include <stdio.h>
#include <stdlib.h>

#include "util/findings/causes.h"

#define STEPS_TOLD 4
/* Setting up, or registering much memory, may take seconds. */
#define LONG_IN_CALL_NS (10 * NS_PER_S)
#define IDLE_CPU_SHARE 50

/* The order is that of certainty. */
static bool (*const causes[])(struct graph *graph, const struct group *group) = {
	explain_odd_envelope,	     explain_flood,
	explain_lost_message,	     explain_stuck_transfer,
	explain_broken_routine,	     explain_odd_worker,
	explain_near_miss,	     explain_rank_left_behind,
	explain_collective_mismatch, explain_broken_ring,
};

static bool explain_by_cause(struct graph *graph, const struct group *group)
{
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (causes[i](graph, group))
			return true;
	return false;
}

/* A provider refuses transfers until it has connected, which a peer that polls lets it do. */
static bool is_unreachable(const struct graph *graph, const struct transfer *transfer)
{
	const struct node *peer = node_of_rank(graph, transfer->peer.rank);

	if (is_receive(transfer->code) || transfer->answered || !*transfer->peer.address.text)
		return false;
	return !peer || (transfer->refused && peer->standing.stance == STANCE_WAITING &&
			 !peer->standing.is_finalizing);
}

static void explain_unreachable(struct graph *graph, size_t index)
{
	const struct node *node = &graph->nodes[index];
	const struct transfer *wait = NULL;
	struct group group = { 0 };
	struct verdict *verdict;

	for (size_t i = 0; !wait && i < node->wait_count; i++)
		wait = is_unreachable(graph, node->waits[i]) ? node->waits[i] : NULL;
	if (!wait || node->explained)
		return;
	group_add(graph, &group, index);
	group_add_followers(graph, &group);
	verdict = verdict_add(graph, "unreachable-peer", "%s has never answered, and %s: %s.%s",
			      wait->peer.address.text,
			      wait->peer.rank == NO_RANK ?
				      "belongs to no recorded process of the job" :
				      "yet the rank at that address polls",
			      phrase_wait(graph, index, wait).text,
			      phrase_held_up(graph, &group, rank_at(graph, index), NO_RANK).text);
	verdict_add_rank(verdict, rank_at(graph, index));
	verdict_add_rank(verdict, wait->peer.rank);
	verdict_conclude(
		graph, verdict, &group,
		wait->peer.rank == NO_RANK ?
			"Check where that address came from, that a process listens there, "
			"and that no firewall is in the way." :
			"Check that both hosts chose the same network, and that no firewall "
			"is in the way.");
	free(group.members);
}

static const char *advise_on_outsider(const struct graph *graph, size_t root)
{
	const struct vital_signs *signs = &graph->job->vitals->signs[root];

	if (graph->job->processes[root].state != PROCESS_RUNNING)
		return "Look at what it does after that; next time, run 'fiscope pending --attach' "
		       "on its host.";
	if (signs->window_ns && signs->window_cpu_ns < signs->window_ns / IDLE_CPU_SHARE)
		return "It uses no CPU, so it sleeps or is blocked: 'fiscope pending --attach' on "
		       "its host shows where.";
	return "It may be computing: 'fiscope pending --attach' on its host shows where it is.";
}

/* Returns the advice. */
static const char *describe_root(const struct graph *graph, size_t root, struct phrase *condition)
{
	const struct standing *standing = &graph->nodes[root].standing;

	switch (standing->stance) {
	case STANCE_DEAD:
		phrase_append(condition, "%s first, %s before %s",
			      phrase_death(graph->job, root).text,
			      words_of_ns(graph->moment - standing->time).text,
			      graph->moment == graph->job->end ? "the records end" : "the others");
		if (graph->job->processes[root].state == PROCESS_UNKNOWN)
			return "See whether that node is up.";
		return "Look at its output, and at its host's log for an out-of-memory kill.";
	case STANCE_STOPPED:
		phrase_append(condition, "is stopped");
		return "Resume it.";
	case STANCE_EXITED:
		phrase_append(condition, "has exited");
		return "Find out why it left early.";
	case STANCE_IN_CALL:
		phrase_append(condition, "has not returned from %s for %s",
			      fiscope_op_name(standing->in_call->in_call),
			      words_of_ns(standing->time - standing->in_call->in_call_since).text);
		return "That call is not meant to block: 'fiscope pending --attach' on its host "
		       "shows where in the provider it is.";
	case STANCE_OUTSIDE:
		if (standing->since_poll < STUCK_NS || backlog_at(graph, root)->blocked)
			phrase_append(condition, "polls only in a background thread");
		else
			phrase_append(condition, "has not polled for %s",
				      words_of_ns(standing->since_poll).text);
		return advise_on_outsider(graph, root);
	case STANCE_COMPUTING:
		phrase_append(condition, "is computing, and polls now and then");
		return "Look again in a moment.";
	default:
		phrase_append(condition, "is busy with other transfers");
		return "Look again in a moment.";
	}
}

static const struct edge *telling_edge(const struct node *root)
{
	for (const struct edge *edge = root->inward; edge; edge = edge->next_inward)
		if (edge->transfer)
			return edge;
	return root->inward;
}

static struct phrase phrase_holding(struct graph *graph, const struct edge *edge)
{
	const struct node *waiter = &graph->nodes[edge->from];

	return phrase_wait(graph, edge->from,
			   edge->transfer || !waiter->wait_count ? edge->transfer :
								   waiter->waits[0]);
}

static void pronounce_root(struct graph *graph, const struct group *group)
{
	size_t root = group->members[0];
	const struct standing *standing = &graph->nodes[root].standing;
	const struct edge *edge = telling_edge(&graph->nodes[root]);
	struct phrase condition = { "" }, process = phrase_process(&graph->job->processes[root]);
	struct phrase sample = phrase_last_sample(graph->job, root, standing->time);
	const char *advice = describe_root(graph, root, &condition);
	const char *id = standing->stance == STANCE_IN_CALL ? "stuck-in-call" :
			 standing->stance <= STANCE_OUTSIDE ? "waited-on" :
							      NULL;
	struct verdict *verdict;

	if (group->count == 1)
		verdict = verdict_add(graph, id, "Rank %s %s.%s", process.text, condition.text,
				      sample.text);
	else
		verdict = verdict_add(graph, id, "Rank %s holds up %s, and %s: %s.%s%s",
				      process.text, phrase_members(graph, group, 1).text,
				      condition.text, phrase_holding(graph, edge).text, sample.text,
				      standing->stance == STANCE_OUTSIDE ?
					      phrase_near_miss(graph, edge).text :
					      "");
	verdict_add_rank(verdict, rank_at(graph, root));
	verdict_conclude(graph, verdict, group, "%s", advice);
}

static bool is_long_in_call(const struct standing *standing)
{
	return standing->stance == STANCE_IN_CALL &&
	       standing->time - standing->in_call->in_call_since >= LONG_IN_CALL_NS;
}

/* A rank that has finished in good order is not at fault for a message that nobody takes. */
static void explain_root(struct graph *graph, size_t root)
{
	enum stance stance = graph->nodes[root].standing.stance;
	struct group group = { 0 };

	group_add(graph, &group, root);
	group_add_followers(graph, &group);
	group.core_count = group.count;
	if (stance == STANCE_EXITED &&
	    (explain_lost_message(graph, &group) || explain_near_miss(graph, &group) ||
	     explain_collective_mismatch(graph, &group)))
		group.count = 0;
	if (group.count > 1 || (group.count && is_long_in_call(&graph->nodes[root].standing)))
		pronounce_root(graph, &group);
	free(group.members);
}

static void explain_roots(struct graph *graph)
{
	for (enum stance stance = 0; stance < STANCE_WAITING; stance++) {
		for (size_t place = 0; place < graph->job->process_count; place++) {
			size_t i = graph->job->by_rank[place];

			if (graph->nodes[i].standing.stance == stance &&
			    (graph->nodes[i].inward || stance == STANCE_IN_CALL))
				explain_root(graph, i);
		}
	}
}

static char *tell_steps(const struct graph *graph, const size_t *cycle, size_t count)
{
	char *text = NULL;
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));

	for (size_t i = 0; i < count && i < STEPS_TOLD; i++)
		fprintf(out, "%s%s", i ? "; " : "",
			phrase_wait(graph, cycle[i], graph->nodes[cycle[i]].outward->transfer)
				.text);
	if (count > STEPS_TOLD)
		fputs("; and so on", out);
	fclose(out);
	return must_exist(text);
}

static size_t next_of(const struct graph *graph, size_t node)
{
	return graph->nodes[node].outward->to;
}

/* Every rank of the core waits only on others of it, so any walk there ends in a cycle. */
static void pronounce_cycle(struct graph *graph, const struct group *group)
{
	size_t mark = ++graph->marks, start = group->members[0], *cycle = NULL, count = 0;
	struct group others = { 0 };
	struct verdict *verdict;
	char *steps;

	for (; graph->nodes[start].mark != mark; start = next_of(graph, start))
		graph->nodes[start].mark = mark;
	for (size_t end = start, at = next_of(graph, end); at != end; at = next_of(graph, at))
		start = rank_at(graph, at) < rank_at(graph, start) ? at : start;
	mark = ++graph->marks;
	for (size_t at = start; graph->nodes[at].mark != mark; at = next_of(graph, at)) {
		graph->nodes[at].mark = mark;
		*PUSH(cycle, count) = at;
	}
	for (size_t i = 0; i < group->count; i++)
		if (graph->nodes[group->members[i]].mark != mark)
			*PUSH(others.members, others.count) = group->members[i];
	steps = tell_steps(graph, cycle, count);
	verdict =
		verdict_add(graph, "wait-cycle", "%zu ranks wait for each other in a cycle: %s.%s",
			    count, steps, phrase_held_up(graph, &others, NO_RANK, NO_RANK).text);
	for (size_t i = 0; i < count; i++)
		verdict_add_rank(verdict, rank_at(graph, cycle[i]));
	verdict_conclude(
		graph, verdict, group, "%s",
		is_send(graph->nodes[start].outward->transfer->code) ?
			"A large or synchronous send waits for its receive: let one of them "
			"receive first, or post the receives before the sends." :
			"Either one of them has left out a send, or each receives before it "
			"sends: then let one of them send first.");
	free(others.members);
	free(cycle);
	free(steps);
}

static void explain_deadlock(struct graph *graph, size_t start)
{
	struct group group = { 0 };

	group_add(graph, &group, start);
	for (size_t i = 0; i < group.count; i++)
		for (size_t j = 0; j < graph->nodes[group.members[i]].outward_count; j++)
			group_add(graph, &group, graph->nodes[group.members[i]].outward[j].to);
	group_add_followers(graph, &group);
	if (!explain_by_cause(graph, &group))
		pronounce_cycle(graph, &group);
	free(group.members);
}

/* Marks the node and all that wait on it. Returns false if it was marked or explained already. */
static bool mark_followers(struct graph *graph, size_t start, size_t mark, size_t *queue)
{
	size_t count = 0;

	if (graph->nodes[start].mark == mark || graph->nodes[start].explained)
		return false;
	graph->nodes[queue[count++] = start].mark = mark;
	while (count)
		for (const struct edge *edge = graph->nodes[queue[--count]].inward; edge;
		     edge = edge->next_inward)
			if (graph->nodes[edge->from].mark != mark)
				graph->nodes[queue[count++] = edge->from].mark = mark;
	return true;
}

/*
 * Those who lead to a rank that waits for nobody in particular are left for later. Of the rest,
 * the last to be reached against the direction of waiting is in a core with no way out.
 */
static void explain_deadlocks(struct graph *graph)
{
	const struct job *job = graph->job;
	size_t *queue = must_calloc(job->process_count, sizeof(*queue)), *starts = NULL, count = 0;
	size_t mark = ++graph->marks;

	for (size_t i = 0; i < job->process_count; i++)
		if (!graph->nodes[i].outward)
			mark_followers(graph, i, mark, queue);
	for (size_t place = job->process_count; place--;)
		if (mark_followers(graph, job->by_rank[place], mark, queue))
			*PUSH(starts, count) = job->by_rank[place];
	while (count--)
		if (!graph->nodes[starts[count]].explained)
			explain_deadlock(graph, starts[count]);
	free(starts);
	free(queue);
}

static void pronounce_standstill(struct graph *graph, const struct group *group, size_t example)
{
	const struct node *node = &graph->nodes[example];
	struct verdict *verdict = verdict_add(
		graph, "all-waiting", "All %zu ranks wait and none sends: %s, for one.",
		group->count,
		phrase_wait(graph, example, node->wait_count ? node->waits[0] : NULL).text);

	verdict_conclude(
		graph, verdict, group, "%s",
		node->wait_count ?
			"Check that each receive has a send with its tag." :
			"None has a transfer outstanding, so they wait for RMA from a peer, or "
			"for something outside libfabric, such as a window in shared memory. "
			"'fiscope pending' shows where each is.");
}

/* Whether it is known to wait, and is not merely idle or on its way out. */
static bool is_held(const struct graph *graph, size_t index)
{
	const struct node *node = &graph->nodes[index];

	if (node->wait_count || !node->waits_for_anyone || node->standing.is_finalizing)
		return node->wait_count;
	return !graph->job->processes[index].mpi ||
	       (*phrase_inside(graph, index).text &&
		!is_background(sighting_of(graph->job, index)->stack));
}

/* The rest wait for anyone, or for those who do. If nobody else is left, nobody will send. */
static void explain_standstill(struct graph *graph)
{
	const struct job *job = graph->job;
	bool is_whole = job->size >= 2 && job->process_count >= (size_t)job->size;
	struct group group = { 0 };
	size_t example = SIZE_MAX;

	for (size_t place = 0; place < job->process_count; place++) {
		size_t i = job->by_rank[place];
		const struct node *node = &graph->nodes[i];

		if (node->standing.stance == STANCE_WAITING)
			group_add(graph, &group, i);
		else if (node->standing.stance != STANCE_EXITED)
			is_whole = false;
		if (is_held(graph, i) && (example == SIZE_MAX ||
					  (node->wait_count && !graph->nodes[example].wait_count)))
			example = i;
	}
	group.core_count = group.count;
	if (example != SIZE_MAX && group.count) {
		if (!is_whole)
			(void)(explain_odd_envelope(graph, &group) ||
			       explain_lost_message(graph, &group) ||
			       explain_stuck_transfer(graph, &group));
		else if (!explain_by_cause(graph, &group))
			pronounce_standstill(graph, &group, example);
	}
	free(group.members);
}

/* Returns whether there was cause for alarm. */
static bool judge(const struct job *job, struct findings *findings, const struct deaths *deaths,
		  uint64_t moment)
{
	struct graph graph = {
		.job = job, .findings = findings, .deaths = *deaths, .moment = moment
	};

	verdicts_clear(findings);
	graph_build(&graph);
	for (size_t place = 0; place < job->process_count; place++)
		explain_unreachable(&graph, job->by_rank[place]);
	explain_roots(&graph);
	explain_deadlocks(&graph);
	if (!findings->verdict_count)
		explain_standstill(&graph);
	graph_free(&graph);
	return graph.alarms;
}

void find_waits(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);

	if (!judge(job, findings, &deaths, deaths.time) && deaths.next_time > deaths.time &&
	    !judge(job, findings, &deaths, deaths.next_time) && job->end > deaths.next_time)
		judge(job, findings, &deaths, job->end);
}
