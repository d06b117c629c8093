/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each tell_ function prints the evidence for a kind of cause (cause.h), and returns its advice. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/text/text.h"
#include "util/findings/cause.h"

#define MAX_STEPS 4
#define MAX_VARIANTS 3

static const char *advice_on_death(const struct job *job, const struct process *process)
{
	bool is_known = process->signal || process->state != PROCESS_KILLED ||
			first_thread(process)->call == CALL_Abort;

	if (process->state == PROCESS_UNKNOWN)
		return "See whether that node is up.";
	if ((is_known ? process->signal : job->launcher_status - 128) == SIGKILL)
		return "Look at its output, and at its host's log for an out-of-memory kill.";
	return is_known ? "Look at its output." :
			  "Look at its output, and at the launcher's for the signal.";
}

static const char *tell_outside(const struct rank_status *status, FILE *out)
{
	const struct liveness *life = &status->process->liveness;
	const struct backlog *backlog = &status->process->backlog;
	const struct transfer *last =
		backlog->latest_count ? &backlog->latest[backlog->latest_count - 1] : NULL;

	if (life->has_mpi_calls && status->thread->call) {
		fprintf(out, "has been outside MPI for %s",
			format_ns(elapsed(status->thread->time, status->time)).text);
	} else if (status->since_poll >= STUCK_NS && !backlog->blocked) {
		fprintf(out, "has not polled for %s", format_ns(status->since_poll).text);
	} else {
		fprintf(out, "has posted nothing for %s", format_ns(status->quiet).text);
		if (last)
			fprintf(out, ", after %s of %s", phrase_count(last->count, "call").text,
				phrase_transfer(last->code, &last->peer).text);
		fputs(", while another of its threads polls", out);
		return "See whether the thread that posts needs a lock that the other holds: 'fiscope "
		       "pending --attach' on its host shows both.";
	}
	if (status->process->state != PROCESS_RUNNING)
		return "Look at what it does after that; next time, run 'fiscope pending --attach' "
		       "on its host.";
	if (life->window_ns && !uses_cpu(life))
		return "It uses no CPU, so it sleeps or is blocked: 'fiscope pending --attach' on its "
		       "host shows where.";
	return "It may be computing, and only be slow: 'fiscope pending --attach' on its host shows "
	       "where.";
}

static const char *tell_state(const struct waits *waits, const struct rank_status *status,
			      FILE *out)
{
	static const char *const finished =
		"Either it has left out a call, or the waiting side has one too many.";
	const struct thread_state *thread = status->thread;
	uint64_t since = thread->in_call ? thread->in_call_since : thread->since;

	switch (status->state) {
	case RANK_DEAD:
		fprintf(out, "%s first, %s earlier", phrase_death(waits->job, status->process).text,
			format_ns(waits->moment - status->time).text);
		return advice_on_death(waits->job, status->process);
	case RANK_EXITED:
		fputs("has exited", out);
		return finished;
	case RANK_FINALIZING:
		fprintf(out, "%s %s", thread->position ? "is in" : "has called",
			phrase_call(thread->call ? thread->stack : NULL, CALL_Finalize).text);
		return finished;
	case RANK_STOPPED:
		fputs("is stopped", out);
		return "Resume it.";
	case RANK_IN_CALL:
		fprintf(out, "has not returned from %s for %s",
			thread->in_call ? fiscope_op_name(thread->in_call) :
					  mpi_calls[thread->call].name,
			format_ns(elapsed(since, status->time)).text);
		return "The record shows no rank that this call waits for: 'fiscope pending --attach' "
		       "on its host shows where in the library it is.";
	case RANK_OUTSIDE:
		return tell_outside(status, out);
	default:
		fputs(status->state == RANK_BUSY ? "is busy with other transfers or with I/O" :
						   "is computing, and polls now and then",
		      out);
		return "Look again in a moment.";
	}
}

/* Returns the ranks that wait on the named ones, directly or not. */
static struct rank_list ranks_held_up(const struct cause *cause)
{
	int *ranks = must_calloc(cause->group_count, sizeof(*ranks));
	struct rank_list list;
	size_t count = 0;

	for (size_t i = 0; i < cause->group_count; i++) {
		ranks[count] = cause->group[i]->status->process->rank;
		count += !cause->group[i]->is_idle &&
			 !map_get(&cause->named, (uint64_t)ranks[count]);
	}
	list = rank_list_of(ranks, count);
	free(ranks);
	return list;
}

