/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The facts, beside the graph, that tell which of a group's waiting ranks to look at. */

#include "util/analysis/balance.h"
#include "util/findings/cause.h"

/* Fewer unexpected messages fill no provider's buffers. */
#define FLOOD_MESSAGES 256
/* Each is compared with all that its rank or its peer has outstanding. */
#define WAITS_TRIED 64

static int rank_of(const struct group *group, size_t process)
{
	return group->waits->job->processes[process].rank;
}

void cause_add_rank(struct cause *cause, int rank)
{
	if (rank != NO_RANK && (!cause->rank_count || cause->ranks[0] != rank))
		*PUSH(cause->ranks, cause->rank_count) = rank;
}

static bool blame(struct cause *cause, enum cause_kind kind, const struct wait *wait, int first,
		  int second)
{
	cause->kind = kind;
	cause->wait = wait;
	cause_add_rank(cause, first);
	cause_add_rank(cause, second);
	return true;
}

/* The ranks behind a cycle wait for it, whatever else is wrong with them. */
static size_t waits_to_try(const struct group *group)
{
	return min_u64(group->cycle_count ? group->cycle_count : group->count, WAITS_TRIED);
}

static bool receives(const struct operation *operation)
{
	return operation &&
	       (operation->kind == OPERATION_RECEIVE || operation->kind == OPERATION_PROBE);
}

static bool would_end(const struct operation *request, const struct operation *awaited)
{
	const struct operation *send = receives(request) ? awaited : request;
	const struct operation *receive = receives(request) ? request : awaited;

	if (awaited->kind == OPERATION_COLLECTIVE)
		return is_same_collective(request, awaited);
	return send->kind == OPERATION_SEND && receives(receive) &&
	       send->envelope.to == receive->envelope.to &&
	       !envelope_differences(&receive->envelope, &send->envelope);
}

static const struct operation *never_started_for(const struct job *job, size_t process,
						 const struct operation *awaited)
{
	EACH_OPERATION (request, job, process)
		if (request->is_inactive && !request->starts && would_end(request, awaited))
			return request;
	return NULL;
}

bool find_never_started(const struct group *group, struct cause *cause)
{
	const struct job *job = group->waits->job;

	for (size_t i = 0; i < waits_to_try(group); i++) {
		const struct operation *awaited = group->list[i]->operation;
		const struct process *peer;

		if (!awaited || !awaited->envelope.comm)
			continue;
		peer = job_latest_process_of(job, awaited->peer);
		if (peer)
			cause->operation = never_started_for(job, index_of(job, peer), awaited);
		for (size_t any = 0; !peer && !cause->operation && any < job->process_count; any++)
			cause->operation = never_started_for(job, any, awaited);
		if (cause->operation)
			return blame(cause, CAUSE_NEVER_STARTED, group->list[i],
				     rank_of(group, cause->operation->process),
				     rank_of(group, awaited->process));
	}
	return false;
}

/*
 * The unexpected message that is most like a receive. One from another source counts only if it is
 * the only one, since a rank that gathers in order waits beside the others' messages.
 */
static const struct message *nearest_message(const struct job *job, const struct operation *receive,
					     unsigned int *least)
{
	struct message *end, *message = messages_between(job, NO_RANK, receive->envelope.to, &end);
	const struct message *nearest = NULL;
	uint64_t count = 0;

	*least = OTHER_SOURCE + 1;
	for (; message != end; message++) {
		unsigned int differences =
			envelope_differences(&receive->envelope, &message->envelope);

		count += differences == OTHER_KIND ? 0 : message->unmatched;
		if (message->unmatched && differences && differences < *least &&
		    !message->envelope.decoded.internal) {
			nearest = message;
			*least = differences;
		}
	}
	return *least == OTHER_SOURCE && count > 1 ? NULL : nearest;
}

/* Whether the job has had messages with the usual envelope, and none with the other. */
static bool is_unheard_of(const struct job *job, const struct envelope *other,
			  const struct envelope *usual)
{
	if (other->comm != usual->comm)
		return was_ever_received(job, usual->comm, TAG_ANY) &&
		       !was_ever_received(job, other->comm, TAG_ANY);
	return was_ever_received(job, usual->comm, (int32_t)usual->tag) &&
	       !was_ever_received(job, other->comm, (int32_t)other->tag) &&
	       !was_ever_received(job, other->comm, TAG_OTHERS);
}

