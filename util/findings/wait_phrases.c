/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These phrases name a call, a communicator, a message or a wait. */

#include <stdlib.h>

#include "util/findings/cause.h"

/* A binding or another PMPI tool may make calls of its own within the one that the user made. */
struct phrase phrase_call(const struct stack *stack, enum mpi_call otherwise)
{
	const char *name = mpi_calls[stack && stack->mpi_call ? stack->mpi_call : otherwise].name;

	if (stack && strncmp(stack->site->call, name, strlen(name)) != 0)
		return phrase_of("%s within %s", name, stack->site->text);
	return phrase_of("%s", stack ? stack->site->text : name);
}

struct phrase phrase_communicator(const struct communicator *comm)
{
	static const char *const kinds[COMM_KIND_COUNT] = { "communicator", "intercommunicator",
							    "window", "file" };

	if (comm->name)
		return phrase_of("%s", comm->name);
	if (!comm->stack)
		return phrase_of("an unnamed %s", kinds[comm->kind]);
	return phrase_of("the %s from %s", kinds[comm->kind],
			 phrase_call(comm->stack, CALL_NONE).text);
}

struct phrase phrase_message(const struct envelope *envelope)
{
	if (!envelope->comm)
		return envelope->is_tagged ? phrase_tag(&envelope->decoded, envelope->tag) :
					     phrase_of("an untagged message");
	if (!envelope->ignore)
		return phrase_of("tag %d on %s", (int)envelope->tag,
				 phrase_communicator(envelope->comm).text);
	return phrase_of("%s on %s", (int)envelope->tag == TAG_ANY ? "any tag" : "other tags",
			 phrase_communicator(envelope->comm).text);
}

struct phrase phrase_libfabric(const struct operation *operation)
{
	const struct transfer *transfer = operation->transfer;
	struct phrase phrase = phrase_of("rank %d's %s%s", operation->process->rank,
					 transfer->probe ? "probe with " : "",
					 phrase_transfer(transfer->code, &transfer->peer).text);

	if (has_tag(transfer))
		phrase_append(&phrase, " (%s)", phrase_message(&operation->envelope).text);
	if (transfer->owed)
		phrase_append(&phrase, ", which a counter owes,");
	return phrase;
}

static struct phrase phrase_absent_members(const struct operation *collective)
{
	const struct communicator *comm = collective->envelope.comm;
	size_t count = members_before(comm, collective->number);
	int *ranks = must_calloc(count, sizeof(*ranks));
	struct rank_list absent;

	for (size_t i = 0; i < count; i++)
		ranks[i] = comm->members[i].process->rank;
	absent = rank_list_of(ranks, count);
	free(ranks);
	if (collective->partner != NO_RANK)
		return phrase_of(
			" for the group of its remote leader, rank %d, to answer with tag %d",
			collective->partner, (int)collective->envelope.tag);
	if (!count)
		return phrase_of("%s", collective->starts ? "" : ", which all ranks have entered");
	return phrase_of(", which %s %s not entered", rank_list_text(&absent).text,
			 count > 1 ? "have" : "has");
}

static struct phrase phrase_awaited(const struct operation *own)
{
	const struct operation *lock = own->obstacle;

	if (own->kind == OPERATION_COLLECTIVE)
		return phrase_of(" on %s%s", phrase_communicator(own->envelope.comm).text,
				 phrase_absent_members(own).text);
	if (lock)
		return phrase_of(" for the %s lock%s that rank %d took in %s and has not released",
				 lock->lock == LOCK_EXCLUSIVE ? "exclusive" : "shared",
				 lock->peer == NO_RANK ? "" :
							 phrase_of(" on rank %d", lock->peer).text,
				 lock->process->rank, phrase_call(lock->stack, CALL_Win_lock).text);
	if (awaits_message(own))
		return phrase_of(" for %s from %s", phrase_message(&own->envelope).text,
				 phrase_rank(own->peer, "any source").text);
	if (own->kind == OPERATION_SEND)
		return phrase_of(" for rank %d to receive %s", own->peer,
				 phrase_message(&own->envelope).text);
	if (own->kind == OPERATION_ACCESS || own->kind == OPERATION_EXPOSURE)
		return phrase_of(" for rank %d's %s", own->peer,
				 own->kind == OPERATION_ACCESS ? "MPI_Win_post" :
								 "MPI_Win_complete");
	return own->peer == NO_RANK ? (struct phrase){ "" } : phrase_of(" for rank %d", own->peer);
}

struct phrase phrase_wait(const struct wait *wait)
{
	const struct operation *own = wait->operation;
	struct formatted age = format_ns(wait->ns);
	struct phrase phrase;

	if (own->transfer)
		phrase = phrase_of("%s has %s for %s", phrase_libfabric(own).text,
				   own->transfer->refused ? "been refused" : "waited", age.text);
	else
		phrase = phrase_of("rank %d has %s %s", wait->status->process->rank,
				   wait->thread->position ? "waited" :
							    "polled with nothing outstanding for",
				   age.text);
	if (wait->stack)
		phrase_append(&phrase, " in %s", wait->stack->site->text);
	if (mpi_calls[own->call].traits & (CALL_NONBLOCKING | CALL_PERSISTENT))
		phrase_append(&phrase, ", on its %s,", phrase_call(own->stack, own->call).text);
	if (!own->transfer)
		phrase_append(&phrase, "%s", phrase_awaited(own).text);
	return phrase;
}

struct phrase phrase_last_call(int rank, const struct thread_state *thread, uint64_t time)
{
	const char *opening = thread->position == IN_MPI_CALL ? " was in" : "'s last call was";
	uint64_t age = elapsed(thread->time, time);

	if (!thread->stack || !thread->stack->site)
		return (struct phrase){ "" };
	return phrase_of(" Rank %d%s %s%s%s.", rank,
			 thread->call ? opening : " was last sampled in", thread->stack->site->text,
			 age < POLLING_NS ? "" :
					    phrase_of(", %s earlier", format_ns(age).text).text,
			 thread->failed ? ", which returned an error" : "");
}
