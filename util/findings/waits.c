/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/waits.h"

#include <stdlib.h>

/* Shared memory may need a second for a message of this size, and the record cannot show it move. */
#define LONG_COPY_BYTES (64 << 20)
#define NO_WAITER SIZE_MAX

static const struct operation no_operation = { .peer = NO_RANK,
					       .partner = NO_RANK,
					       .match = MATCH_UNSURE };

static size_t add_node(struct waits *waits, enum wait_rule rule)
{
	return wait_graph_add_node(&waits->graph, rule, NULL);
}

/* Returns NULL if the rank left no record. */
static const struct rank_status *status_of_rank(const struct waits *waits, int rank)
{
	const struct process *process = job_latest_process_of(waits->job, rank);

	return process ? &waits->statuses[index_of(waits->job, process)] : NULL;
}

static bool drives_progress(const struct rank_status *status)
{
	return !status || status->state == RANK_WAITING ||
	       (status->state == RANK_FINALIZING && status->since_poll < STUCK_NS);
}

bool is_long_copy(const struct operation *operation)
{
	uint64_t bytes = operation->message ? operation->message->bytes : operation->bytes;

	return bytes >= LONG_COPY_BYTES && bytes != SIZE_UNKNOWN;
}

bool is_stalled(const struct waits *waits, const struct operation *operation)
{
	return operation->transfer && operation->match == MATCH_FOUND && !operation->is_inactive &&
	       elapsed(operation->began, waits->moment) >= STUCK_NS &&
	       drives_progress(status_of_rank(waits, operation->peer)) &&
	       !(operation->message && operation->message->is_pending);
}

const struct operation *stalled_transfer_of(const struct waits *waits, const struct operation *own)
{
	const struct process *partner = job_latest_process_of(waits->job, own->partner);

	if (own->transfer || !own->process)
		return is_stalled(waits, own) ? own : NULL;
	EACH_OPERATION (transfer, own->process)
		if ((!partner || transfer->peer == own->partner || transfer->peer == NO_RANK) &&
		    is_stalled(waits, transfer))
			return transfer;
	if (partner)
		EACH_OPERATION (transfer, partner)
			if (transfer->peer == own->process->rank && is_stalled(waits, transfer))
				return transfer;
	return NULL;
}

/* Returns whether the transport can explain why an operation that may be matched has not ended. */
static bool is_under_way(const struct waits *waits, const struct operation *own)
{
	return is_long_copy(own) || stalled_transfer_of(waits, own);
}

const struct comm_nodes *nodes_of_comm(struct waits *waits, const struct communicator *comm)
{
	struct comm_nodes *nodes = map_intern(&waits->comm_nodes, comm->key, sizeof(*nodes));
	struct wait_graph *graph = &waits->graph;

	if (nodes->mismatch)
		return nodes;
	nodes->mismatch = add_node(waits, WAITS_FOR_ALL);
	nodes->inside = add_node(waits, WAITS_FOR_ALL);
	nodes->chains = graph->node_count;
	wait_graph_add_arc(graph, nodes->inside, waits->transport);
	for (size_t i = 0; i < comm->member_count; i++) {
		size_t member = index_of(waits->job, comm->members[i].process);

		if (comm->members[i].is_inside && !drives_progress(&waits->statuses[member]))
			wait_graph_add_arc(graph, nodes->inside, member);
		for (enum wait_rule rule = WAITS_FOR_ALL; rule <= WAITS_FOR_ANY; rule++) {
			size_t link = add_node(waits, rule);

			wait_graph_add_arc(graph, link, member);
			if (i)
				wait_graph_add_arc(graph, link, link - 2);
		}
	}
	return nodes;
}

/*
 * Returns the node that waits by the rule for the communicator's first count members. A member that
 * left no record may end an OR wait, which is then left to the transport node.
 */
static size_t first_members(struct waits *waits, const struct communicator *comm, size_t count,
			    enum wait_rule rule)
{
	if (!count || (rule == WAITS_FOR_ANY && comm->member_count < comm->size))
		return waits->transport;
	return nodes_of_comm(waits, comm)->chains + 2 * (count - 1) + rule;
}

