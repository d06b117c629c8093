/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/wait_graph.h"

#include <stdlib.h>

#include "src/text/text.h"
#include "util/model/peers.h"
#include "util/model/resources.h"

#define FINDINGS_TOLD 3
/* A peer's end may be noticed before its last tick says that it came. */
#define NOTICE_NS (50 * NS_PER_MS)

const struct node *node_of_rank(const struct graph *graph, int rank)
{
	const struct process *process = job_process_of(graph->job, rank);

	return process ? &graph->nodes[index_of(graph->job, process)] : NULL;
}

static bool is_in_collective(const struct transfer *transfer)
{
	return transfer->mpi.known && transfer->mpi.internal;
}

const struct transfer *collective_wait(const struct node *node)
{
	size_t count = node->wait_count;

	/* The tag of a refused transfer is not kept. */
	while (count && node->waits[count - 1]->refused)
		count--;
	return count && is_in_collective(node->waits[count - 1]) ? node->waits[count - 1] : NULL;
}

static void add_waits(struct node *node, const struct transfer *transfers, size_t count,
		      uint64_t least_age)
{
	for (size_t i = 0; i < count; i++)
		if (transfers[i].age >= least_age && !is_pool(&transfers[i]))
			*PUSH(node->waits, node->wait_count) = &transfers[i];
}

/* A rank in a collective may have other transfers outstanding, but does not wait for those. */
static void narrow_to_collective(const struct graph *graph, size_t index)
{
	struct node *node = &graph->nodes[index];
	const struct site *site = site_of(graph->job, index);
	size_t kept = 0;

	if (!collective_wait(node) || (site && !is_collective_call(site)))
		return;
	for (size_t i = 0; i < node->wait_count; i++)
		if (is_in_collective(node->waits[i]) || node->waits[i]->refused)
			node->waits[kept++] = node->waits[i];
	node->wait_count = kept;
}

/* Whoever waits for a dead rank need not have waited long. */
static void find_waits_for_the_dead(const struct graph *graph, size_t index)
{
	const struct backlog *backlog = backlog_at(graph, index);
	struct node *node = &graph->nodes[index];

	for (size_t i = 0; i < backlog->outstanding_count; i++) {
		const struct transfer *transfer = &backlog->outstanding[i];
		const struct node *peer = node_of_rank(graph, transfer->peer.rank);

		if (peer && peer->standing.stance == STANCE_DEAD)
			*PUSH(node->waits, node->wait_count) = transfer;
	}
}

/* Transfers that a death made fail were outstanding before it, but nobody waits for them since. */
static void find_waits_of(const struct graph *graph, size_t index)
{
	const struct backlog *backlog = backlog_at(graph, index);
	struct node *node = &graph->nodes[index];
	uint64_t later = graph->job->vitals->signs[index].seen - node->standing.time;

	if (node->standing.stance == STANCE_BUSY)
		find_waits_for_the_dead(graph, index);
	if (node->standing.stance != STANCE_WAITING)
		return;
	if (graph->deaths.first && backlog->first_error + NOTICE_NS >= graph->moment)
		add_waits(node, backlog->failed, backlog->failed_count, later + STUCK_NS);
	add_waits(node, backlog->outstanding, backlog->outstanding_count, later + STUCK_NS);
	narrow_to_collective(graph, index);
}

static bool is_undirected(const struct transfer *transfer)
{
	return is_receive(transfer->code) && transfer->peer.rank == NO_RANK &&
	       !*transfer->peer.address.text;
}

/* A program with no launcher may have loaded MPI, as HDF5's users do, but has no peers in it. */
static bool is_mpi_rank(const struct process *process)
{
	return process->mpi && !process->rank_assigned;
}

/* A server that polls with nothing but its pool posted waits for nobody. An MPI rank does wait. */
static bool waits_for_anyone(const struct graph *graph, size_t index)
{
	const struct job *job = graph->job;
	const struct node *node = &graph->nodes[index];

	if (node->standing.stance != STANCE_WAITING)
		return false;
	for (size_t i = 0; i < node->wait_count; i++)
		if (is_undirected(node->waits[i]))
			return true;
	return !node->wait_count &&
	       (is_mpi_rank(&job->processes[index]) || backlog_at(graph, index)->watches_counter ||
		job->resources->usages[index].objects.remote);
}

