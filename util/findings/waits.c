/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/waits.h"

#include <stdlib.h>

#include "util/model/resources.h"

/* Shared memory may need a second for a message of this size, and the record cannot show it move. */
#define LONG_COPY_BYTES (64 << 20)

/* The first node of each kind that a communicator has, or 0. */
struct shared_nodes {
	size_t mismatch;
	size_t still_inside;
	size_t members[2]; /* by rule: node n waits for the first n + 1 members */
	const struct operation **locks;
	size_t lock_count;
};

static struct shared_nodes *shared_of(struct waits *waits, const struct communicator *comm)
{
	return map_intern(&waits->shared, (uintptr_t)comm, sizeof(struct shared_nodes));
}

const struct rank_status *status_of_rank(const struct waits *waits, int rank)
{
	const struct process *process = job_latest_process_of(waits->job, rank);

	return process ? &waits->statuses[index_of(waits->job, process)] : NULL;
}

static size_t node_of_rank(const struct waits *waits, int rank)
{
	const struct rank_status *status = status_of_rank(waits, rank);

	return status ? waits->nodes[status - waits->statuses] : waits->transport;
}

static bool drives_progress(const struct rank_status *status)
{
	return !status || status->state == RANK_WAITING ||
	       (status->state == RANK_FINALIZING && status->since_poll < STUCK_NS);
}

bool is_stalled(const struct waits *waits, const struct operation *operation)
{
	return operation->transfer && operation->match == MATCH_FOUND &&
	       operation->transfer->state != TRANSFER_FAILED &&
	       elapsed(operation->began, waits->moment) >= STUCK_NS &&
	       drives_progress(status_of_rank(waits, operation->peer)) &&
	       !(operation->message && operation->message->is_pending);
}

const struct operation *stalled_transfer_of(const struct waits *waits,
					    const struct operation *operation)
{
	int rank = waits->job->processes[operation->process].rank;
	int peer = operation->message ? operation->message->envelope.from : operation->peer;
	const struct rank_status *other = status_of_rank(waits, peer);

	if (operation->transfer)
		return is_stalled(waits, operation) ? operation : NULL;
	EACH_OPERATION (own, waits->job, operation->process)
		if (own->transfer && (own->peer == peer || own->peer == NO_RANK || !other) &&
		    is_stalled(waits, own))
			return own;
	if (other)
		EACH_OPERATION (theirs, waits->job, (size_t)(other - waits->statuses))
			if (theirs->transfer && theirs->peer == rank && is_stalled(waits, theirs))
				return theirs;
	return NULL;
}

size_t waits_mismatch_node(struct waits *waits, const struct communicator *comm)
{
	struct shared_nodes *shared = shared_of(waits, comm);

	if (!shared->mismatch)
		shared->mismatch = wait_graph_add_node(&waits->graph, WAITS_FOR_ALL, NULL);
	return shared->mismatch;
}

/* A chain, so that ranks in different collectives need no more arcs than there are members. */
static size_t first_members(struct waits *waits, const struct communicator *comm, size_t count,
			    enum wait_rule rule)
{
	size_t *first = &shared_of(waits, comm)->members[rule];

	if (*first)
		return *first + count - 1;
	*first = waits->graph.node_count;
	for (size_t i = 0; i < comm->member_count; i++) {
		wait_graph_add_node(&waits->graph, rule, NULL);
		wait_graph_add_arc(&waits->graph, *first + i,
				   waits->nodes[comm->members[i].process]);
		if (i)
			wait_graph_add_arc(&waits->graph, *first + i, *first + i - 1);
	}
	return *first + count - 1;
}

static size_t any_member(struct waits *waits, const struct communicator *comm)
{
	if (!comm)
		return waits->anyone;
	if (comm->member_count < comm->size || !comm->member_count)
		return waits->transport;
	return first_members(waits, comm, comm->member_count, WAITS_FOR_ANY);
}

/* A collective that all have entered still needs its members to keep calling MPI. */
static size_t members_still_inside(struct waits *waits, const struct communicator *comm)
{
	struct shared_nodes *shared = shared_of(waits, comm);

	if (shared->still_inside)
		return shared->still_inside;
	shared->still_inside = wait_graph_add_node(&waits->graph, WAITS_FOR_ALL, NULL);
	wait_graph_add_arc(&waits->graph, shared->still_inside, waits->transport);
	for (size_t i = 0; i < comm->member_count; i++)
		if (comm->members[i].is_inside &&
		    !drives_progress(&waits->statuses[comm->members[i].process]))
			wait_graph_add_arc(&waits->graph, shared->still_inside,
					   waits->nodes[comm->members[i].process]);
	return shared->still_inside;
}

