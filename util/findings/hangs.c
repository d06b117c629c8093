/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds why ranks wait, from the wait-for graph of waits.h. At first only the waiting ranks
 * are taken to be stuck, so any blocked node is due to a deadlock. Next each other enum rank_state,
 * in order, is taken to last for ever, and the ranks in that state are blamed for the nodes that
 * this blocks; they are called absent. Whatever is still unexplained waits for the transport. Each
 * cause claims the nodes that it explains, so that none is reported twice.
 */

#include <stdlib.h>

#include "util/findings/cause.h"
#include "util/model/peers.h"

/* Setting up, or registering memory, may take seconds, and moving much data far longer. */
#define LONG_CALL_NS (10 * NS_PER_S)
#define LONG_TRANSFER_NS (60 * NS_PER_S)
/* Only this many cycles are compared with every rank of the job, since that is slow. */
#define MAX_CYCLES_COMPARED 16

/*
 * Claims the blocked nodes that can be reached from the listed ones, and makes the waits among them
 * the group. A wait is left out if something else can release its rank, unless its transfer is
 * stalled.
 */
static void extend_group(struct cause *cause, enum direction first, enum direction last)
{
	struct node_list *nodes = &cause->nodes;
	struct waits *waits = cause->waits;

	wait_graph_claim(&waits->graph, nodes, first, last);
	cause->group_count = 0;
	for (size_t i = 0; i < nodes->count; i++) {
		const struct wait *wait = waits->graph.nodes[nodes->nodes[i]].data;

		if (wait &&
		    (waits->graph.nodes[wait->status - waits->statuses].blocked ||
		     wait->status->state == RANK_FINALIZING || is_stalled(waits, wait->operation)))
			*PUSH(cause->group, cause->group_count) = wait;
	}
}

static bool is_for_anyone(const struct wait *wait)
{
	if (!wait->operation->process)
		return wait->thread->call != CALL_Finalize;
	return awaits_message(wait->operation) && wait->operation->peer == NO_RANK;
}

/* The best example is a wait for a known peer, then any operation, then any wait that is not idle. */
static int score_as_example(const struct wait *wait)
{
	if (!wait || wait->is_idle)
		return 0;
	return wait->operation->process ? 2 + !is_for_anyone(wait) : 1;
}

/*
 * Returns a cause whose group is what the root waits for, and all that waits for that in turn. A
 * root that waits for nothing is first made to block for ever.
 */
static struct cause claim_group(struct waits *waits, size_t root, enum cause_kind kind)
{
	struct cause cause = { waits->job, kind, .waits = waits };

	if (!waits->graph.nodes[root].blocked) {
		waits->graph.nodes[root].rule = WAITS_FOR_ANY;
		wait_graph_solve(&waits->graph);
	}
	*PUSH(cause.nodes.nodes, cause.nodes.count) = root;
	extend_group(&cause, FORWARD, FORWARD);
	cause.cycle_count = cause.group_count;
	/* Absent ranks for which the same ranks wait share one cause. */
	extend_group(&cause, kind == CAUSE_ABSENT ? FORWARD : BACKWARD, BACKWARD);
	for (size_t i = 0; i < cause.group_count; i++)
		if (score_as_example(cause.group[i]) > score_as_example(cause.wait))
			cause.wait = cause.group[i];
	return cause;
}

static void explain_mismatch(struct waits *waits, struct findings *findings,
			     const struct communicator *comm)
{
	struct cause cause;

	/* If the others still wait for the few that are in MPI_Finalize, those are absent ranks. */
	for (size_t i = 0; i < comm->member_count; i++)
		if (comm->mismatch.variants->collective.signature.call == CALL_Finalize &&
		    comm->members[i].is_inside && comm->members[i].entered == comm->mismatch.number)
			return;
	cause = claim_group(waits, nodes_of_comm(waits, comm)->mismatch, CAUSE_MISMATCH);
	cause.comm = comm;
	cause.verdict.is_proven = cause.wait && cause.wait->is_final;
	cause_report(findings, &cause, blame_minority(&cause, &comm->mismatch));
}

