/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The wait-for graph (waits.h) gives a group of blocked ranks. These functions use other facts to
 * tell which rank of the group is at fault. cause.h describes each kind of cause.
 */

#include <stdlib.h>

#include "util/findings/cause.h"

/* Fewer unexpected messages than this cannot fill any provider's buffers. */
#define FLOOD_MESSAGES 256
/* Only this many waits are tried, as each is compared with all operations of its rank or peer. */
#define MAX_WAITS_TRIED 64

/*
 * If the group has a cycle, this visits only the cycle's waits. The other ranks wait for the cycle,
 * whatever else is wrong with them.
 */
#define EACH_WAIT(name, cause)                               \
	for (const struct wait *name, **at = (cause)->group; \
	     at && at < (cause)->group + waits_to_try(cause) && (name = *at); at++)

static size_t waits_to_try(const struct cause *cause)
{
	return min_u64(cause->cycle_count ? cause->cycle_count : cause->group_count,
		       MAX_WAITS_TRIED);
}

bool blame(struct cause *cause, enum cause_kind kind, int first, int second)
{
	const int ranks[] = { first, second };

	cause->kind = kind;
	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
		if (ranks[i] == NO_RANK || map_get(&cause->named, (uint64_t)ranks[i]))
			continue;
		must_put(&cause->named, (uint64_t)ranks[i], cause);
		*PUSH(cause->verdict.ranks, cause->verdict.rank_count) = ranks[i];
	}
	return true;
}

static bool would_match(const struct operation *send, const struct operation *receive)
{
	return send->kind == OPERATION_SEND && awaits_message(receive) &&
	       send->envelope.to == receive->envelope.to &&
	       !envelope_differences(&receive->envelope, &send->envelope);
}

static const struct operation *never_started_for(const struct job *job, const struct operation *own)
{
	const struct process *peer = job_latest_process_of(job, own->peer);
	const struct process *end = peer ? peer + 1 : job->processes + job->process_count;

	if (own->kind == OPERATION_COLLECTIVE)
		return own->obstacle && !own->obstacle->starts ? own->obstacle : NULL;
	for (peer = peer ? peer : job->processes; own->envelope.comm && peer < end; peer++)
		EACH_OPERATION (request, peer)
			if (request->is_inactive && !request->starts &&
			    (would_match(request, own) || would_match(own, request)))
				return request;
	return NULL;
}

bool find_never_started(struct cause *cause)
{
	EACH_WAIT (wait, cause) {
		if (!(cause->operation = never_started_for(cause->job, wait->operation)))
			continue;
		cause->wait = wait;
		return blame(cause, CAUSE_NEVER_STARTED, cause->operation->process->rank,
			     wait->status->process->rank);
	}
	return false;
}

/*
 * Keeps in the cause the unexpected message that is most like the receive. A message from another
 * source counts only if no other is unexpected, since a rank that receives from its peers in order
 * normally has messages queued from the later ones.
 */
static void keep_nearest_message(struct cause *cause, const struct wait *wait)
{
	const struct envelope *wanted = &wait->operation->envelope;
	struct message *end, *first = messages_between(cause->job, NO_RANK, wanted->to, &end);
	uint64_t count = 0;

	for (const struct message *message = first; message != end; message++)
		if (envelope_differences(wanted, &message->envelope) != OTHER_KIND)
			count += message->unmatched;
	for (const struct message *message = first; message != end; message++) {
		unsigned int differences = envelope_differences(wanted, &message->envelope);

		/* One number may stand for different ranks in two communicators. */
		if (differences == (OTHER_SOURCE | OTHER_COMM) && count == 1 && wanted->comm &&
		    message->unmatched &&
		    rank_in(wanted->comm, wanted->from) ==
			    rank_in(message->envelope.comm, message->envelope.from))
			differences = OTHER_COMM;
		if (message->unmatched && !message->envelope.decoded.internal && differences &&
		    differences < cause->differences &&
		    (differences != OTHER_SOURCE || count == 1)) {
			cause->wait = wait;
			cause->message = message;
			cause->differences = differences;
		}
	}
}

/* Returns whether the job has had messages with the usual envelope, and none with the other. */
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