static struct phrase tell_absent(const struct cause *cause, FILE *out)
{
	struct rank_list others =
		rank_list_of(cause->verdict.ranks + 1, cause->verdict.rank_count - 1);
	const struct rank_status *status = cause->status;
	struct rank_list held = ranks_held_up(cause);
	bool holds_all = held.count > 1 && held.count == cause->job->process_count - 1;
	const char *advice;

	fprintf(out, "Rank %s ", phrase_process(status->process).text);
	if (held.count)
		fprintf(out, "holds up %s, and ",
			holds_all ? "all other ranks" : rank_list_text(&held).text);
	advice = tell_state(cause->waits, status, out);
	if (others.count)
		fprintf(out, " (the same goes for %s)", rank_list_text(&others).text);
	if (cause->wait)
		fprintf(out, ": %s", phrase_wait(cause->wait).text);
	putc('.', out);
	if (status->state != RANK_FINALIZING && status->state <= RANK_OUTSIDE)
		fputs(phrase_last_call(status->process->rank, status->thread, status->time).text,
		      out);
	return phrase_of("%s", advice);
}

/*
 * Prints how some ranks called a collective, and returns the rule of MPI that is broken by the
 * difference from the other variant.
 */
static const char *tell_variant(const struct variant *variant, const struct variant *other,
				FILE *out)
{
	const struct mpi_signature *a = &variant->collective.signature,
				   *b = &other->collective.signature;
	struct rank_list ranks = rank_list_of(variant->ranks, variant->count);

	fprintf(out, "%s %s %s", rank_list_text(&ranks).text,
		a->call == CALL_Finalize ? "went on to" : "called",
		phrase_call(variant->collective.stack, a->call).text);
	if (a->call != b->call)
		return "Every rank of a communicator must call the same collectives in the same order.";
	if (a->root != b->root)
		fprintf(out, " with root %d", a->root);
	else if (a->reduction != b->reduction)
		fprintf(out, " with %s", mpi_reduction_name(a->reduction));
	else
		fprintf(out, " with %s", phrase_count(a->bytes, "byte").text);
	return "Every rank of a collective must give the same root, operation and size.";
}

static struct phrase tell_mismatch(const struct cause *cause, FILE *out)
{
	const struct mismatch *mismatch = cause->mismatch;
	const struct variant *usual = &mismatch->variants[mismatch->count - 1];
	const char *rule;

	fprintf(out, "The ranks disagree on %s%s%s%s: ",
		mismatch->number ? "collective number " : "a collective",
		mismatch->number ? format_count(mismatch->number).text : "",
		cause->comm ? " on " : "",
		cause->comm ? phrase_communicator(cause->comm).text : "");
	for (size_t i = 0; i < min_u64(mismatch->count, MAX_VARIANTS) - 1; i++) {
		tell_variant(&mismatch->variants[i], usual, out);
		fputs(", ", out);
	}
	fputs("but ", out);
	rule = tell_variant(usual, mismatch->variants, out);
	putc('.', out);
	if (cause->is_ordered)
		return phrase_of("%s See where rank %d differs from the others.", rule,
				 cause->verdict.ranks[0]);
	return phrase_of(
		"%s As many are on each side, so only the program can tell which is right.", rule);
}

static struct phrase tell_counts(const struct cause *cause, FILE *out)
{
	const struct operation *call = cause->operation;

	fprintf(out,
		"The ranks disagree on the counts of %s: one expects another size than its peer sends, and ",
		phrase_call(call->stack, call->call).text);
	fprintf(out, "%s.",
		cause->wait ? phrase_wait(cause->wait).text : "the job ended in that call");
	return phrase_of("Compare each rank's counts and datatypes with those of its peers.");
}

static struct phrase tell_wildcard(const struct cause *cause, FILE *out)
{
	const struct operation *receive = cause->wait->operation;

	fprintf(out,
		" Rank %d's earlier %s has a wildcard, and %s a message that would have matched.",
		receive->process->rank, phrase_call(cause->wildcard, CALL_Recv).text,
		receive->match == MATCH_NONE ? "took" : "can have taken");
	return phrase_of(
		"A wildcard takes whichever message comes first: give that receive a tag or "
		"communicator of its own. If it took the right one, a send was left out.");
}

