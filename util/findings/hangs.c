/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Why ranks wait. At first only the ranks that wait are taken to be stuck, and whatever the graph
 * then blocks is a deadlock. Next each other state is taken to last for ever, the gravest first,
 * and takes the blame for what that blocks. What still waits after that waits for the transport.
 * A dead job is judged as it stood at the first death, and else at the next.
 */

#include <stdlib.h>

#include "util/findings/cause.h"
#include "util/model/peers.h"

/* Setting up, or registering memory, may take seconds, and moving much data far longer. */
#define LONG_CALL_NS (10 * NS_PER_S)
#define LONG_TRANSFER_NS (60 * NS_PER_S)
/* Each is compared with every rank of the job. */
#define CYCLES_COMPARED 16

struct diagnosis {
	struct waits waits;
	struct findings *findings;
	const struct deaths *deaths; /* NULL unless the moment is that of the first */
	size_t *marks; /* by process: the number of the last cause that counted it */
	size_t cause_count;
};

static int rank_of(const struct diagnosis *diagnosis, size_t process)
{
	return diagnosis->waits.job->processes[process].rank;
}

/* An operation holds its rank up only if nothing else can release the rank. */
static void collect_waits(struct group *group, const struct node_list *nodes, size_t first)
{
	const struct waits *waits = group->waits;

	for (size_t i = first; i < nodes->count; i++) {
		const struct wait *wait = waits->graph.nodes[nodes->nodes[i]].data;

		if (wait && (waits->graph.nodes[waits->nodes[wait->process]].blocked ||
			     waits->statuses[wait->process].state == RANK_FINALIZING ||
			     (wait->operation && is_stalled(waits, wait->operation))))
			*PUSH(group->list, group->count) = wait;
	}
}

/* The group of all that waits for one node, which is now taken to last for ever. */
static struct group group_behind(struct diagnosis *diagnosis, size_t node)
{
	struct wait_graph *graph = &diagnosis->waits.graph;
	struct group group = { .waits = &diagnosis->waits };
	struct node_list nodes = { 0 };

	graph->nodes[node].rule = WAITS_FOR_ANY;
	wait_graph_solve(graph);
	*PUSH(nodes.nodes, nodes.count) = node;
	wait_graph_claim(graph, &nodes, BACKWARD, BACKWARD);
	collect_waits(&group, &nodes, 0);
	free(nodes.nodes);
	return group;
}

static void conclude(struct diagnosis *diagnosis, const struct group *group, struct cause *cause)
{
	const struct waits *waits = &diagnosis->waits;
	size_t mark = ++diagnosis->cause_count, count = 0;
	int *held = must_calloc(group->count, sizeof(*held));

	for (size_t i = 0; i < cause->rank_count; i++)
		if (status_of_rank(waits, cause->ranks[i]))
			diagnosis->marks[status_of_rank(waits, cause->ranks[i]) - waits->statuses] =
				mark;
	for (size_t i = 0; i < group->count; i++) {
		size_t process = group->list[i]->process;

		if (diagnosis->marks[process] != mark && !group->list[i]->is_idle)
			held[count++] = rank_of(diagnosis, process);
		diagnosis->marks[process] = mark;
	}
	cause->held = rank_list_of(held, count);
	cause->deaths = group->count ? diagnosis->deaths : NULL;
	cause->moment = waits->moment;
	cause_report(waits->job, diagnosis->findings, cause);
	free(held);
}

static bool is_for_anyone(const struct wait *wait)
{
	const struct operation *operation = wait->operation;

	return operation ? operation->peer == NO_RANK && (operation->kind == OPERATION_RECEIVE ||
							  operation->kind == OPERATION_PROBE) :
			   wait->thread->call != CALL_Finalize;
}

/* The wait that tells most: the nearest one for a known peer, else the nearest. NULL if all idle. */
static const struct wait *example_of(const struct group *group)
{
	const struct wait *example = NULL;

	for (size_t i = 0; i < group->count; i++) {
		const struct wait *wait = group->list[i];

		if (wait->operation && !is_for_anyone(wait))
			return wait;
		if (!wait->is_idle && (!example || (wait->operation && !example->operation)))
			example = wait;
	}
	return example;
}