/* A rank that waits for anyone waits for this one, if it is the only one that does not wait. */
static const struct process *find_only_absentee(const struct graph *graph)
{
	const struct job *job = graph->job;
	size_t counts[2] = { 0 }, found[2] = { 0 };

	for (size_t i = 0; i < job->process_count; i++) {
		const struct standing *standing = &graph->nodes[i].standing;
		bool is_gone = standing->stance <= STANCE_STOPPED;

		if (standing->stance == STANCE_WAITING ||
		    job_process_of(job, rank_at(graph, i)) != &job->processes[i] ||
		    (standing->stance == STANCE_EXITED &&
		     (standing->is_finalizing || !job->processes[i].mpi)))
			continue;
		counts[is_gone]++;
		found[is_gone] = i;
	}
	if (counts[true] == 1)
		return &job->processes[found[true]];
	return !counts[true] && counts[false] == 1 ? &job->processes[found[false]] : NULL;
}

static bool may_hear_from(const struct job *job, size_t index, const struct process *absentee)
{
	const struct link *link =
		peers_link(job->peers, absentee->rank, job->processes[index].rank);

	return job->processes[index].mpi || (link && link->count);
}

static void add_edges(struct graph *graph, size_t from, const struct process *absentee)
{
	const struct job *job = graph->job;
	const struct node *node = &graph->nodes[from];

	for (size_t i = 0; i < node->wait_count; i++) {
		const struct process *peer = job_process_of(job, node->waits[i]->peer.rank);

		/* A receive from oneself is as a rule a way to wake a thread. */
		if (peer && peer->rank != rank_at(graph, from))
			*PUSH(graph->edges, graph->edge_count) =
				(struct edge){ from, index_of(job, peer), node->waits[i], NULL };
	}
	if (node->waits_for_anyone && absentee && may_hear_from(job, from, absentee))
		*PUSH(graph->edges, graph->edge_count) =
			(struct edge){ from, index_of(job, absentee), NULL, NULL };
}

void graph_build(struct graph *graph)
{
	const struct job *job = graph->job;
	const struct process *absentee;

	graph->nodes = must_calloc(job->process_count, sizeof(*graph->nodes));
	for (size_t i = 0; i < job->process_count; i++)
		graph->nodes[i].standing = standing_at(job, i, graph->moment);
	for (size_t i = 0; i < job->process_count; i++) {
		find_waits_of(graph, i);
		graph->nodes[i].waits_for_anyone = waits_for_anyone(graph, i);
	}
	absentee = find_only_absentee(graph);
	for (size_t place = 0; place < job->process_count; place++)
		add_edges(graph, job->by_rank[place], absentee);
	for (size_t i = graph->edge_count; i--;) {
		struct edge *edge = &graph->edges[i];

		graph->nodes[edge->from].outward = edge;
		graph->nodes[edge->from].outward_count++;
		edge->next_inward = graph->nodes[edge->to].inward;
		graph->nodes[edge->to].inward = edge;
	}
}

void graph_free(struct graph *graph)
{
	for (size_t i = 0; i < graph->job->process_count; i++)
		free((void *)graph->nodes[i].waits);
	free(graph->nodes);
	free(graph->edges);
	map_free_values(&graph->tag_uses);
}

void group_add(struct graph *graph, struct group *group, size_t node)
{
	if (!graph->nodes[node].explained)
		*PUSH(group->members, group->count) = node;
	graph->nodes[node].explained = true;
}

void group_add_followers(struct graph *graph, struct group *group)
{
	group->core_count = group->count;
	for (size_t i = 0; i < group->count; i++)
		for (const struct edge *edge = graph->nodes[group->members[i]].inward; edge;
		     edge = edge->next_inward)
			group_add(graph, group, edge->from);
}

struct phrase phrase_inside(const struct graph *graph, size_t node)
{
	const struct site *site = site_of(graph->job, node);
	struct phrase phrase = { "" };

	if (is_where_sampled(graph->job, node, &graph->nodes[node].standing))
		phrase_append(&phrase, " in %s", site->text);
	return phrase;
}

static void append_transfer(struct phrase *phrase, const struct transfer *transfer)
{
	if (transfer->probe)
		phrase_append(phrase, "probe for a message from %s",
			      is_undirected(transfer) ? "any source" :
							phrase_peer(&transfer->peer).text);
	else
		phrase_append(phrase, "%s", phrase_transfer(transfer->code, &transfer->peer).text);
	if (transfer->mpi.known)
		phrase_append(phrase, " (%s)", phrase_envelope(&transfer->mpi).text);
	else if (has_tag(transfer))
		phrase_append(phrase, " (tag 0x%llx)", (unsigned long long)transfer->tag);
	if (transfer->owed)
		phrase_append(phrase, ", which a counter owes,");
}