static struct phrase tell_envelope(const struct cause *cause, FILE *out)
{
	static const char *const words[][2] = {
		[OTHER_TAG] = { "The tags differ", "tags" },
		[OTHER_COMM] = { "The tag agrees and the communicator does not", "communicators" },
		[OTHER_TAG | OTHER_COMM] = { "Neither tag nor communicator agrees", "tags" },
		[OTHER_SOURCE] = { "The tag agrees and the source does not",
				   "source and destination" },
	};
	const struct message *message = cause->message;
	struct phrase first =
		phrase_of(", the %s first: the job has received nothing like it",
			  cause->verdict.ranks[0] == message->envelope.to ? "receive" : "send");

	fprintf(out, "A receive waits beside a message that does not match it: %s; %s %s it %s",
		phrase_wait(cause->wait).text,
		phrase_rank(message->envelope.from, "some rank").text,
		message->is_pending ? "is sending" : "sent",
		phrase_message(&message->envelope).text);
	if (message->stack)
		fprintf(out, ", in %s", phrase_call(message->stack, CALL_Send).text);
	if (message->count > 1)
		fprintf(out, ", %s times", format_count(message->count).text);
	fprintf(out, ". %s.", words[cause->differences][0]);
	if (cause->wildcard)
		return tell_wildcard(cause, out);
	return phrase_of(
		"Check the %s of both calls%s. If both are right, the awaited send was left "
		"out, or comes too late.",
		words[cause->differences][1],
		cause->is_ordered ? first.text : ": either may be the wrong one");
}

static bool is_same_collective(const struct operation *a, const struct operation *b)
{
	return a->kind == OPERATION_COLLECTIVE && b->kind == a->kind && a->number == b->number &&
	       a->envelope.comm == b->envelope.comm;
}

/*
 * Prints the first waits of a cycle: one for each rank, and only one for all ranks in the same
 * collective. Returns a mask of the kinds of their operations.
 */
static unsigned int print_steps(const struct cause *cause, FILE *out)
{
	const struct wait *steps[MAX_STEPS];
	unsigned int kinds = 0;

	for (size_t i = 0, count = 0; i < cause->cycle_count && count < MAX_STEPS; i++) {
		const struct wait *wait = cause->group[i];
		bool is_new = true;

		for (size_t j = 0; j < count; j++)
			is_new &= steps[j]->status != wait->status &&
				  !is_same_collective(steps[j]->operation, wait->operation);
		if (!is_new)
			continue;
		fprintf(out, "%s%s", count ? "; " : "", phrase_wait(wait).text);
		kinds |= 1U << wait->operation->kind;
		steps[count++] = wait;
	}
	return kinds;
}

static struct phrase tell_cycle(const struct cause *cause, FILE *out)
{
	size_t count = cause->verdict.rank_count;
	int first = cause->verdict.ranks[0];
	unsigned int kinds;

	fprintf(out, "%s: ",
		count > 1 ? phrase_of("%zu ranks wait for each other in a cycle", count).text :
			    "A rank waits for itself");
	kinds = print_steps(cause, out) & (1U << OPERATION_SEND | 1U << OPERATION_COLLECTIVE);
	fputs(count > MAX_STEPS ? "; and so on." : ".", out);
	if (cause->kind == CAUSE_LOCK)
		return phrase_of("Let rank %d release the lock before it waits.", first);
	if (cause->kind == CAUSE_WILDCARD)
		return tell_wildcard(cause, out);
	if (cause->kind == CAUSE_BEHIND) {
		fprintf(out,
			" Rank %d has passed its receives once more, for its sends, than the %s "
			"that wait at the same line.",
			first, phrase_count(cause->count, "other rank").text);
		return phrase_of(
			"It has probably left out a send: look for a branch that it alone takes.");
	}
	if (cause->kind == CAUSE_AHEAD) {
		fprintf(out, " Rank %d has come to its call once more than each of the others.",
			first);
		return phrase_of(
			"It has probably left out the %s: look for a branch that it alone takes.",
			phrase_call(cause->operation->stack, cause->operation->call).text);
	}
	if (kinds == 1U << OPERATION_SEND)
		return phrase_of(
			"A large or synchronous send waits for its receive, and any other may: "
			"post the receives first, or see whether one was left out.");
	return phrase_of(
		"The records do not show which of them is wrong. Find the %s that each one "
		"waits for in its peer's code: one is left out, or comes after the wait.",
		kinds ? "call" : "send");
}

