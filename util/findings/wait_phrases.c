/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parts of a diagnosis that name a call, a communicator, a message or a wait. */

#include <stdlib.h>

#include "util/findings/cause.h"

const char *text_of_call(const struct stack *stack, enum mpi_call call)
{
	return stack && stack->site ? stack->site->text : mpi_calls[call].name;
}

struct phrase phrase_communicator(const struct communicator *comm)
{
	static const char *const kinds[COMM_KIND_COUNT] = { "communicator", "intercommunicator",
							    "window", "file" };
	struct phrase phrase = { "" };

	if (comm->name)
		phrase_append(&phrase, "%s", comm->name);
	else if (comm->stack)
		phrase_append(&phrase, "the %s from %s", kinds[comm->kind],
			      text_of_call(comm->stack, CALL_NONE));
	else
		phrase_append(&phrase, "an unnamed %s", kinds[comm->kind]);
	return phrase;
}

struct phrase phrase_message(const struct envelope *envelope)
{
	struct phrase phrase = { "" };

	if (!envelope->comm)
		return envelope->is_tagged ? phrase_tag(&envelope->decoded, envelope->tag) :
					     (struct phrase){ "an untagged message" };
	if (envelope->ignore)
		phrase_append(&phrase, "%s",
			      (int)envelope->tag == TAG_ANY ? "any tag" : "other tags");
	else
		phrase_append(&phrase, "tag %d", (int)envelope->tag);
	phrase_append(&phrase, " on %s", phrase_communicator(envelope->comm).text);
	return phrase;
}

struct phrase phrase_libfabric(const struct job *job, const struct operation *operation)
{
	const struct transfer *transfer = operation->transfer;
	struct phrase phrase = { "" };

	phrase_append(&phrase, "rank %d's ", job->processes[operation->process].rank);
	if (transfer->probe)
		phrase_append(&phrase, "probe for a message from %s",
			      operation->peer == NO_RANK ? "any source" :
							   phrase_peer(&transfer->peer).text);
	else
		phrase_append(&phrase, "%s", phrase_transfer(transfer->code, &transfer->peer).text);
	if (has_tag(transfer))
		phrase_append(&phrase, " (%s)", phrase_message(&operation->envelope).text);
	if (transfer->owed)
		phrase_append(&phrase, ", which a counter owes,");
	return phrase;
}

static void print_absent_members(const struct job *job, const struct operation *collective,
				 FILE *out)
{
	const struct communicator *comm = collective->envelope.comm;
	size_t count = members_before(comm, collective->number);
	int *ranks = must_calloc(count, sizeof(*ranks));
	struct rank_list absent;

	for (size_t i = 0; i < count; i++)
		ranks[i] = job->processes[comm->members[i].process].rank;
	absent = rank_list_of(ranks, count);
	free(ranks);
	fprintf(out, " on %s, which ", phrase_communicator(comm).text);
	if (count)
		fprintf(out, "%s %s not entered", rank_list_text(&absent).text,
			count > 1 ? "have" : "has");
	else
		fputs("all ranks have entered", out);
}

static void print_lock(const struct job *job, const struct operation *lock, FILE *out)
{
	fprintf(out, " for the %s lock ", lock->lock == LOCK_EXCLUSIVE ? "exclusive" : "shared");
	if (lock->peer != NO_RANK)
		fprintf(out, "on rank %d ", lock->peer);
	fprintf(out, "that rank %d took in %s and has not released",
		job->processes[lock->process].rank, text_of_call(lock->stack, CALL_Win_lock));
}

static void print_mpi_operation(const struct job *job, const struct wait *wait, FILE *out)
{
	const struct operation *operation = wait->operation;
	struct peer peer = { .rank = operation->peer, .address.text = "any source" };

	if (mpi_calls[operation->call].traits & (CALL_NONBLOCKING | CALL_PERSISTENT))
		fprintf(out, ", on its %s,", text_of_call(operation->stack, operation->call));
	if (wait->lock)
		print_lock(job, wait->lock, out);
	else if (operation->kind == OPERATION_COLLECTIVE)
		print_absent_members(job, operation, out);
	else if (operation->kind == OPERATION_SEND)
		fprintf(out, " for rank %d to receive %s", peer.rank,
			phrase_message(&operation->envelope).text);
	else if (operation->kind == OPERATION_RECEIVE || operation->kind == OPERATION_PROBE)
		fprintf(out, " for %s from %s", phrase_message(&operation->envelope).text,
			phrase_peer(&peer).text);
	else if (operation->kind == OPERATION_ACCESS || operation->kind == OPERATION_EXPOSURE)
		fprintf(out, " for rank %d's %s", peer.rank,
			operation->kind == OPERATION_ACCESS ? "MPI_Win_post" : "MPI_Win_complete");
	else if (peer.rank != NO_RANK)
		fprintf(out, " for rank %d", peer.rank);
}

void print_wait(const struct job *job, const struct wait *wait, FILE *out)
{
	const struct operation *operation = wait->operation;
	struct words age = words_of_ns(wait->ns);

	if (operation && operation->transfer)
		fprintf(out, "%s has %s for %s", phrase_libfabric(job, operation).text,
			operation->transfer->refused ? "been refused" : "waited", age.text);
	else
		fprintf(out, "rank %d has %s %s", job->processes[wait->process].rank,
			operation || wait->thread->position ? "waited" :
							      "polled with nothing outstanding for",
			age.text);
	if (wait->site)
		fprintf(out, " in %s", wait->site->text);
	if (operation && !operation->transfer)
		print_mpi_operation(job, wait, out);
}

struct phrase phrase_last_call(const struct thread_state *thread, uint64_t time)
{
	uint64_t age = elapsed(thread->time, time);
	struct phrase phrase = { "" };

	if (!thread->stack || !thread->stack->site)
		return phrase;
	phrase_append(&phrase, " %s %s",
		      !thread->call		      ? "It was last sampled in" :
		      thread->position == IN_MPI_CALL ? "It was in" :
							"Its last call was",
		      thread->stack->site->text);
	if (age >= POLLING_NS)
		phrase_append(&phrase, ", %s earlier", words_of_ns(age).text);
	phrase_append(&phrase, "%s.", thread->failed ? ", which returned an error" : "");
	return phrase;
}