bool find_other_envelope(struct cause *cause)
{
	const struct job *job = cause->job;
	const struct envelope *sent, *wanted;
	const struct operation *receive;

	cause->differences = OTHER_SOURCE + 1;
	EACH_WAIT (wait, cause)
		if (awaits_message(wait->operation) && wait->operation->match == MATCH_NONE &&
		    !wait->operation->envelope.decoded.internal)
			keep_nearest_message(cause, wait);
	if (!cause->message)
		return false;
	sent = &cause->message->envelope;
	receive = cause->wait->operation;
	wanted = &receive->envelope;
	if (cause->differences == OTHER_SOURCE)
		cause->wildcard =
			receive->open_wildcard ? receive->open_wildcard : receive->any_source;
	else if (cause->differences == OTHER_TAG)
		cause->wildcard = receive->any_tag;
	cause->is_ordered = !cause->wildcard &&
			    (is_unheard_of(job, sent, wanted) || is_unheard_of(job, wanted, sent));
	blame(cause, CAUSE_ENVELOPE,
	      cause->is_ordered && is_unheard_of(job, sent, wanted) ? sent->from : NO_RANK,
	      sent->to);
	return blame(cause, CAUSE_ENVELOPE, sent->from,
		     cause->differences == OTHER_SOURCE ? wanted->from : NO_RANK);
}

/* The sender must be stuck in a transfer to the rank that has not received its messages. */
bool find_flood(struct cause *cause)
{
	EACH_WAIT (wait, cause) {
		int rank = wait->status->process->rank;

		EACH_OPERATION (own, wait->status->process) {
			int from = awaits_message(own) ? own->peer : rank;
			int to = awaits_message(own) ? rank : own->peer;
			bool is_stuck = is_stalled(cause->waits, own) ||
					(own == wait->operation && own->kind == OPERATION_SEND);

			if (!is_stuck || own->peer == NO_RANK)
				continue;
			cause->count = unreceived_between(cause->job, from, to);
			if (cause->count < FLOOD_MESSAGES)
				continue;
			cause->wait = wait;
			return blame(cause, CAUSE_FLOOD, to, from);
		}
	}
	return false;
}

bool find_kept_lock(struct cause *cause)
{
	EACH_WAIT (wait, cause)
		if (wait->operation->obstacle && wait->operation->obstacle->kind == OPERATION_LOCK)
			return blame(cause, CAUSE_LOCK, wait->operation->obstacle->process->rank,
				     NO_RANK);
	return false;
}

bool find_wildcard(struct cause *cause)
{
	EACH_WAIT (wait, cause) {
		if (!(cause->wildcard = wait->operation->open_wildcard))
			continue;
		cause->wait = wait;
		return blame(cause, CAUSE_WILDCARD, wait->status->process->rank, NO_RANK);
	}
	return false;
}

/* Ranks that run the same code are compared by how often they have made each of its MPI calls. */
struct passes {
	uint64_t lines; /* This is a hash of the set of lines that have sent or received. */
	int64_t surplus; /* The rank has received this much more often than it has sent. */
	uint64_t here; /* The rank has come to one given call this often. */
};

static struct passes passes_of(const struct process *process, const struct stack *here)
{
	struct passes passes = { 0 };

	THREAD_EACH (thread, &process->profile) {
		PATH_EACH (path, thread) {
			enum mpi_call call = path->stack ? path->stack->mpi_call : CALL_NONE;
			unsigned int traits = mpi_calls[call].traits;
			int64_t count = (int64_t)path->calls.count;

			if (path->stack == here && !(traits & CALL_POLLS))
				passes.here += path->calls.count;
			if (mpi_calls[call].kind != MPI_KIND_MESSAGE || traits & CALL_PERSISTENT)
				continue;
			passes.surplus += (traits & CALL_RECEIVES ? count : 0) -
					  (traits & CALL_SENDS ? count : 0);
			passes.lines += hash_u64((uintptr_t)path->stack);
		}
	}
	return passes;
}

/*
 * Looks for an awaited sender that has probably skipped a send: its surplus of receives over sends
 * is one above the highest among the other ranks that wait at the same source line.
 */
bool find_rank_behind(struct cause *cause)
{
	const struct job *job = cause->job;
	const struct process *suspect = NULL;
	struct passes own = { .surplus = INT64_MIN };
	int64_t highest = INT64_MIN;

	for (size_t i = 0; i < cause->cycle_count; i++) {
		const struct operation *receive = cause->group[i]->operation;
		const struct process *peer = job_latest_process_of(job, receive->peer);

		if (peer && awaits_message(receive) && passes_of(peer, NULL).surplus > own.surplus)
			own = passes_of(suspect = peer, NULL);
	}
	cause->count = 0;
	EACH_PROCESS (peer, job) {
		struct passes passes = passes_of(peer, NULL);

		if (!suspect || peer == suspect || passes.lines != own.lines ||
		    first_thread(peer)->stack != first_thread(suspect)->stack)
			continue;
		highest = passes.surplus > highest ? passes.surplus : highest;
		cause->count++;
	}
	return cause->count > 1 && own.surplus - 1 == highest &&
	       blame(cause, CAUSE_BEHIND, suspect->rank, NO_RANK);
}