static const char *tell_stall(const struct cause *cause, FILE *out)
{
	const struct transfer *transfer = cause->operation->transfer;

	if (cause->kind == CAUSE_LOST) {
		fputs("A message was lost on its way, since one that matches has left its sender",
		      out);
		return "Both programs did their part: check the network between the two hosts, and run "
		       "with FI_LOG_LEVEL=warn.";
	}
	if (cause->kind == CAUSE_STALLED) {
		fputs("A transfer has not finished, though its peer is ready and polls", out);
		if (is_send(transfer->code) || transfer->refused)
			return "Unless it is very large, check the network between the two hosts.";
		return "Check its key and remote address, and read the errors of its queue and counter. "
		       "If those are right, check the network.";
	}
	fprintf(out, "%s has never answered, and %s", transfer->peer.address.text,
		transfer->peer.rank == NO_RANK ? "belongs to no recorded process of the job" :
						 "yet the rank at that address polls");
	if (transfer->peer.rank == NO_RANK)
		return "Check where that address came from, that a process listens there, and that no "
		       "firewall is in the way.";
	return "Check that both hosts chose the same network, and that no firewall is in the way.";
}

static struct phrase tell_fabric(const struct cause *cause, FILE *out)
{
	const struct transfer *transfer = cause->operation->transfer;
	const struct process *process = cause->operation->process;
	struct phrase advice = phrase_of("%s", tell_stall(cause, out));
	char *rules = rule_names(cause->job->rules, has_altered);
	int error = 0;

	fprintf(out, ": %s.", phrase_wait(cause->wait).text);
	if (cause->operation != cause->wait->operation)
		fprintf(out, " Beneath it, %s %s.", phrase_libfabric(cause->operation).text,
			transfer->refused ? "is refused" : "does not end");
	if (transfer->refused)
		fprintf(out, " The provider has answered -FI_EAGAIN %s times.",
			format_count(transfer->count).text);
	for (size_t i = 0; i < process->failure_count; i++)
		if (is_error_completion(&process->failures[i]) &&
		    process->failures[i].peer.rank == cause->operation->peer)
			error = process->failures[i].error;
	if (error)
		fprintf(out, " Others have failed with %s.", format_error(error).text);
	if (transfer->owed)
		fputs(" A counter that is only read does not show errors.", out);
	if (*transfer->peer.address.text)
		fprintf(out, " The path is from domain %s on host %s to %s.", process->domain,
			process->host, transfer->peer.address.text);
	if (rules)
		advice = phrase_of(
			"Flow rules altered the traffic (%s): run without them to tell them "
			"from the network.",
			rules);
	free(rules);
	return advice;
}

static struct phrase phrase_before_death(const struct process *process)
{
	return phrase_last_call(process->rank, first_thread(process), process->liveness.seen);
}

static struct phrase tell_died_or_late(const struct cause *cause, FILE *out)
{
	bool is_outside = !first_thread(cause->process)->position;

	fprintf(out, "Rank %s %s", phrase_process(cause->process).text,
		cause->count ? "fell silent before the others that were not waiting" :
			       "alone was not waiting when the job died");
	if (is_outside && cause->operation && cause->operation->kind == OPERATION_COLLECTIVE)
		fprintf(out, ", and never entered the %s that the others died in",
			phrase_call(cause->operation->stack, cause->operation->call).text);
	fprintf(out, ".%s", phrase_before_death(cause->process).text);
	return phrase_of(
		"%s%s",
		cause->is_ordered ?
			"It probably failed, and the launcher killed the rest: look at its output." :
			"Either it crashed and the launcher killed the rest, or the job was "
			"killed from outside: the launcher's output tells which.",
		is_outside && cause->job->launcher_status % 128 == SIGKILL ?
			" The signal was SIGKILL: look at its host's log for an out-of-memory kill." :
			"");
}

static void print_last_calls(const struct job *job, FILE *out)
{
	const struct stack *previous = NULL;
	size_t count = 0;

	EACH_PROCESS (process, job) {
		if (first_thread(process)->stack != previous && count++ < MAX_STEPS)
			fputs(phrase_before_death(process).text, out);
		previous = first_thread(process)->stack;
	}
}