static void explain_mismatch(struct diagnosis *diagnosis, const struct communicator *comm)
{
	struct cause cause = { .kind = CAUSE_MISMATCH, .comm = comm };
	struct group group;

	/* The graph explains the ranks that wait for a few in MPI_Finalize. */
	for (size_t i = 0; i < comm->member_count; i++)
		if (comm->mismatch.variants->collective.signature.call == CALL_Finalize &&
		    comm->members[i].is_inside && comm->members[i].entered == comm->mismatch.number)
			return;
	group = group_behind(diagnosis, waits_mismatch_node(&diagnosis->waits, comm));
	cause.wait = example_of(&group);
	cause.is_proven = cause.wait && cause.wait->is_final;
	blame_minority(&cause, &comm->mismatch);
	conclude(diagnosis, &group, &cause);
	free((void *)group.list);
}

/* Ranks that wait in one collective are one step. */
static void list_steps(const struct group *group, struct cause *cause)
{
	for (size_t i = 0; i < group->cycle_count && cause->step_count < STEPS_TOLD; i++) {
		const struct wait *wait = group->list[i];
		bool is_new = true;

		for (size_t j = 0; j < cause->step_count; j++)
			is_new &= cause->steps[j]->process != wait->process &&
				  !(wait->operation &&
				    wait->operation->kind == OPERATION_COLLECTIVE &&
				    cause->steps[j]->site == wait->site);
		if (is_new)
			cause->steps[cause->step_count++] = wait;
	}
}

static void list_cycle(struct diagnosis *diagnosis, const struct group *group, struct cause *cause)
{
	size_t mark = ++diagnosis->cause_count;

	for (size_t i = 0; i < group->cycle_count; i++) {
		size_t process = group->list[i]->process;

		if (diagnosis->marks[process] != mark)
			cause_add_rank(cause, rank_of(diagnosis, process));
		diagnosis->marks[process] = mark;
	}
}

static void explain_cycle(struct diagnosis *diagnosis, const struct group *group)
{
	struct cause cause = { .kind = CAUSE_CYCLE, .wait = example_of(group), .is_proven = true };
	struct mismatch mismatch = { 0 };

	if (!cause.wait)
		return;
	for (size_t i = 0; i < group->cycle_count; i++)
		cause.is_proven &= group->list[i]->is_final;
	list_steps(group, &cause);
	if (find_kept_lock(group, &cause)) {
		list_cycle(diagnosis, group, &cause);
	} else if (!find_never_started(group, &cause) && !find_flood(group, &cause) &&
		   !find_other_envelope(group, &cause) &&
		   !find_other_collective(group, &cause, &mismatch)) {
		if (is_for_anyone(cause.wait))
			cause.kind = CAUSE_NO_SENDER;
		else if (diagnosis->findings->verdict_count < CYCLES_COMPARED &&
			 !find_rank_behind(group, &cause))
			find_rank_ahead(group, &cause);
		list_cycle(diagnosis, group, &cause);
		/* Servers' threads wait so while the others have nothing to do. */
		cause.is_harmless = cause.kind == CAUSE_NO_SENDER && !cause.is_proven &&
				    cause.wait->thread->position == IN_MPI_CALL;
	}
	conclude(diagnosis, group, &cause);
	mismatch_free(&mismatch);
}

static void explain_deadlocks(struct diagnosis *diagnosis)
{
	struct wait_graph *graph = &diagnosis->waits.graph;
	struct node_list deadlocks;

	wait_graph_solve(graph);
	deadlocks = wait_graph_deadlocks(graph);
	for (size_t i = 0; i < deadlocks.count; i++) {
		struct group group = { .waits = &diagnosis->waits };
		struct node_list nodes = { 0 };
		size_t cycle_nodes;

		*PUSH(nodes.nodes, nodes.count) = deadlocks.nodes[i];
		wait_graph_claim(graph, &nodes, FORWARD, FORWARD);
		collect_waits(&group, &nodes, 0);
		group.cycle_count = group.count;
		cycle_nodes = nodes.count;
		wait_graph_claim(graph, &nodes, BACKWARD, BACKWARD);
		collect_waits(&group, &nodes, cycle_nodes);
		explain_cycle(diagnosis, &group);
		free((void *)group.list);
		free(nodes.nodes);
	}
	free(deadlocks.nodes);
}