struct phrase phrase_wait(const struct graph *graph, size_t node, const struct transfer *transfer)
{
	const struct standing *standing = &graph->nodes[node].standing;
	uint64_t later = graph->job->vitals->signs[node].seen - standing->time;
	struct words age = words_of_ns(transfer ? elapsed(later, transfer->age) : standing->quiet);
	struct phrase phrase = { "" }, inside = phrase_inside(graph, node);

	phrase_append(&phrase, "rank %d", rank_at(graph, node));
	if (!transfer) {
		phrase_append(&phrase, " has waited%s for %s", inside.text, age.text);
	} else if (is_in_collective(transfer)) {
		phrase_append(&phrase, " has waited %s for %s", age.text,
			      phrase_peer(&transfer->peer).text);
		if (*inside.text)
			phrase_append(&phrase, "%s", inside.text);
		else
			phrase_append(&phrase, " in %s", phrase_envelope(&transfer->mpi).text);
	} else {
		phrase_append(&phrase, "'s ");
		append_transfer(&phrase, transfer);
		phrase_append(&phrase, " has %s for %s%s",
			      transfer->refused ? "been refused" : "waited", age.text, inside.text);
	}
	return phrase;
}

static struct rank_list list_members(const struct graph *graph, const struct group *group,
				     size_t from, int first, int second)
{
	int *ranks = must_calloc(group->count, sizeof(*ranks));
	struct rank_list list;
	size_t count = 0;

	for (size_t i = from; i < group->count; i++) {
		int rank = rank_at(graph, group->members[i]);

		if (rank != first && rank != second)
			ranks[count++] = rank;
	}
	list = rank_list_of(ranks, count);
	free(ranks);
	return list;
}

struct phrase phrase_members(const struct graph *graph, const struct group *group, size_t first)
{
	struct rank_list list = list_members(graph, group, first, NO_RANK, NO_RANK);

	if (list.count > 1 && list.count == graph->job->process_count - 1)
		return (struct phrase){ "all other ranks" };
	return rank_list_text(&list);
}

struct phrase phrase_held_up(const struct graph *graph, const struct group *group, int first,
			     int second)
{
	struct rank_list list = list_members(graph, group, 0, first, second);
	struct phrase phrase = { "" };

	if (list.count)
		phrase_append(&phrase, " This holds up %s.", rank_list_text(&list).text);
	return phrase;
}

struct verdict *verdict_add(struct graph *graph, const char *id, const char *evidence, ...)
{
	struct verdict *verdict = PUSH(graph->findings->verdicts, graph->findings->verdict_count);
	va_list args;

	va_start(args, evidence);
	verdict->evidence = must_vformat(evidence, args);
	va_end(args);
	text_make_printable(verdict->evidence);
	verdict->id = id;
	return verdict;
}

void verdict_add_rank(struct verdict *verdict, int rank)
{
	if (rank != NO_RANK && (!verdict->rank_count || verdict->ranks[0] != rank))
		*PUSH(verdict->ranks, verdict->rank_count) = rank;
}

/* Whoever reads of a dead job is to know that the verdict is about the time before. */
static void add_ending(const struct graph *graph, struct verdict *verdict)
{
	const struct deaths *deaths = &graph->deaths;
	const struct job *job = graph->job;
	char *evidence = verdict->evidence;
	size_t first;

	if (!deaths->first || graph->moment != deaths->time)
		return;
	first = index_of(job, deaths->first);
	if (deaths->first_count == 1 && ended_before(job, first, deaths->next_time))
		verdict->evidence =
			must_format("%s So it stood when rank %d %s, before the others.", evidence,
				    deaths->first->rank, phrase_death(job, first).text);
	else
		verdict->evidence = must_format("%s So it stood when the job ended.", evidence);
	free(evidence);
}

void verdict_conclude(struct graph *graph, struct verdict *verdict, const struct group *group,
		      const char *advice, ...)
{
	struct finding *finding;
	va_list args;

	va_start(args, advice);
	verdict->advice = must_vformat(advice, args);
	va_end(args);
	verdict->waiting = elapsed(verdict->rank_count, group->count);
	add_ending(graph, verdict);
	if (!verdict->id || graph->alarms++ >= FINDINGS_TOLD)
		return;
	finding = finding_add(graph->findings, verdict->id, "%s", verdict->evidence);
	finding_advise(finding, "%s", verdict->advice);
	for (size_t i = 0; i < verdict->rank_count && finding_add_rank(finding, verdict->ranks[i]);)
		i++;
}
