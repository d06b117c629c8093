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

struct diagnosis {
	struct waits waits;
	struct findings *findings;
	const struct deaths *deaths; /* This is NULL unless the graph is that at the first death. */
};

/*
 * Claims the blocked nodes that can be reached from the group, and lists the waits among them. A
 * wait is left out if something else can release its rank, unless its transfer is stalled.
 */
static void extend_group(struct group *group, enum direction first, enum direction last)
{
	struct waits *waits = group->waits;

	wait_graph_claim(&waits->graph, &group->nodes, first, last);
	group->count = 0;
	for (size_t i = 0; i < group->nodes.count; i++) {
		const struct wait *wait = waits->graph.nodes[group->nodes.nodes[i]].data;

		if (wait &&
		    (waits->graph.nodes[wait->status - waits->statuses].blocked ||
		     wait->status->state == RANK_FINALIZING || is_stalled(waits, wait->operation)))
			*PUSH(group->list, group->count) = wait;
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

/* Returns a cause whose group is what the root waits for, and all that waits for that in turn. */
static struct cause claim_group(struct diagnosis *diagnosis, size_t root, enum cause_kind kind)
{
	struct cause cause = { diagnosis->waits.job, kind, .group.waits = &diagnosis->waits };
	struct group *group = &cause.group;

	*PUSH(group->nodes.nodes, group->nodes.count) = root;
	extend_group(group, FORWARD, FORWARD);
	group->cycle_count = group->count;
	/* Absent ranks for which the same ranks wait share one cause. */
	extend_group(group, kind == CAUSE_ABSENT ? FORWARD : BACKWARD, BACKWARD);
	for (size_t i = 0; i < group->count; i++)
		if (score_as_example(group->list[i]) > score_as_example(cause.wait))
			cause.wait = group->list[i];
	cause.deaths = group->count ? diagnosis->deaths : NULL;
	return cause;
}

/* Makes a node that waits for nothing block for ever, and claims the nodes that this blocks. */
static struct cause block_for_good(struct diagnosis *diagnosis, size_t node, enum cause_kind kind)
{
	diagnosis->waits.graph.nodes[node].rule = WAITS_FOR_ANY;
	wait_graph_solve(&diagnosis->waits.graph);
	return claim_group(diagnosis, node, kind);
}

static void conclude(struct diagnosis *diagnosis, struct cause *cause, bool is_found)
{
	int *held = must_calloc(cause->group.count, sizeof(*held));
	size_t count = 0;

	for (size_t i = 0; i < cause->group.count; i++) {
		held[count] = cause->group.list[i]->status->process->rank;
		count += !cause->group.list[i]->is_idle &&
			 !map_get(&cause->named, (uint64_t)held[count]);
	}
	cause->held = rank_list_of(held, count);
	if (is_found)
		cause_report(diagnosis->findings, cause);
	free(held);
	cause_free(cause);
}

static void explain_mismatch(struct diagnosis *diagnosis, const struct communicator *comm)
{
	struct cause cause;

	/* If the others still wait for the few that are in MPI_Finalize, those are absent ranks. */
	for (size_t i = 0; i < comm->member_count; i++)
		if (comm->mismatch.variants->collective.signature.call == CALL_Finalize &&
		    comm->members[i].is_inside && comm->members[i].entered == comm->mismatch.number)
			return;
	cause = block_for_good(diagnosis, nodes_of_comm(&diagnosis->waits, comm)->mismatch,
			       CAUSE_MISMATCH);
	cause.comm = comm;
	cause.verdict.is_proven = cause.wait && cause.wait->is_final;
	conclude(diagnosis, &cause, blame_minority(&cause, &comm->mismatch));
}

static void blame_cycle(struct cause *cause, bool compares_ranks)
{
	if (is_for_anyone(cause->wait) && cause->kind == CAUSE_CYCLE)
		cause->kind = CAUSE_NO_SENDER;
	if (cause->kind == CAUSE_CYCLE && compares_ranks && !find_rank_behind(cause))
		find_rank_ahead(cause);
	for (size_t i = 0; i < cause->group.cycle_count; i++)
		blame(cause, cause->kind, cause->group.list[i]->status->process->rank, NO_RANK);
	/* A server's threads receive from any source while the other threads have nothing to do. */
	cause->is_harmless = cause->kind == CAUSE_NO_SENDER && !cause->verdict.is_proven &&
			     cause->wait->thread->position == IN_MPI_CALL;
}

static void explain_deadlock(struct diagnosis *diagnosis, size_t root)
{
	struct cause cause = claim_group(diagnosis, root, CAUSE_CYCLE);
	bool compares_ranks = diagnosis->findings->verdict_count < MAX_CYCLES_COMPARED;
	struct mismatch mismatch = { 0 };

	cause.verdict.is_proven = true;
	for (size_t i = 0; i < cause.group.cycle_count; i++)
		cause.verdict.is_proven &= cause.group.list[i]->is_final;
	if (cause.wait &&
	    (find_kept_lock(&cause) ||
	     !(find_never_started(&cause) || find_flood(&cause) || find_other_envelope(&cause) ||
	       find_other_collective(&cause, &mismatch))))
		blame_cycle(&cause, compares_ranks);
	conclude(diagnosis, &cause, cause.wait);
	mismatch_free(&mismatch);
}

static bool has_finished(const struct rank_status *status)
{
	return status->state == RANK_EXITED || status->state == RANK_FINALIZING;
}

/* Returns whether the absent ranks hold anyone up, or are stuck themselves. */
static bool blame_absent(const struct waits *waits, struct cause *cause)
{
	const struct rank_status *status = cause->status;
	const struct wait *wait = cause->wait;
	const struct link *link;

	for (size_t i = 0; i < cause->group.nodes.count; i++) {
		size_t node = cause->group.nodes.nodes[i];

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

static void explain_absent(struct diagnosis *diagnosis, size_t root)
{
	struct cause cause = claim_group(diagnosis, root, CAUSE_ABSENT);
	const struct rank_status *status = cause.status = &diagnosis->waits.statuses[root];

	cause.verdict.is_proven = status->state <= RANK_FINALIZING && cause.wait &&
				  cause.wait->is_final && status->process->state != PROCESS_UNKNOWN;
	/* A rank that has finished in good order is not at fault for a message that nobody takes. */
	conclude(diagnosis, &cause,
		 (has_finished(status) &&
		  (find_never_started(&cause) || find_other_envelope(&cause))) ||
			 blame_absent(&diagnosis->waits, &cause));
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

static void explain_state(struct diagnosis *diagnosis, enum rank_state state)
{
	struct waits *waits = &diagnosis->waits;

	for (size_t i = 0; i < waits->job->process_count; i++)
		if (waits->statuses[i].state == state)
			waits->graph.nodes[i].rule = WAITS_FOR_ANY;
	wait_graph_solve(&waits->graph);
	claim_unused_nodes(&waits->graph, waits->job->process_count);
	for (size_t i = 0; i < waits->job->process_count; i++)
		if (waits->statuses[i].state == state && !waits->graph.nodes[i].claimed)
			explain_absent(diagnosis, i);
}

/*
 * Looks for an MPI call whose peers have all done their part. A call on a window or a file may move
 * much data, so it is allowed longer.
 */
static bool find_matched_wait(struct cause *cause)
{
	for (size_t i = 0; i < cause->group.count; i++) {
		const struct wait *wait = cause->group.list[i];
		const struct communicator *comm = wait->operation->envelope.comm;
		bool moves_much = comm && (comm->kind == COMM_WINDOW || comm->kind == COMM_FILE ||
					   is_long_copy(wait->operation));

		if (wait->thread->position != IN_MPI_CALL ||
		    (comm && comm->member_count < comm->size))
			continue;
		cause->wait = wait;
		cause->is_harmless = wait->ns < (moves_much ? LONG_TRANSFER_NS : LONG_CALL_NS) ||
				     wait->ns < 2 * wait->thread->longest_ns;
		return true;
	}
	return false;
}

static void judge(const struct job *job, struct diagnosis *diagnosis, uint64_t moment)
{
	struct waits *waits = &diagnosis->waits;
	struct node_list deadlocks;
	struct cause cause;

	waits_build(waits, job, moment);
	for (size_t i = 0, told = 0; i < job->communicators->count; i++)
		if (job->communicators->list[i]->mismatch.count && told++ < FINDINGS_OF_A_KIND)
			explain_mismatch(diagnosis, job->communicators->list[i]);
	wait_graph_solve(&waits->graph);
	deadlocks = wait_graph_deadlocks(&waits->graph);
	while (deadlocks.count)
		explain_deadlock(diagnosis, deadlocks.nodes[--deadlocks.count]);
	free(deadlocks.nodes);
	for (enum rank_state state = 0; state < RANK_WAITING; state++)
		explain_state(diagnosis, state);
	cause = block_for_good(diagnosis, waits->transport, CAUSE_UNEXPLAINED);
	conclude(diagnosis, &cause,
		 find_flood(&cause) || find_stalled_transfer(&cause) || find_matched_wait(&cause) ||
			 find_other_envelope(&cause));
	waits_free(waits);
}

/*
 * A dead job is judged as it stood at the first death. If that shows no hang, the next death is
 * tried, and then the end of the job.
 */
void find_waits(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	struct diagnosis diagnosis = { .findings = findings };
	uint64_t latest = common_moment(job), judged = 0;
	const uint64_t moments[] = { deaths.first ? deaths.time : latest,
				     max_u64(deaths.time, deaths.next_time), latest };
	size_t count = findings->count;

	for (size_t i = 0; i < ARRAY_SIZE(moments) && !verdicts_alarm(findings); i++) {
		if (min_u64(moments[i], latest) <= judged)
			continue;
		findings_drop_from(findings, count);
		judged = min_u64(moments[i], latest);
		diagnosis.deaths = deaths.first && judged == deaths.time ? &deaths : NULL;
		judge(job, &diagnosis, judged);
	}
}