/* A wait for anyone points at a rank only if that one is gone, or is the only one to have sent. */
static bool points_at_absent(const struct job *job, const struct cause *cause)
{
	const struct link *link = peers_link(job->peers, job->processes[cause->process].rank,
					     job->processes[cause->wait->process].rank);
	bool is_known = job->processes[cause->process].mpi || is_in_mpi_run(job, cause->process) ||
			(link && link->count);

	return !is_for_anyone(cause->wait) ||
	       (is_known && (cause->rank_count == 1 || cause->status->state <= RANK_STOPPED));
}

static bool is_harmless(const struct cause *cause)
{
	const struct rank_status *status = cause->status;
	bool is_usual = cause->wait && cause->wait->ns < 2 * cause->wait->thread->longest_ns;

	if (status->state == RANK_IN_CALL)
		return (!cause->wait || !status->thread->in_call) && status->quiet < LONG_CALL_NS;
	return status->state > RANK_OUTSIDE || (status->state == RANK_OUTSIDE && is_usual);
}

/* The nodes are ranks in one state, and all that wait for them. */
static void explain_absent(struct diagnosis *diagnosis, const struct node_list *nodes)
{
	struct waits *waits = &diagnosis->waits;
	size_t process = nodes->nodes[0];
	struct cause cause = { .kind = CAUSE_ABSENT,
			       .process = process,
			       .status = &waits->statuses[process],
			       .is_ordered = true };
	enum rank_state state = cause.status->state;
	bool has_finished = state == RANK_EXITED || state == RANK_FINALIZING;
	struct group group = { .waits = waits };

	collect_waits(&group, nodes, 0);
	cause.wait = example_of(&group);
	cause.is_proven = state <= RANK_FINALIZING && cause.wait && cause.wait->is_final &&
			  waits->job->processes[process].state != PROCESS_UNKNOWN;
	/* A rank that has finished in good order is not at fault for a message that nobody takes. */
	if (!has_finished ||
	    (!find_never_started(&group, &cause) && !find_other_envelope(&group, &cause))) {
		for (size_t i = 0; i < nodes->count; i++)
			if (nodes->nodes[i] < waits->job->process_count &&
			    waits->statuses[nodes->nodes[i]].state == state)
				cause_add_rank(&cause, waits->job->processes[nodes->nodes[i]].rank);
		cause.is_certain = !has_finished;
		cause.is_harmless = is_harmless(&cause);
	}
	if (cause.kind != CAUSE_ABSENT ||
	    (cause.wait ? points_at_absent(waits->job, &cause) :
			  state == RANK_IN_CALL && !cause.is_harmless))
		conclude(diagnosis, &group, &cause);
	else
		free(cause.ranks);
	free((void *)group.list);
}

/* Nodes that no operation leads to would join ranks that have nothing to do with each other. */
static void claim_unused_nodes(struct wait_graph *graph, size_t rank_count)
{
	struct node_list used = { 0 };

	for (size_t node = 0; node < graph->node_count; node++)
		if (graph->nodes[node].blocked && !graph->nodes[node].claimed &&
		    (node < rank_count || graph->nodes[node].data))
			*PUSH(used.nodes, used.count) = node;
	wait_graph_claim(graph, &used, FORWARD, FORWARD);
	for (size_t node = 0; node < graph->node_count; node++)
		graph->nodes[node].claimed = graph->nodes[node].blocked;
	for (size_t i = 0; i < used.count; i++)
		graph->nodes[used.nodes[i]].claimed = false;
	free(used.nodes);
}

