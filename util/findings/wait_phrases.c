/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parts of a diagnosis that name a call, a communicator, a message, a wait or a rank's state. */

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "util/findings/cause.h"

/* A binding or another PMPI tool may make calls of its own within the one that the user made. */
struct phrase phrase_call(const struct stack *stack, enum mpi_call otherwise)
{
	const char *name = mpi_calls[stack && stack->mpi_call ? stack->mpi_call : otherwise].name;
	struct phrase phrase = { "" };

	if (!stack || strncmp(stack->site->call, name, strlen(name)) != 0)
		phrase_append(&phrase, "%s%s", name, stack ? " within " : "");
	if (stack)
		phrase_append(&phrase, "%s", stack->site->text);
	return phrase;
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
			      phrase_call(comm->stack, CALL_NONE).text);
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
	fprintf(out, " on %s", phrase_communicator(comm).text);
	if (count)
		fprintf(out, ", which %s %s not entered", rank_list_text(&absent).text,
			count > 1 ? "have" : "has");
	else if (!collective->starts)
		fputs(", which all ranks have entered", out);
}

static void print_lock(const struct job *job, const struct operation *lock, FILE *out)
{
	fprintf(out, " for the %s lock ", lock->lock == LOCK_EXCLUSIVE ? "exclusive" : "shared");
	if (lock->peer != NO_RANK)
		fprintf(out, "on rank %d ", lock->peer);
	fprintf(out, "that rank %d took in %s and has not released",
		job->processes[lock->process].rank, phrase_call(lock->stack, CALL_Win_lock).text);
}

static void print_mpi_operation(const struct job *job, const struct wait *wait, FILE *out)
{
	const struct operation *operation = wait->operation;
	struct peer peer = { .rank = operation->peer, .address.text = "any source" };

	if (mpi_calls[operation->call].traits & (CALL_NONBLOCKING | CALL_PERSISTENT))
		fprintf(out, ", on its %s,", phrase_call(operation->stack, operation->call).text);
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

void print_death_advice(const struct job *job, size_t index, FILE *advice)
{
	const struct process *process = &job->processes[index];
	int signal = process->signal || process->state != PROCESS_KILLED ?
			     process->signal :
			     job->launcher_status - 128;

	if (process->state == PROCESS_UNKNOWN)
		fputs("See whether that node is up.", advice);
	else
		fprintf(advice, "Look at its output%s.",
			signal == SIGKILL ? ", and at its host's log for an out-of-memory kill" :
			process->state == PROCESS_KILLED && !process->signal ?
					    ", and at the launcher's for the signal" :
					    "");
}

static void print_outside(const struct job *job, const struct cause *cause, FILE *out, FILE *advice)
{
	const struct liveness *liveness = &job->processes[cause->process].liveness;
	const struct backlog *backlog = &job->processes[cause->process].backlog;
	const struct rank_status *status = cause->status;

	if (liveness->has_mpi_calls && status->thread->call) {
		fprintf(out, "has been outside MPI for %s",
			words_of_ns(elapsed(status->thread->time, status->time)).text);
	} else if (status->since_poll >= STUCK_NS && !backlog->blocked) {
		fprintf(out, "has not polled for %s", words_of_ns(status->since_poll).text);
	} else {
		const struct transfer *last =
			backlog->latest_count ? &backlog->latest[backlog->latest_count - 1] : NULL;

		fprintf(out, "has posted nothing for %s", words_of_ns(status->quiet).text);
		if (last)
			fprintf(out, ", after %s of %s", phrase_count(last->count, "call").text,
				phrase_transfer(last->code, &last->peer).text);
		fputs(", while another of its threads polls", out);
		fputs("See whether the thread that posts needs a lock that the other holds: 'fiscope "
		      "pending --attach' on its host shows both.",
		      advice);
		return;
	}
	if (job->processes[cause->process].state != PROCESS_RUNNING)
		fputs("Look at what it does after that; next time, run 'fiscope pending --attach' "
		      "on its host.",
		      advice);
	else
		fprintf(advice, "%s: 'fiscope pending --attach' on its host shows where.",
			liveness->window_ns && !uses_cpu(liveness) ?
				"It uses no CPU, so it sleeps or is blocked" :
				"It may be computing, and only be slow");
}

void print_state(const struct job *job, const struct cause *cause, FILE *out, FILE *advice)
{
	const struct thread_state *thread = cause->status->thread;

	switch (cause->status->state) {
	case RANK_DEAD:
		fprintf(out, "%s first, %s before %s", phrase_death(job, cause->process).text,
			words_of_ns(cause->moment - cause->status->time).text,
			cause->moment < common_moment(job) ? "the others" : "the records end");
		print_death_advice(job, cause->process, advice);
		return;
	case RANK_EXITED:
	case RANK_FINALIZING:
		if (cause->status->state == RANK_EXITED)
			fputs("has exited", out);
		else
			fprintf(out, "%s %s", thread->position ? "is in" : "has called",
				phrase_call(thread->call ? thread->stack : NULL, CALL_Finalize)
					.text);
		fputs("Either it has left out a call, or the waiting side has one too many.",
		      advice);
		return;
	case RANK_STOPPED:
		fputs("is stopped", out);
		fputs("Resume it.", advice);
		return;
	case RANK_IN_CALL:
		fprintf(out, "has not returned from %s for %s",
			thread->in_call ? fiscope_op_name(thread->in_call) :
					  mpi_calls[thread->call].name,
			words_of_ns(elapsed(thread->in_call ? thread->in_call_since : thread->since,
					    cause->status->time))
				.text);
		fputs("The record shows no rank that this call waits for: 'fiscope pending --attach' "
		      "on its host shows where in the library it is.",
		      advice);
		return;
	case RANK_OUTSIDE:
		print_outside(job, cause, out, advice);
		return;
	default:
		fputs(cause->status->state == RANK_BUSY ?
			      "is busy with other transfers or with I/O" :
			      "is computing, and polls now and then",
		      out);
		fputs("Look again in a moment.", advice);
	}
}
