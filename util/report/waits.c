/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Who waits for whom. A rank waits if it polls, has posted nothing for a while, and has transfers
 * with known peers outstanding. Chains of such ranks end at one that does not wait, or else in a
 * cycle. A cycle with a way out is not reported, since the rank outside may yet release it.
 */

#include <stdlib.h>

#include "util/report/pending.h"

#define STUCK_NS NS_PER_S
#define POLLING_NS (500 * NS_PER_MS)
#define STEPS_TOLD 4
#define FINDINGS_TOLD 3
/* Each is compared with all that its peer has outstanding. */
#define WAITS_TRIED 64

struct edge {
	size_t from;
	size_t to;
	const struct transfer *transfer;
	const struct edge *next_inward;
};

struct node {
	const struct edge *outward; /* its oldest wait */
	const struct edge *inward;
	size_t walk; /* the latest search for a cycle that came through, from 1 */
	bool explained;
};

struct graph {
	struct job *job;
	struct node *nodes; /* one for each process */
	struct edge *edges;
	size_t edge_count;
	size_t *queue;
	size_t queued;
	size_t findings;
};

static bool is_polling(const struct backlog *backlog)
{
	return backlog->blocked || (backlog->has_polled && backlog->since_poll < POLLING_NS);
}

static bool is_held_by(const struct backlog *backlog, const struct transfer *transfer)
{
	return transfer->age >= STUCK_NS && backlog->since_post >= STUCK_NS && !is_pool(transfer) &&
	       (transfer->refused || is_polling(backlog));
}

static bool may_wait(const struct process *process)
{
	return process->state != PROCESS_EXITED && !process->stopped_for;
}

static void add_edges(struct graph *graph, size_t from)
{
	const struct job *job = graph->job;
	const struct backlog *backlog = &job->pending->backlogs[from];

	if (!may_wait(&job->processes[from]))
		return;
	for (size_t i = 0; i < backlog->outstanding_count; i++) {
		const struct transfer *transfer = &backlog->outstanding[i];
		const struct process *peer = job_process_of(job, transfer->peer.rank);

		/* A receive from oneself is as a rule a way to wake a thread. */
		if (peer && peer->rank != job->processes[from].rank &&
		    is_held_by(backlog, transfer))
			*PUSH(graph->edges, graph->edge_count) =
				(struct edge){ from, (size_t)(peer - job->processes), transfer,
					       NULL };
	}
}

static void build(struct graph *graph)
{
	for (size_t i = 0; i < graph->job->process_count; i++)
		add_edges(graph, graph->job->by_rank[i]);
	for (size_t i = graph->edge_count; i--;) {
		struct edge *edge = &graph->edges[i];

		graph->nodes[edge->from].outward = edge;
		edge->next_inward = graph->nodes[edge->to].inward;
		graph->nodes[edge->to].inward = edge;
	}
}

static int rank_at(const struct graph *graph, size_t node)
{
	return graph->job->processes[node].rank;
}

static void enqueue(struct graph *graph, size_t node)
{
	if (!graph->nodes[node].explained)
		graph->queue[graph->queued++] = node;
	graph->nodes[node].explained = true;
}

static int by_rank(const void *left, const void *right, void *graph)
{
	return rank_at(graph, *(const size_t *)left) - rank_at(graph, *(const size_t *)right);
}

/* Everyone not yet explained who waits on those in the queue, which it leaves empty. */
static struct rank_list take_followers(struct graph *graph)
{
	struct rank_list followers = { 0 };
	size_t leaders = graph->queued;

	for (size_t i = 0; i < graph->queued; i++)
		for (const struct edge *edge = graph->nodes[graph->queue[i]].inward; edge;
		     edge = edge->next_inward)
			enqueue(graph, edge->from);
	qsort_r(graph->queue + leaders, graph->queued - leaders, sizeof(size_t), by_rank, graph);
	for (size_t i = leaders; i < graph->queued; i++)
		rank_list_add(&followers, rank_at(graph, graph->queue[i]));
	graph->queued = 0;
	return followers;
}

static struct phrase phrase_wait(const struct graph *graph, const struct edge *edge)
{
	const struct transfer *transfer = edge->transfer;
	struct phrase phrase = { "" };