/* A persistent collective is numbered when it is made. Returns 0 if all have started it as often. */
static size_t members_yet_to_start(struct waits *waits, const struct operation *collective)
{
	const struct communicator *comm = collective->envelope.comm;
	uint64_t key =
		hash_u64(hash_u64((uintptr_t)comm) + collective->number) + collective->starts;
	size_t *node = map_get(&waits->starters, key);

	if (node || !collective->starts)
		return node ? *node : 0;
	node = map_intern(&waits->starters, key, sizeof(*node));
	for (size_t i = 0; i < comm->member_count; i++) {
		EACH_OPERATION (other, waits->job, comm->members[i].process) {
			if (!is_same_collective(other, collective) ||
			    other->starts >= collective->starts)
				continue;
			*node = *node ? *node :
					wait_graph_add_node(&waits->graph, WAITS_FOR_ANY, NULL);
			wait_graph_add_arc(&waits->graph, *node, waits->nodes[other->process]);
		}
	}
	return *node;
}

/* Ranks that differ only in operation or size stay in step afterwards. */
static bool is_mismatched(const struct operation *collective)
{
	const struct mismatch *mismatch = &collective->envelope.comm->mismatch;
	const struct collective_variant *variants = mismatch->variants;

	if (!mismatch->count || variants->collective.signature.call == CALL_Finalize)
		return false;
	return collective->number == mismatch->number ||
	       (collective->number > mismatch->number &&
		(variants[0].collective.signature.call != variants[1].collective.signature.call ||
		 variants[0].collective.signature.root != variants[1].collective.signature.root));
}

/* Where the call does not synchronise, any of the absent members may be the one that it needs. */
static size_t target_of_collective(struct waits *waits, const struct operation *collective)
{
	const struct communicator *comm = collective->envelope.comm;
	unsigned int traits = mpi_calls[collective->call].traits;
	size_t absent = members_before(comm, collective->number);
	const struct comm_member *root =
		map_get(&comm->by_rank_in_comm, (uint64_t)collective->root);

	if (is_mismatched(collective))
		return waits_mismatch_node(waits, comm);
	if (members_yet_to_start(waits, collective))
		return members_yet_to_start(waits, collective);
	if (!absent)
		return members_still_inside(waits, comm);
	if (traits & CALL_FROM_ROOT && root && root->entered < collective->number)
		return waits->nodes[root->process];
	if ((traits & CALL_SYNCHRONISES && comm->kind != COMM_INTER) ||
	    (traits & CALL_TO_ROOT && root && root->process == collective->process))
		return first_members(waits, comm, absent, WAITS_FOR_ALL);
	return comm->member_count < comm->size ? waits->transport :
						 first_members(waits, comm, absent, WAITS_FOR_ANY);
}

static const struct operation *lock_in_the_way(struct waits *waits, const struct operation *call)
{
	const struct shared_nodes *shared = shared_of(waits, call->envelope.comm);

	for (size_t i = 0; call->lock && i < shared->lock_count; i++) {
		const struct operation *lock = shared->locks[i];

		if ((lock->peer == call->peer || lock->peer == NO_RANK || call->peer == NO_RANK) &&
		    (lock->lock == LOCK_EXCLUSIVE || call->lock == LOCK_EXCLUSIVE) &&
		    lock->process != call->process)
			return lock;
	}
	return NULL;
}

/* MPI_Win_lock may return before it has the lock, so a rank that waits on the target has none. */
static void list_held_locks(struct waits *waits, size_t process)
{
	EACH_OPERATION (lock, waits->job, process) {
		struct shared_nodes *shared;
		bool is_awaited = false;

		if (lock->kind != OPERATION_LOCK)
			continue;
		EACH_OPERATION (call, waits->job, process)
			is_awaited |= call->kind == OPERATION_ONE_SIDED && call->waiter &&
				      call->envelope.comm == lock->envelope.comm &&
				      (call->peer == lock->peer || lock->peer == NO_RANK);
		shared = shared_of(waits, lock->envelope.comm);
		if (!is_awaited)
			*PUSH(shared->locks, shared->lock_count) = lock;
	}
}