static void explain_state(struct diagnosis *diagnosis, enum rank_state state)
{
	const struct job *job = diagnosis->waits.job;
	struct wait_graph *graph = &diagnosis->waits.graph;
	struct node_list absent = { 0 };

	for (size_t node = 0; node < job->process_count; node++) {
		if (diagnosis->waits.statuses[node].state == state) {
			graph->nodes[node].rule = WAITS_FOR_ANY;
			*PUSH(absent.nodes, absent.count) = node;
		}
	}
	if (!absent.count)
		return;
	wait_graph_solve(graph);
	claim_unused_nodes(graph, job->process_count);
	for (size_t i = 0; i < absent.count; i++) {
		struct node_list nodes = { 0 };

		if (graph->nodes[absent.nodes[i]].claimed)
			continue;
		*PUSH(nodes.nodes, nodes.count) = absent.nodes[i];
		wait_graph_claim(graph, &nodes, FORWARD, BACKWARD);
		explain_absent(diagnosis, &nodes);
		free(nodes.nodes);
	}
	free(absent.nodes);
}

/* The wait of an MPI call whose peers have done their part, or NULL. */
static const struct wait *find_matched_wait(const struct group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		const struct operation *operation = group->list[i]->operation;
		const struct communicator *comm = operation ? operation->envelope.comm : NULL;

		if (group->list[i]->thread->position == IN_MPI_CALL &&
		    !(comm && comm->member_count < comm->size))
			return group->list[i];
	}
	return NULL;
}

/* A call on a window or a file may finish any amount of earlier work. */
static uint64_t time_allowed(const struct wait *wait)
{
	const struct operation *operation = wait->operation;
	const struct communicator *comm = operation ? operation->envelope.comm : NULL;
	bool moves_much = comm && (comm->kind == COMM_WINDOW || comm->kind == COMM_FILE ||
				   is_long_copy(operation));

	return max_u64(moves_much ? LONG_TRANSFER_NS : LONG_CALL_NS, 2 * wait->thread->longest_ns);
}

static void explain_transport(struct diagnosis *diagnosis)
{
	struct group group = group_behind(diagnosis, diagnosis->waits.transport);
	struct cause cause = { .kind = CAUSE_UNEXPLAINED, .wait = find_matched_wait(&group) };

	if (find_flood(&group, &cause) || find_stalled_transfer(&group, &cause) ||
	    (!cause.wait && find_other_envelope(&group, &cause))) {
		conclude(diagnosis, &group, &cause);
	} else if (cause.wait) {
		cause.is_harmless = cause.wait->ns < time_allowed(cause.wait);
		conclude(diagnosis, &group, &cause);
	}
	free((void *)group.list);
}

/* Returns whether ranks wait, and that is cause for alarm. */
static bool judge(const struct job *job, struct findings *findings, const struct deaths *deaths,
		  uint64_t moment)
{
	struct diagnosis diagnosis = {
		.findings = findings,
		.deaths = deaths->first && moment == deaths->time ? deaths : NULL,
		.marks = must_calloc(job->process_count, sizeof(*diagnosis.marks)),
	};
	size_t mismatches = 0;

	waits_build(&diagnosis.waits, job, moment);
	for (size_t i = 0; i < job->communicators->count && mismatches < FINDINGS_OF_A_KIND; i++) {
		if (job->communicators->list[i]->mismatch.count) {
			explain_mismatch(&diagnosis, job->communicators->list[i]);
			mismatches++;
		}
	}
	explain_deadlocks(&diagnosis);
	for (enum rank_state state = 0; state < RANK_WAITING; state++)
		explain_state(&diagnosis, state);
	explain_transport(&diagnosis);
	waits_free(&diagnosis.waits);
	free(diagnosis.marks);
	return verdicts_alarm(findings);
}

void find_waits(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	uint64_t latest = common_moment(job), judged = 0;
	const uint64_t moments[] = { deaths.first ? deaths.time : latest,
				     max_u64(deaths.time, deaths.next_time), latest };
	size_t count = findings->count;

	for (size_t i = 0; i < ARRAY_SIZE(moments); i++) {
		if (min_u64(moments[i], latest) <= judged)
			continue;
		findings_drop_from(findings, count);
		judged = min_u64(moments[i], latest);
		if (judge(job, findings, &deaths, judged))
			return;
	}
}