/* These causes are of a job that has ended, and so have no wait. */
static struct phrase tell_ended(const struct cause *cause, FILE *out)
{
	const struct operation *receive = cause->operation;
	const struct job *job = cause->job;
	const struct message *message = cause->message;

	switch (cause->kind) {
	case CAUSE_TRUNCATED:
		fprintf(out,
			"Rank %d ended in a receive that was too short: %s bytes came from rank %d "
			"for a buffer of %s (%s), from %s to %s.",
			message->envelope.to, format_count(message->bytes).text,
			message->envelope.from, format_count(receive->bytes).text,
			phrase_message(&message->envelope).text,
			phrase_call(message->stack, CALL_Send).text,
			phrase_call(receive->stack, receive->call).text);
		return phrase_of("Make the buffer as long as the message, or send less.");
	case CAUSE_DIED:
		fprintf(out, "Rank %s %s%s%s", phrase_process(cause->process).text,
			phrase_death(job, cause->process).text,
			job->process_count > 1 ? " first" : "",
			phrase_others(cause->verdict.rank_count - 1, "rank").text);
		if (cause->count)
			fprintf(out, ", %s before the others", format_ns(cause->count).text);
		fprintf(out, ".%s", phrase_before_death(cause->process).text);
		return phrase_of("%s", advice_on_death(job, cause->process));
	case CAUSE_DIED_UNSEEN:
		fprintf(out,
			"The job failed with status %d, and its ranks died too close together to "
			"tell which was first.",
			job->launcher_status);
		print_last_calls(job, out);
		return phrase_of(
			"The launcher's output names the rank, unless the job was killed from outside.");
	default:
		fprintf(out, "Rank %d ended without receiving %s from %s (%s%s%s)%s.",
			message->envelope.to, phrase_count(message->count, "message").text,
			phrase_rank(message->envelope.from, "other ranks").text,
			phrase_message(&message->envelope).text, message->stack ? ", sent in " : "",
			message->stack ? phrase_call(message->stack, CALL_Send).text : "",
			phrase_others(cause->count, "kind").text);
		return phrase_of(
			"Either it has left out a receive, or the sender has one send too many; "
			"later messages may have been taken for earlier ones.");
	}
}

/* This handles the causes whose evidence ends with the blocked call, from phrase_wait(). */
static struct phrase tell_wait(const struct cause *cause, FILE *out)
{
	const struct verdict *verdict = &cause->verdict;
	struct phrase wait = phrase_wait(cause->wait);

	switch (cause->kind) {
	case CAUSE_NEVER_STARTED:
		fprintf(out, "Rank %d never started the persistent request of its %s: %s.",
			verdict->ranks[0],
			phrase_call(cause->operation->stack, cause->operation->call).text,
			wait.text);
		return phrase_of("Call MPI_Start for it.");
	case CAUSE_FLOOD:
		fprintf(out,
			"Rank %d sent %s that rank %d has not received, and nothing gets past them: %s.",
			verdict->ranks[verdict->rank_count - 1],
			phrase_count(cause->count, "message").text, verdict->ranks[0], wait.text);
		return phrase_of(
			"Only so many unexpected messages can be held. Receive them sooner, or let "
			"the sender wait for the receiver now and then.");
	case CAUSE_NO_SENDER:
		fprintf(out, "All %s wait for any other, and none sends. For one, %s.",
			phrase_count(verdict->rank_count, "rank").text, wait.text);
		if (!cause->wait->operation->process)
			return phrase_of(
				"They wait for RMA from a peer, or for something outside libfabric.");
		return phrase_of(
			"Find the send that this receive is meant for: it is left out, or comes after the wait.");
	default:
		fprintf(out, "The calls match, and libfabric shows no transfer that is stuck: %s.",
			wait.text);
		return phrase_of(
			"It may only be slow. Otherwise check what is not recorded, such as partitions "
			"and an intercommunicator's roots, and then the MPI's own transport.");
	}
}