/*
 * Looks for a rank that has probably skipped a collective: it alone has not entered it, and it has
 * reached the call that it is now in once more often than every other member.
 */
bool find_rank_ahead(struct cause *cause)
{
	const struct communicator *comm;
	const struct stack *here;
	uint64_t passes;

	for (size_t i = cause->cycle_count; i--;)
		if (cause->group[i]->operation->kind == OPERATION_COLLECTIVE)
			cause->operation = cause->group[i]->operation;
	comm = cause->operation ? cause->operation->envelope.comm : NULL;
	if (!comm || comm->member_count < 3 || members_before(comm, cause->operation->number) != 1)
		return false;
	here = first_thread(comm->members->process)->stack;
	passes = passes_of(comm->members->process, here).here;
	for (size_t i = 1; i < comm->member_count; i++)
		if (passes < 2 || passes_of(comm->members[i].process, here).here != passes - 1)
			return false;
	return blame(cause, CAUSE_AHEAD, comm->members->process->rank, NO_RANK);
}

/* A provider refuses transfers until it has connected, which a peer that polls lets it do. */
static enum cause_kind kind_of_stall(const struct transfer *transfer)
{
	if (is_receive(transfer->code) && !transfer->refused)
		return CAUSE_LOST;
	if (transfer->answered || !*transfer->peer.address.text)
		return CAUSE_STALLED;
	return transfer->refused || transfer->peer.rank == NO_RANK ? CAUSE_UNREACHABLE :
								     CAUSE_STALLED;
}

bool find_stalled_transfer(struct cause *cause)
{
	for (size_t i = 0; i < cause->group_count; i++) {
		const struct operation *stalled =
			stalled_transfer_of(cause->waits, cause->group[i]->operation);

		if (!stalled)
			continue;
		cause->wait = cause->group[i];
		cause->operation = stalled;
		return blame(cause, kind_of_stall(stalled->transfer), stalled->process->rank,
			     stalled->partner);
	}
	return false;
}

bool blame_minority(struct cause *cause, const struct mismatch *mismatch)
{
	const struct variant *variants = mismatch->variants;
	size_t most = variants[mismatch->count - 1].count;

	cause->mismatch = mismatch;
	cause->is_ordered = variants->count < most;
	cause->verdict.is_certain = cause->is_ordered && mismatch->count == 2 && cause->comm;
	for (size_t i = 0; i < mismatch->count; i++)
		for (size_t j = 0; j < variants[i].count; j++)
			if (variants[i].count < most || !cause->is_ordered)
				blame(cause, CAUSE_MISMATCH, variants[i].ranks[j], NO_RANK);
	return true;
}

/*
 * A libfabric tag may name a collective that MPI runs as a step of another one, so the name in a
 * sampled stack is preferred.
 */
bool find_other_collective(struct cause *cause, struct mismatch *mismatch)
{
	const struct mpi_envelope *first = &cause->group[0]->operation->envelope.decoded;
	struct map counted = { 0 };

	for (size_t i = 0; first->internal && i < cause->group_count; i++) {
		const struct wait *wait = cause->group[i];
		const struct mpi_envelope *tag = &wait->operation->envelope.decoded;
		const char *name = wait->stack ? wait->stack->site->call : tag->collective;

		if (!tag->internal || !name || tag->communicator != first->communicator ||
		    map_get(&counted, (uintptr_t)wait->status))
			continue;
		must_put(&counted, (uintptr_t)wait->status, wait);
		for (enum mpi_call call = 1; call < MPI_CALL_COUNT; call++)
			if (mpi_calls[call].kind == MPI_KIND_COLLECTIVE &&
			    !strcmp(mpi_calls[call].name, name))
				mismatch_add(
					mismatch,
					&(struct collective){ { .call = call }, wait->stack, 0 },
					wait->status->process->rank);
	}
	map_free(&counted);
	mismatch_finish(mismatch);
	return mismatch->count && blame_minority(cause, mismatch);
}