static enum match match_of(struct waits *waits, const struct operation *operation)
{
	if (operation->kind == OPERATION_UNKNOWN)
		return MATCH_UNSURE;
	if (operation->kind == OPERATION_ONE_SIDED && lock_in_the_way(waits, operation))
		return MATCH_NONE;
	if (operation->kind == OPERATION_COLLECTIVE && !is_mismatched(operation) &&
	    !members_yet_to_start(waits, operation) &&
	    !members_before(operation->envelope.comm, operation->number))
		return MATCH_FOUND;
	return operation->match;
}

static size_t target_of(struct waits *waits, const struct wait *wait)
{
	const struct operation *operation = wait->operation;
	int peer = operation->message ? operation->message->envelope.from : operation->peer;

	if (operation->kind == OPERATION_COLLECTIVE)
		return target_of_collective(waits, operation);
	if (wait->lock)
		return waits->nodes[wait->lock->process];
	if (operation->kind == OPERATION_UNKNOWN ||
	    (operation->match == MATCH_FOUND && drives_progress(status_of_rank(waits, peer))))
		return waits->transport;
	if (peer == NO_RANK && !(operation->transfer && *operation->transfer->peer.address.text))
		return any_member(waits, operation->envelope.comm);
	return node_of_rank(waits, peer);
}

/* Returns the node. Without an operation, the caller gives it its arc. */
static size_t add_wait(struct waits *waits, struct wait model, const struct operation *operation)
{
	const struct rank_status *status = &waits->statuses[model.process];
	struct wait *wait = must_calloc(1, sizeof(*wait));
	size_t node = wait_graph_add_node(&waits->graph, WAITS_FOR_ALL, wait);

	*wait = model;
	wait->operation = operation;
	if (is_in_its_call(wait->thread, status) && wait->thread->stack)
		wait->site = wait->thread->stack->site;
	wait->ns = wait->thread->position ? elapsed(wait->thread->since, status->time) :
		   operation		  ? elapsed(operation->began, status->time) :
					    status->quiet;
	if (!operation)
		return node;
	if (operation->kind == OPERATION_ONE_SIDED)
		wait->lock = lock_in_the_way(waits, operation);
	if (operation->match != MATCH_NONE && !wait->lock &&
	    !(operation->kind == OPERATION_SEND && operation->match == MATCH_UNSURE))
		wait->is_final = false;
	wait_graph_add_arc(&waits->graph, node, target_of(waits, wait));
	return node;
}

bool is_long_copy(const struct operation *operation)
{
	uint64_t bytes = operation->message ? operation->message->bytes : operation->bytes;

	return bytes >= LONG_COPY_BYTES && bytes != SIZE_UNKNOWN;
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

	EACH_OPERATION (operation, waits->job, model.process)
		if (operation->waiter == thread->tid && match_of(waits, operation) < least)
			least = match_of(waits, operation);
	node = wait_graph_add_node(&waits->graph,
				   needs_all && least == MATCH_NONE ? WAITS_FOR_ALL : WAITS_FOR_ANY,
				   NULL);
	EACH_OPERATION (operation, waits->job, model.process)
		if (operation->waiter == thread->tid &&
		    (!needs_all || match_of(waits, operation) == least ||
		     (least == MATCH_UNSURE &&
		      (is_long_copy(operation) || stalled_transfer_of(waits, operation)))))
			wait_graph_add_arc(&waits->graph, node, add_wait(waits, model, operation));
	return node;
}

static void add_mpi_waits(struct waits *waits, size_t process)
{
	const struct liveness *liveness = &waits->job->processes[process].liveness;
	bool is_multiple = waits->job->processes[process].mpi_layer_flags & LAYER_THREAD_MULTIPLE;
	bool can_go_on = is_multiple && elapsed(liveness->threads_blocked,
						waits->statuses[process].time) >= STUCK_NS;

	for (size_t i = 0; i < liveness->thread_count; i++)
		can_go_on |= liveness->threads[i].position == IN_MPI_POLLS;
	for (size_t i = 0; i < liveness->thread_count; i++)
		if (liveness->threads[i].position != OUTSIDE_MPI)
			wait_graph_add_arc(
				&waits->graph, waits->nodes[process],
				add_mpi_thread(waits, (struct wait){ process, &liveness->threads[i],
								     .is_final = !can_go_on }));
}

/* A transfer that a death made fail was outstanding before it. */
static bool is_awaited(const struct waits *waits, const struct operation *operation)
{
	const struct backlog *backlog = &waits->job->processes[operation->process].backlog;
	const struct transfer *transfer = operation->transfer;

	if (!transfer || is_pool(transfer) ||
	    elapsed(operation->began, waits->statuses[operation->process].time) < STUCK_NS ||
	    (transfer->state == TRANSFER_FAILED &&
	     backlog->first_error + POLLING_NS < waits->moment))
		return false;
	/* A receive from oneself is as a rule a way to wake a thread. */
	return operation->peer != waits->job->processes[operation->process].rank;
}