/* If no rank waits, sorts_as names the row of findings.def that orders the finding. */
static const struct wording {
	const char *id;
	struct phrase (*tell)(const struct cause *cause, FILE *out);
	const char *sorts_as;
} wordings[] = {
	[CAUSE_ABSENT] = { "waited-on", tell_absent },
	[CAUSE_MISMATCH] = { "collective-mismatch", tell_mismatch, "call-failed" },
	[CAUSE_COUNTS] = { "collective-mismatch", tell_counts, "call-failed" },
	[CAUSE_NEVER_STARTED] = { "waited-on", tell_wait },
	[CAUSE_ENVELOPE] = { "unreceived-messages", tell_envelope },
	[CAUSE_FLOOD] = { "unreceived-messages", tell_wait },
	[CAUSE_CYCLE] = { "wait-cycle", tell_cycle },
	[CAUSE_LOCK] = { "wait-cycle", tell_cycle },
	[CAUSE_WILDCARD] = { "wait-cycle", tell_cycle },
	[CAUSE_BEHIND] = { "wait-cycle", tell_cycle },
	[CAUSE_AHEAD] = { "wait-cycle", tell_cycle },
	[CAUSE_NO_SENDER] = { "all-waiting", tell_wait },
	[CAUSE_UNREACHABLE] = { "unreachable-peer", tell_fabric },
	[CAUSE_LOST] = { "unreceived-messages", tell_fabric },
	[CAUSE_STALLED] = { "stuck-transfer", tell_fabric },
	[CAUSE_UNEXPLAINED] = { "all-waiting", tell_wait },
	[CAUSE_TRUNCATED] = { "error-completion", tell_ended, "call-failed" },
	[CAUSE_DIED] = { "died-first", tell_ended },
	[CAUSE_DIED_OR_LATE] = { "died-first", tell_died_or_late },
	[CAUSE_DIED_UNSEEN] = { "died-first", tell_ended },
	[CAUSE_LEFT_OVER] = { "unreceived-messages", tell_ended, "straggler" },
};

static const char *id_of(const struct cause *cause)
{
	if (cause->kind == CAUSE_ABSENT && cause->status->state == RANK_IN_CALL)
		return "stuck-in-call";
	/* Open MPI lets the others wait for a second before it kills them. */
	if (cause->kind == CAUSE_ABSENT && cause->status->state == RANK_DEAD &&
	    is_crash(cause->job->launcher_status))
		return "died-first";
	return wordings[cause->kind].id;
}

static void add_verdict(struct findings *findings, struct cause *cause)
{
	const struct deaths *deaths = cause->group_count ? cause->waits->deaths : NULL;
	struct rank_list held = ranks_held_up(cause);
	struct verdict *verdict = &cause->verdict;
	bool has_threads = wordings[cause->kind].tell == tell_cycle && !verdict->is_proven &&
			   cause->wait->thread->position == IN_MPI_CALL;
	size_t length;
	FILE *out = must_exist(open_memstream(&verdict->evidence, &length));

	verdict->advice = must_format(
		"%s%s", wordings[cause->kind].tell(cause, out).text,
		has_threads ? " It is no deadlock if another of their threads can still act." : "");
	if (held.count && cause->kind != CAUSE_ABSENT)
		fprintf(out, " This holds up %s.", rank_list_text(&held).text);
	if (deaths && deaths->first_count == 1 && ended_before(deaths->first, deaths->next_time))
		fprintf(out, " This was the state when rank %d %s, before the others.",
			deaths->first->rank, phrase_death(cause->job, deaths->first).text);
	else if (deaths)
		fputs(" This was the state when the job ended.", out);
	fclose(out);
	text_make_printable(must_exist(verdict->evidence));
	text_make_printable(verdict->advice);
	verdict->id = id_of(cause);
	verdict->waiting = held.count;
	verdict->waited_ns = cause->wait ? cause->wait->ns : 0;
	verdict->is_alarm = !cause->is_harmless;
	if (verdict->is_alarm)
		finding_add_verdict(findings, verdict,
				    cause->wait ? NULL : wordings[cause->kind].sorts_as);
	if (cause->wait || cause->kind == CAUSE_ABSENT) {
		*PUSH(findings->verdicts, findings->verdict_count) = *verdict;
		*verdict = (struct verdict){ 0 };
	}
}

void cause_report(struct findings *findings, struct cause *cause, bool is_found)
{
	if (is_found)
		add_verdict(findings, cause);
	verdict_free(&cause->verdict);
	map_free(&cause->named);
	free(cause->nodes.nodes);
	free((void *)cause->group);
}