static void blame_cycle(struct cause *cause, bool compares_ranks)
{
	if (is_for_anyone(cause->wait) && cause->kind == CAUSE_CYCLE)
		cause->kind = CAUSE_NO_SENDER;
	if (cause->kind == CAUSE_CYCLE && compares_ranks && !find_rank_behind(cause))
		find_rank_ahead(cause);
	if (cause->kind == CAUSE_CYCLE)
		find_wildcard(cause);
	for (size_t i = 0; i < cause->cycle_count; i++)
		blame(cause, cause->kind, cause->group[i]->status->process->rank, NO_RANK);
	/* A server's threads receive from any source while the other threads have nothing to do. */
	cause->is_harmless = cause->kind == CAUSE_NO_SENDER && !cause->verdict.is_proven &&
			     cause->wait->thread->position == IN_MPI_CALL;
}

static void explain_deadlock(struct waits *waits, struct findings *findings, size_t root)
{
	struct cause cause = claim_group(waits, root, CAUSE_CYCLE);
	struct mismatch mismatch = { 0 };

	cause.verdict.is_proven = true;
	for (size_t i = 0; i < cause.cycle_count; i++)
		cause.verdict.is_proven &= cause.group[i]->is_final;
	if (cause.wait &&
	    (find_kept_lock(&cause) ||
	     !(find_never_started(&cause) || find_flood(&cause) || find_other_envelope(&cause) ||
	       find_other_collective(&cause, &mismatch))))
		blame_cycle(&cause, findings->verdict_count < MAX_CYCLES_COMPARED);
	cause_report(findings, &cause, cause.wait);
	mismatch_free(&mismatch);
}

static bool has_finished(const struct rank_status *status)
{
	return status->state == RANK_EXITED || status->state == RANK_FINALIZING;
}

/* Returns whether the absent ranks hold anyone up, or are stuck themselves. */
static bool blame_absent(struct cause *cause)
{
	const struct waits *waits = cause->waits;
	const struct rank_status *status = cause->status;
	const struct wait *wait = cause->wait;
	const struct link *link;

	for (size_t i = 0; i < cause->nodes.count; i++) {
		size_t node = cause->nodes.nodes[i];

		if (node < waits->job->process_count &&
		    waits->statuses[node].state == status->state)
			blame(cause, CAUSE_ABSENT, waits->job->processes[node].rank, NO_RANK);
	}
	/*
	 * The blame is uncertain if the rank has finished, which it may rightly have done, or is in
	 * an MPI call, which may be waiting for some unknown rank.
	 */
	cause->verdict.is_certain =
		!has_finished(status) && (status->state != RANK_IN_CALL || status->thread->in_call);
	if (status->state == RANK_IN_CALL)
		cause->is_harmless =
			(!wait || !status->thread->in_call) && status->quiet < LONG_CALL_NS;
	else if (status->state == RANK_OUTSIDE)
		cause->is_harmless = wait && wait->ns < 2 * wait->thread->longest_ns;
	else
		cause->is_harmless = status->state > RANK_OUTSIDE;
	if (!wait || !is_for_anyone(wait))
		return wait || (status->state == RANK_IN_CALL && !cause->is_harmless);
	/*
	 * A wait for any source blames a possible sender only if that is the only one, or is dead,
	 * finished or stopped.
	 */
	link = peers_link(waits->job->peers, status->process->rank, wait->status->process->rank);
	return (status->process->mpi || status->process->is_in_mpi_run || (link && link->count)) &&
	       (cause->verdict.rank_count == 1 || status->state <= RANK_STOPPED);
}

static void explain_absent(struct waits *waits, struct findings *findings, size_t root)
{
	struct cause cause = claim_group(waits, root, CAUSE_ABSENT);
	const struct rank_status *status = cause.status = &waits->statuses[root];

	cause.verdict.is_proven = status->state <= RANK_FINALIZING && cause.wait &&
				  cause.wait->is_final && status->process->state != PROCESS_UNKNOWN;
	/* A rank that has finished in good order is not at fault for a message that nobody takes. */
	cause_report(findings, &cause,
		     (has_finished(status) &&
		      (find_never_started(&cause) || find_other_envelope(&cause))) ||
			     blame_absent(&cause));
}

/*
 * Claims the blocked helper nodes, such as a communicator's, that no wait leads to. They would
 * otherwise join unrelated ranks into one group.
 */