/* Nothing says which transfers a thread polls for, so any one of them may release it. */
static void add_fabric_waits(struct waits *waits, size_t index)
{
	const struct job *job = waits->job;
	const struct process *process = &job->processes[index];
	struct wait model = { .process = index, .thread = waits->statuses[index].thread };
	size_t node = waits->nodes[index], wait;

	EACH_OPERATION (operation, job, index)
		if (is_awaited(waits, operation))
			wait_graph_add_arc(&waits->graph, node, add_wait(waits, model, operation));
	if (waits->graph.nodes[node].first_arc[FORWARD])
		return;
	/* A program with no launcher may have loaded MPI, as HDF5's users do, and not use it. */
	model.is_idle = !(process->mpi && !process->rank_assigned) &&
			!job->processes[index].backlog.watches_counter &&
			!job->processes[index].resources.objects.remote;
	wait = add_wait(waits, model, NULL);
	wait_graph_add_arc(&waits->graph, node, wait);
	wait_graph_add_arc(&waits->graph, wait, waits->anyone);
}

/* The wait does not hang from the rank's own node, since its end would release nobody. */
static void add_finalize_wait(struct waits *waits, size_t process, size_t unfinished)
{
	const struct rank_status *status = &waits->statuses[process];

	if (status->thread->position == IN_MPI_CALL && status->quiet >= STUCK_NS)
		wait_graph_add_arc(
			&waits->graph,
			add_wait(waits,
				 (struct wait){ .process = process, .thread = status->thread },
				 NULL),
			unfinished);
}

void waits_build(struct waits *waits, const struct job *job, uint64_t moment)
{
	struct wait_graph *graph = &waits->graph;
	size_t unfinished, ranks = 0;

	*waits = (struct waits){ .job = job,
				 .moment = moment,
				 .statuses =
					 must_calloc(job->process_count, sizeof(*waits->statuses)),
				 .nodes = must_calloc(job->process_count, sizeof(*waits->nodes)) };
	for (size_t place = 0; place < job->process_count; place++) {
		size_t i = place;

		waits->statuses[i] = rank_status_at(job, i, moment);
		waits->nodes[i] = wait_graph_add_node(
			graph,
			waits->statuses[i].state == RANK_WAITING ? WAITS_FOR_ANY : WAITS_FOR_ALL,
			NULL);
		list_held_locks(waits, i);
	}
	waits->transport = wait_graph_add_node(graph, WAITS_FOR_ALL, NULL);
	waits->anyone = wait_graph_add_node(graph, WAITS_FOR_ANY, NULL);
	unfinished = wait_graph_add_node(graph, WAITS_FOR_ALL, NULL);
	for (size_t i = 0; i < job->process_count; i++) {
		const struct rank_status *status = &waits->statuses[i];

		if (status->waits_in_mpi)
			add_mpi_waits(waits, i);
		else if (status->state == RANK_WAITING)
			add_fabric_waits(waits, i);
		else if (status->state == RANK_FINALIZING)
			add_finalize_wait(waits, i, unfinished);
		if (!is_process_of_its_rank(job, i))
			continue;
		ranks++;
		wait_graph_add_arc(graph, waits->anyone, waits->nodes[i]);
		if (is_in_mpi_run(job, i) && !job->processes[i].liveness.finalize_began)
			wait_graph_add_arc(graph, unfinished, waits->nodes[i]);
	}
	if (!graph->nodes[unfinished].first_arc[FORWARD])
		wait_graph_add_arc(graph, unfinished, waits->transport);
	if (job->size < 2 || ranks < (size_t)job->size || hides_local_traffic(job))
		wait_graph_add_arc(graph, waits->anyone, waits->transport);
}

void waits_free(struct waits *waits)
{
	struct shared_nodes *shared;

	for (size_t i = 0; i < waits->graph.node_count; i++)
		free((void *)waits->graph.nodes[i].data);
	for (size_t at = 0; (shared = map_next(&waits->shared, &at));)
		free((void *)shared->locks);
	map_free_values(&waits->shared);
	map_free_values(&waits->starters);
	wait_graph_free(&waits->graph);
	free(waits->statuses);
	free(waits->nodes);
}