	phrase_append(&phrase, "rank %d's %s", rank_at(graph, edge->from),
		      phrase_transfer(transfer->code, &transfer->peer).text);
	if (transfer->mpi.known)
		phrase_append(&phrase, " (%s)", phrase_envelope(&transfer->mpi).text);
	else if (has_tag(transfer))
		phrase_append(&phrase, " (tag 0x%llx)", (unsigned long long)transfer->tag);
	phrase_append(&phrase, " has %s for %s", transfer->refused ? "been refused" : "waited",
		      words_of_ns(transfer->age).text);
	return phrase;
}

static void pronounce(struct graph *graph, struct verdict verdict)
{
	struct pending *pending = graph->job->pending;

	*PUSH(pending->verdicts, pending->verdict_count) = verdict;
	if (verdict.id && graph->findings++ < FINDINGS_TOLD)
		job_add_finding(graph->job, verdict.id, "%s", verdict.text);
}

static bool is_out_of_action(const struct process *process)
{
	return process->stopped_for || process->state != PROCESS_RUNNING;
}

/* Returns whether there is cause for alarm. */
static bool describe_root(const struct process *process, const struct backlog *backlog,
			  struct phrase *condition, const char **advice)
{
	bool attentive = backlog->blocked || backlog->since_poll < STUCK_NS;

	*advice = "Take its backtrace.";
	if (process->stopped_for) {
		phrase_append(condition, "is stopped");
		*advice = "Resume it.";
	} else if (process->state == PROCESS_EXITED) {
		phrase_append(condition, "has exited");
		*advice = "Find out why it left early.";
	} else if (process->state == PROCESS_KILLED) {
		phrase_append(condition, "was killed%s, %s after its last poll",
			      process->flags & RECORD_PUBLISHED ? " or has stopped publishing" : "",
			      words_of_ns(backlog->since_poll).text);
		*advice = "Look at its output and at its last operations.";
	} else if (backlog->since_post < STUCK_NS) {
		phrase_append(condition, "is busy with other transfers");
		*advice = "Look again in a moment.";
		return false;
	} else if (attentive) {
		phrase_append(condition, "polls, but waits for no rank in particular");
		*advice = "Compare its receives with what the others have sent.";
	} else {
		phrase_append(condition, "has not polled for %s",
			      words_of_ns(backlog->since_poll).text);
	}
	return true;
}

static void explain_root(struct graph *graph, size_t root)
{
	const struct process *process = &graph->job->processes[root];
	struct verdict verdict = { 0 };
	struct phrase condition = { "" };
	struct rank_list followers;
	const char *advice;

	enqueue(graph, root);
	followers = take_followers(graph);
	if (!followers.count)
		return;
	if (describe_root(process, &graph->job->pending->backlogs[root], &condition, &advice))
		verdict.id = "waited-on";
	*PUSH(verdict.ranks, verdict.rank_count) = process->rank;
	verdict.waiting = followers.count;
	verdict.text = must_format(
		"Rank %d (pid %d on %s) holds up %s, and %s: %s. %s", process->rank, process->pid,
		process->host,
		followers.count > 1 && followers.count == graph->job->process_count - 1 ?
			"all other ranks" :
			rank_list_text(&followers).text,
		condition.text, phrase_wait(graph, graph->nodes[root].inward).text, advice);
	pronounce(graph, verdict);
}

static bool matches(const struct transfer *send, int sender, const struct transfer *receive)
{
	return is_receive(receive->code) && !receive->refused &&
	       has_tag(send) == has_tag(receive) &&
	       (receive->peer.rank == sender || receive->peer.rank == NO_RANK) &&
	       (!has_tag(send) || !((send->tag ^ receive->tag) & ~receive->ignore));
}

/* Whether the peer's application has done its part, so that only the fabric's is left. */
static bool is_under_way(const struct graph *graph, const struct edge *edge)
{
	const struct backlog *peer = &graph->job->pending->backlogs[edge->to];

	if (is_receive(edge->transfer->code) || edge->transfer->refused)
		return false;
	for (size_t i = 0; i < peer->outstanding_count; i++)
		if (matches(edge->transfer, rank_at(graph, edge->from), &peer->outstanding[i]))
			return true;
	return !(fiscope_op_traits(edge->transfer->code) & FISCOPE_SEND);
}

/* Among all the waits of the ranks in the queue. A rank's edges lie together. */
static const struct edge *find_under_way(const struct graph *graph)
{
	for (size_t i = 0; i < graph->queued; i++) {
		const struct edge *edge = graph->nodes[graph->queue[i]].outward;
		const struct edge *end = graph->edges + graph->edge_count;

		for (int tried = 0;
		     edge < end && edge->from == graph->queue[i] && tried < WAITS_TRIED;
		     edge++, tried++)
			if (is_under_way(graph, edge))
				return edge;
	}
	return NULL;
}