bool find_other_envelope(const struct group *group, struct cause *cause)
{
	const struct job *job = group->waits->job;
	const struct wait *best = NULL;
	const struct envelope *sent;
	unsigned int least = UINT32_MAX, differences;

	for (size_t i = 0; i < waits_to_try(group); i++) {
		const struct operation *receive = group->list[i]->operation;
		const struct message *message;

		if (!receives(receive) || receive->match != MATCH_NONE ||
		    receive->envelope.decoded.internal)
			continue;
		message = nearest_message(job, receive, &differences);
		if (message && differences < least) {
			best = group->list[i];
			least = differences;
			cause->message = message;
		}
	}
	if (!best)
		return false;
	sent = &cause->message->envelope;
	cause->is_ordered = is_unheard_of(job, sent, &best->operation->envelope);
	if (cause->is_ordered)
		return blame(cause, CAUSE_ENVELOPE, best, sent->from, sent->to);
	cause->is_ordered = is_unheard_of(job, &best->operation->envelope, sent);
	blame(cause, CAUSE_ENVELOPE, best, sent->to, sent->from);
	if (least == OTHER_SOURCE)
		cause_add_rank(cause, best->operation->peer);
	return true;
}

static uint64_t unreceived_between(const struct job *job, int from, int to)
{
	struct message *end, *message = messages_between(job, from, to, &end);
	size_t count;
	const struct shortfall *shortfalls = shortfalls_of(job->balance, to, &count);
	uint64_t in_mpi = 0, in_libfabric = 0;

	for (; message != end; message++)
		in_mpi += message->envelope.comm ? message->count : 0;
	for (size_t i = 0; i < count; i++)
		if (shortfalls[i].from == from || shortfalls[i].from == NO_RANK)
			in_libfabric += shortfalls[i].count;
	return in_mpi ? in_mpi : in_libfabric;
}

/* The sender must be stuck in a transfer to the rank that has not received them. */
bool find_flood(const struct group *group, struct cause *cause)
{
	const struct job *job = group->waits->job;

	for (size_t i = 0; i < waits_to_try(group); i++) {
		const struct wait *wait = group->list[i];
		int rank = rank_of(group, wait->process), tried = NO_RANK;

		EACH_OPERATION (operation, job, wait->process) {
			int from = receives(operation) ? operation->peer : rank;
			int to = receives(operation) ? rank : operation->peer;

			if (operation->peer == tried || operation->peer == NO_RANK ||
			    !(is_stalled(group->waits, operation) ||
			      (operation == wait->operation && operation->kind == OPERATION_SEND)))
				continue;
			tried = operation->peer;
			cause->count = unreceived_between(job, from, to);
			if (cause->count >= FLOOD_MESSAGES)
				return blame(cause, CAUSE_FLOOD, wait, to, from);
		}
	}
	return false;
}

bool find_kept_lock(const struct group *group, struct cause *cause)
{
	for (size_t i = 0; i < group->cycle_count; i++) {
		const struct wait *wait = group->list[i];

		if (wait->lock)
			return blame(cause, CAUSE_LOCK, wait, rank_of(group, wait->lock->process),
				     NO_RANK);
	}
	return false;
}

/* How many ranks have passed the same lines and wait at the same one; 0 unless it is one behind. */
static size_t peers_ahead_of(const struct job *job, size_t process)
{
	const struct process *all = job->processes;
	int64_t highest = INT64_MIN;
	size_t peers = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		if (i == process ||
		    all[i].operations->message_sites != all[process].operations->message_sites ||
		    first_thread(job, i)->stack != first_thread(job, process)->stack)
			continue;
		highest = all[i].operations->receive_surplus > highest ?
				  all[i].operations->receive_surplus :
				  highest;
		peers++;
	}
	return peers > 1 && all[process].operations->receive_surplus - 1 == highest ? peers : 0;
}

/* The suspect is the rank, of those that a receive waits for, that has sent least for its receives. */
bool find_rank_behind(const struct group *group, struct cause *cause)
{
	const struct waits *waits = group->waits;
	const struct process *all = waits->job->processes;
	size_t suspect = SIZE_MAX;

	for (size_t i = 0; i < group->cycle_count; i++) {
		const struct operation *receive = group->list[i]->operation;
		const struct rank_status *peer =
			receives(receive) ? status_of_rank(waits, receive->peer) : NULL;

		if (peer && (suspect == SIZE_MAX ||
			     all[peer - waits->statuses].operations->receive_surplus >
				     all[suspect].operations->receive_surplus))
			suspect = (size_t)(peer - waits->statuses);
	}
	if (suspect == SIZE_MAX || !(cause->count = peers_ahead_of(waits->job, suspect)))
		return false;
	return blame(cause, CAUSE_BEHIND, cause->wait, rank_of(group, suspect), NO_RANK);
}