static void claim_unused_nodes(struct wait_graph *graph, size_t process_count)
{
	struct node_list used = { 0 };

	for (size_t node = 0; node < graph->node_count; node++)
		if (graph->nodes[node].blocked && !graph->nodes[node].claimed &&
		    (node < process_count || graph->nodes[node].data))
			*PUSH(used.nodes, used.count) = node;
	wait_graph_claim(graph, &used, FORWARD, FORWARD);
	for (size_t node = 0; node < graph->node_count; node++)
		graph->nodes[node].claimed = graph->nodes[node].blocked;
	for (size_t i = 0; i < used.count; i++)
		graph->nodes[used.nodes[i]].claimed = false;
	free(used.nodes);
}

static void explain_state(struct waits *waits, struct findings *findings, enum rank_state state)
{
	for (size_t i = 0; i < waits->job->process_count; i++)
		if (waits->statuses[i].state == state)
			waits->graph.nodes[i].rule = WAITS_FOR_ANY;
	wait_graph_solve(&waits->graph);
	claim_unused_nodes(&waits->graph, waits->job->process_count);
	for (size_t i = 0; i < waits->job->process_count; i++)
		if (waits->statuses[i].state == state && !waits->graph.nodes[i].claimed)
			explain_absent(waits, findings, i);
}

/*
 * Looks for an MPI call whose peers have all done their part. A call on a window or a file may move
 * much data, so it is allowed longer.
 */
static bool find_matched_wait(struct cause *cause)
{
	for (size_t i = 0; i < cause->group_count; i++) {
		const struct wait *wait = cause->group[i];
		const struct communicator *comm = wait->operation->envelope.comm;
		bool moves_much = comm && (comm->kind == COMM_WINDOW || comm->kind == COMM_FILE ||
					   is_long_copy(wait->operation));

		if (wait->thread->position != IN_MPI_CALL ||
		    (comm && comm->member_count < comm->size))
			continue;
		cause->wait = wait;
		cause->operation = wait->operation;
		if (has_wrong_counts(wait->operation))
			cause->kind = CAUSE_COUNTS;
		cause->is_harmless = wait->ns < (moves_much ? LONG_TRANSFER_NS : LONG_CALL_NS) ||
				     wait->ns < 2 * wait->thread->longest_ns;
		return true;
	}
	return false;
}

static void judge(struct waits *waits, struct findings *findings)
{
	const struct job *job = waits->job;
	struct node_list deadlocks;
	struct cause cause;

	waits_build(waits);
	for (size_t i = 0, told = 0; i < job->communicators->count; i++)
		if (job->communicators->list[i]->mismatch.count && told++ < FINDINGS_OF_A_KIND)
			explain_mismatch(waits, findings, job->communicators->list[i]);
	wait_graph_solve(&waits->graph);
	deadlocks = wait_graph_deadlocks(&waits->graph);
	while (deadlocks.count)
		explain_deadlock(waits, findings, deadlocks.nodes[--deadlocks.count]);
	free(deadlocks.nodes);
	for (enum rank_state state = 0; state < RANK_WAITING; state++)
		explain_state(waits, findings, state);
	cause = claim_group(waits, waits->transport, CAUSE_UNEXPLAINED);
	cause_report(findings, &cause,
		     find_flood(&cause) || find_stalled_transfer(&cause) ||
			     find_matched_wait(&cause) || find_other_envelope(&cause));
	waits_free(waits);
}

/*
 * A dead job is judged as it stood at the first death. If that shows no hang, the next death is
 * tried, and then the end of the job.
 */
void find_waits(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	uint64_t latest = common_moment(job), judged = 0;
	const uint64_t moments[] = { deaths.first ? deaths.time : latest,
				     max_u64(deaths.time, deaths.next_time), latest };
	size_t count = findings->count;

	for (size_t i = 0; i < ARRAY_SIZE(moments) && !verdicts_alarm(findings); i++) {
		if (min_u64(moments[i], latest) <= judged)
			continue;
		findings_drop_from(findings, count);
		judged = min_u64(moments[i], latest);
		judge(&(struct waits){ job, judged,
				       .deaths = deaths.first && judged == deaths.time ? &deaths :
											 NULL },
		      findings);
	}
}