/* Where the call does not synchronise, any of the absent members may be the one that it needs. */
static size_t target_of_collective(struct waits *waits, const struct operation *collective)
{
	const struct communicator *comm = collective->envelope.comm;
	const struct comm_member *root =
		map_get(&comm->by_rank_in_comm, (uint64_t)collective->root);
	unsigned int traits = mpi_calls[collective->call].traits;
	bool needs_all = (traits & CALL_SYNCHRONISES && comm->kind != COMM_INTER) ||
			 (traits & CALL_TO_ROOT && root && root->process == collective->process);

	if (is_mismatched(collective))
		return nodes_of_comm(waits, comm)->mismatch;
	if (collective->match == MATCH_FOUND)
		return nodes_of_comm(waits, comm)->inside;
	if (traits & CALL_FROM_ROOT && root && root->entered < collective->number)
		return index_of(waits->job, root->process);
	return first_members(waits, comm, members_before(comm, collective->number),
			     needs_all ? WAITS_FOR_ALL : WAITS_FOR_ANY);
}

static size_t target_of(struct waits *waits, const struct operation *operation)
{
	const struct rank_status *partner = status_of_rank(waits, operation->partner);
	const struct communicator *comm = operation->envelope.comm;

	if (operation->obstacle)
		return index_of(waits->job, operation->obstacle->process);
	if (operation->kind == OPERATION_COLLECTIVE && operation->partner == NO_RANK)
		return target_of_collective(waits, operation);
	if (operation->kind == OPERATION_UNKNOWN ||
	    ((operation->match == MATCH_FOUND ||
	      (operation->message && is_under_way(waits, operation))) &&
	     drives_progress(partner)))
		return waits->transport;
	if (operation->partner != NO_RANK ||
	    (operation->transfer && *operation->transfer->peer.address.text))
		return partner ? index_of(waits->job, partner->process) : waits->transport;
	return comm ? first_members(waits, comm, comm->member_count, WAITS_FOR_ANY) : waits->anyone;
}

/* Adds the node of a wait for an operation, between the waiter's node and the target. */
static void add_wait(struct waits *waits, size_t waiter, struct wait wait,
		     const struct operation *operation, size_t target)
{
	struct wait *copy = must_calloc(1, sizeof(*copy));
	size_t node = wait_graph_add_node(&waits->graph, WAITS_FOR_ALL, copy);
	uint64_t since = wait.thread->position ? wait.thread->since : operation->began;

	wait.operation = operation;
	if (wait.thread->stack && wait.thread->stack->site &&
	    is_in_its_call(wait.thread, wait.status))
		wait.stack = wait.thread->stack;
	wait.ns = since ? elapsed(since, wait.status->time) : wait.status->quiet;
	/*
	 * A small message moves at once. So a send that still blocks must be waiting for its receive,
	 * and a receive must have lost its message to a wildcard.
	 */
	wait.is_final &= operation->match == MATCH_NONE ||
			 (operation->match == MATCH_UNSURE &&
			  (operation->kind == OPERATION_SEND ||
			   (operation->message && target != waits->transport)));
	*copy = wait;
	wait_graph_add_arc(&waits->graph, node, target);
	if (waiter != NO_WAITER)
		wait_graph_add_arc(&waits->graph, waiter, node);
}

/*
 * The record does not say which requests of an MPI_Waitall are over. It waits for all that are
 * certainly unmatched. With none of those, it waits for at least one of the doubtful ones, and
 * with none of either, for one of the matched.
 */
static size_t add_mpi_thread(struct waits *waits, struct wait model)
{
	const struct thread_state *thread = model.thread;
	bool needs_all = thread->position == IN_MPI_CALL ?
				 !(mpi_calls[thread->call].traits & CALL_ANY) :
				 thread->call == CALL_Testall;
	enum match least = MATCH_FOUND;
	size_t node;

	EACH_OPERATION (own, model.status->process)
		if (own->waiter == thread->tid && own->match < least)
			least = own->match;
	node = add_node(waits, needs_all && least == MATCH_NONE ? WAITS_FOR_ALL : WAITS_FOR_ANY);
	EACH_OPERATION (own, model.status->process)
		if (own->waiter == thread->tid &&
		    (!needs_all || own->match == least ||
		     (least == MATCH_UNSURE && is_under_way(waits, own))))
			add_wait(waits, node, model, own, target_of(waits, own));
	return node;
}