static uint64_t passes_of(const struct job *job, size_t process, const struct stack *stack)
{
	const struct process_operations *own = job->processes[process].operations;
	uint64_t count = 0;

	for (size_t i = 0; i < own->waiting_site_count; i++)
		count += own->waiting_sites[i].stack == stack ? own->waiting_sites[i].count : 0;
	return count;
}

/* One rank alone is absent from a collective, and has come to its line once more than all others. */
bool find_rank_ahead(const struct group *group, struct cause *cause)
{
	const struct job *job = group->waits->job;
	const struct operation *collective = NULL;
	const struct communicator *comm;
	const struct stack *stack;
	uint64_t passes;

	for (size_t i = 0; !collective && i < group->cycle_count; i++)
		if (group->list[i]->operation &&
		    group->list[i]->operation->kind == OPERATION_COLLECTIVE)
			collective = group->list[i]->operation;
	comm = collective ? collective->envelope.comm : NULL;
	if (!comm || comm->member_count < 3 || members_before(comm, collective->number) != 1)
		return false;
	cause->process = comm->members->process;
	stack = first_thread(job, cause->process)->stack;
	passes = passes_of(job, cause->process, stack);
	for (size_t i = 1; i < comm->member_count; i++)
		if (passes < 2 || passes_of(job, comm->members[i].process, stack) != passes - 1)
			return false;
	cause->operation = collective;
	return blame(cause, CAUSE_AHEAD, cause->wait, rank_of(group, cause->process), NO_RANK);
}

/* A provider refuses transfers until it has connected, which a peer that polls lets it do. */
static enum cause_kind kind_of_stall(const struct transfer *transfer)
{
	if (is_receive(transfer->code) && !transfer->refused)
		return CAUSE_LOST;
	return !transfer->answered && *transfer->peer.address.text &&
			       (transfer->refused || transfer->peer.rank == NO_RANK) ?
		       CAUSE_UNREACHABLE :
		       CAUSE_STALLED;
}

bool find_stalled_transfer(const struct group *group, struct cause *cause)
{
	for (size_t i = 0; i < group->count; i++) {
		const struct wait *wait = group->list[i];
		const struct operation *stalled =
			wait->operation ? stalled_transfer_of(group->waits, wait->operation) : NULL;

		if (!stalled)
			continue;
		cause->operation = stalled;
		return blame(cause, kind_of_stall(stalled->transfer), wait,
			     rank_of(group, stalled->process),
			     stalled->message ? stalled->message->envelope.from : stalled->peer);
	}
	return false;
}

void blame_minority(struct cause *cause, const struct mismatch *mismatch)
{
	const struct collective_variant *variants = mismatch->variants;
	size_t most = variants[mismatch->count - 1].count;

	cause->kind = CAUSE_MISMATCH;
	cause->mismatch = mismatch;
	cause->is_ordered = variants->count < most;
	cause->is_certain = cause->is_ordered && mismatch->count == 2 && cause->comm;
	for (size_t i = 0; i < mismatch->count; i++)
		for (size_t j = 0; j < variants[i].count; j++)
			if (variants[i].count < most || !cause->is_ordered)
				cause_add_rank(cause, variants[i].ranks[j]);
}

static enum mpi_call call_named(const char *name)
{
	for (enum mpi_call call = 1; name && call < MPI_CALL_COUNT; call++)
		if (!strcmp(mpi_calls[call].name, name))
			return call;
	return CALL_NONE;
}

/* A tag may be that of a step within another collective, so a sampled stack comes first. */
bool find_other_collective(const struct group *group, struct cause *cause,
			   struct mismatch *mismatch)
{
	const struct operation *first = group->list[0]->operation;
	struct map counted = { 0 };

	for (size_t i = 0; first && first->envelope.decoded.internal && i < group->count; i++) {
		const struct wait *wait = group->list[i];
		const struct mpi_envelope *tag =
			wait->operation ? &wait->operation->envelope.decoded : NULL;
		struct collective collective = { .stack = wait->site ? wait->thread->stack : NULL };

		if (!tag || !tag->internal || map_get(&counted, wait->process) ||
		    tag->communicator != first->envelope.decoded.communicator)
			continue;
		must_put(&counted, wait->process, wait);
		collective.signature.call =
			call_named(wait->site ? wait->site->call : tag->collective);
		if (mpi_calls[collective.signature.call].kind == MPI_KIND_COLLECTIVE)
			mismatch_add(mismatch, &collective, rank_of(group, wait->process));
	}
	map_free(&counted);
	mismatch_finish(mismatch);
	if (mismatch->count)
		blame_minority(cause, mismatch);
	return mismatch->count;
}