static char *tell_steps(const struct graph *graph)
{
	char *text = NULL;
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));

	for (size_t i = 0; i < graph->queued && i < STEPS_TOLD; i++)
		fprintf(out, "%s%s", i ? "; " : "",
			phrase_wait(graph, graph->nodes[graph->queue[i]].outward).text);
	if (graph->queued > STEPS_TOLD)
		fputs("; and so on", out);
	fclose(out);
	return must_exist(text);
}

static void explain_cycle(struct graph *graph, size_t start)
{
	struct verdict verdict = { .id = "wait-cycle" };
	const struct edge *under_way;
	struct phrase behind = { "" };
	struct rank_list followers;
	char *steps;

	for (size_t at = start; !graph->nodes[at].explained; at = graph->nodes[at].outward->to) {
		enqueue(graph, at);
		*PUSH(verdict.ranks, verdict.rank_count) = rank_at(graph, at);
	}
	under_way = find_under_way(graph);
	steps = tell_steps(graph);
	followers = take_followers(graph);
	verdict.waiting = followers.count;
	if (followers.count)
		phrase_append(&behind, " This holds up %s.", rank_list_text(&followers).text);
	if (under_way) {
		verdict.id = "stuck-transfer";
		verdict.text = must_format(
			"A transfer has not finished, though its peer is ready and polls: %s.%s Unless "
			"it is very large, check the network between the two hosts.",
			phrase_wait(graph, under_way).text, behind.text);
	} else {
		verdict.text = must_format(
			"%zu ranks wait for each other in a cycle: %s.%s Let one of them send before it "
			"receives, or the reverse, and check that the tags agree.",
			verdict.rank_count, steps, behind.text);
	}
	free(steps);
	pronounce(graph, verdict);
}

static void explain_roots(struct graph *graph, bool out_of_action)
{
	for (size_t place = 0; place < graph->job->process_count; place++) {
		size_t i = graph->job->by_rank[place];

		if (graph->nodes[i].inward && !graph->nodes[i].outward &&
		    is_out_of_action(&graph->job->processes[i]) == out_of_action)
			explain_root(graph, i);
	}
}

/* Whoever is still unexplained waits only on others like it, so any walk ends in a cycle. */
static void explain_cycles(struct graph *graph)
{
	for (size_t place = 0; place < graph->job->process_count; place++) {
		size_t at = graph->job->by_rank[place];

		if (graph->nodes[at].explained || !graph->nodes[at].outward)
			continue;
		for (; graph->nodes[at].walk != place + 1; at = graph->nodes[at].outward->to)
			graph->nodes[at].walk = place + 1;
		explain_cycle(graph, at);
	}
}

static const struct transfer *longest_wait(const struct job *job, size_t process)
{
	const struct backlog *backlog = &job->pending->backlogs[process];

	for (size_t i = 0; may_wait(&job->processes[process]) && i < backlog->outstanding_count;
	     i++)
		if (is_held_by(backlog, &backlog->outstanding[i]))
			return &backlog->outstanding[i];
	return NULL;
}

/* Receives from any source make no edges, but if every rank is in one, none is left to send. */
static void explain_standstill(struct graph *graph)
{
	const struct job *job = graph->job;
	struct edge example = { .from = job->by_rank[0] };

	if (job->size < 2 || job->process_count != (size_t)job->size)
		return;
	for (size_t i = 0; i < job->process_count; i++)
		if (!longest_wait(job, i))
			return;
	example.transfer = longest_wait(job, example.from);
	pronounce(graph, (struct verdict){
				 .id = "all-waiting",
				 .waiting = job->process_count,
				 .text = must_format(
					 "All %zu ranks wait and none sends: %s, for one. "
					 "Check that each receive has a send with its tag.",
					 job->process_count, phrase_wait(graph, &example).text),
			 });
}

void waits_judge(struct job *job)
{
	struct graph graph = {
		.job = job,
		.nodes = must_calloc(job->process_count, sizeof(struct node)),
		.queue = must_calloc(job->process_count, sizeof(size_t)),
	};

	build(&graph);
	explain_roots(&graph, true);
	explain_roots(&graph, false);
	explain_cycles(&graph);
	if (!job->pending->verdict_count)
		explain_standstill(&graph);
	free(graph.nodes);
	free(graph.edges);
	free(graph.queue);
}