static void add_mpi_waits(struct waits *waits, size_t node, struct wait model)
{
	const struct process *process = model.status->process;

	model.is_final = !(process->mpi_layer_flags & LAYER_THREAD_MULTIPLE) ||
			 elapsed(process->liveness.threads_blocked, model.status->time) < STUCK_NS;
	EACH_THREAD_OF (thread, process)
		model.is_final &= thread->position != IN_MPI_POLLS;
	EACH_THREAD_OF (thread, process) {
		model.thread = thread;
		if (thread->position != OUTSIDE_MPI)
			wait_graph_add_arc(&waits->graph, node, add_mpi_thread(waits, model));
	}
}

/*
 * Nothing says which libfabric transfers a thread polls for, so any one of them may release it. A
 * transfer that failed because a rank died still counts, since it was outstanding until then. One
 * from the rank to itself is only a way to wake a thread, and does not count.
 */
static void add_fabric_waits(struct waits *waits, size_t node, struct wait model)
{
	const struct process *process = model.status->process;
	bool failed_since = process->backlog.first_error + POLLING_NS >= waits->moment;

	EACH_OPERATION (own, process)
		if (own->transfer && !is_pool(own->transfer) && own->peer != process->rank &&
		    elapsed(own->began, model.status->time) >= STUCK_NS &&
		    (!own->is_inactive || failed_since))
			add_wait(waits, node, model, own, target_of(waits, own));
	/* A program with no launcher may have loaded MPI, as HDF5's users do, and not use it. */
	model.is_idle = !(process->mpi && !process->rank_assigned) &&
			!process->backlog.watches_counter && !process->resources.objects.remote;
	if (!waits->graph.nodes[node].first_arc[FORWARD])
		add_wait(waits, node, model, &no_operation, waits->anyone);
}

void waits_build(struct waits *waits)
{
	const struct job *job = waits->job;
	struct rank_status *statuses = must_calloc(job->process_count, sizeof(*statuses));
	struct wait_graph *graph = &waits->graph;
	size_t unfinished, ranks = 0;

	waits->statuses = statuses;
	for (size_t i = 0; i < job->process_count; i++) {
		statuses[i] = rank_status_at(&job->processes[i], waits->moment);
		add_node(waits, statuses[i].state == RANK_WAITING ? WAITS_FOR_ANY : WAITS_FOR_ALL);
	}
	waits->transport = add_node(waits, WAITS_FOR_ALL);
	waits->anyone = add_node(waits, WAITS_FOR_ANY);
	unfinished = add_node(waits, WAITS_FOR_ALL);
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];
		struct wait model = { &statuses[i], .thread = statuses[i].thread };

		if (statuses[i].waits_in_mpi)
			add_mpi_waits(waits, i, model);
		else if (statuses[i].state == RANK_WAITING)
			add_fabric_waits(waits, i, model);
		/* No arc leads to a wait in MPI_Finalize, since its end would release nobody. */
		else if (statuses[i].state == RANK_FINALIZING && statuses[i].quiet >= STUCK_NS &&
			 model.thread->position == IN_MPI_CALL)
			add_wait(waits, NO_WAITER, model, &no_operation, unfinished);
		if (job_latest_process_of(job, process->rank) != process)
			continue;
		ranks++;
		wait_graph_add_arc(graph, waits->anyone, i);
		if (process->is_in_mpi_run && !process->liveness.finalize_began)
			wait_graph_add_arc(graph, unfinished, i);
	}
	if (!graph->nodes[unfinished].first_arc[FORWARD])
		wait_graph_add_arc(graph, unfinished, waits->transport);
	if (job->size < 2 || ranks < (size_t)job->size || hides_local_traffic(job))
		wait_graph_add_arc(graph, waits->anyone, waits->transport);
}

void waits_free(struct waits *waits)
{
	map_free_values(&waits->comm_nodes);
	wait_graph_free(&waits->graph);
	free(waits->statuses);
}
