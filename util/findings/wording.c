/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sentences for each kind of cause: what the records show, and what to do about it. */

#include <signal.h>
#include <stdlib.h>

#include "src/text/text.h"
#include "util/findings/cause.h"
#include "util/model/job.h"

#define VARIANTS_TOLD 3

struct telling {
	const struct job *job;
	const struct cause *cause;
	FILE *evidence;
	FILE *advice;
	const char *id;
	const char *sorts_as;
	bool has_named_the_held;
};

/* Ends a sentence with a wait. */
static void end_with(const struct telling *telling, const struct wait *wait)
{
	print_wait(telling->job, wait, telling->evidence);
	putc('.', telling->evidence);
}

static void tell_absent(struct telling *telling)
{
	const struct cause *cause = telling->cause;
	const struct job *job = telling->job;
	enum rank_state state = cause->status->state;
	struct rank_list others = rank_list_of(cause->ranks + 1, cause->rank_count - 1);

	telling->id = state == RANK_IN_CALL ? "stuck-in-call" : "waited-on";
	/* Open MPI lets the others wait for a second before it kills them. */
	if (state == RANK_DEAD && is_crash(job->launcher_status))
		telling->id = "died-first";
	telling->has_named_the_held = true;
	fprintf(telling->evidence, "Rank %s ",
		phrase_process(&job->processes[cause->process]).text);
	if (cause->held.count)
		fprintf(telling->evidence, "holds up %s, and ",
			cause->held.count > 1 && cause->held.count == job->process_count - 1 ?
				"all other ranks" :
				rank_list_text(&cause->held).text);
	print_state(job, cause, telling->evidence, telling->advice);
	if (others.count)
		fprintf(telling->evidence, " (the same goes for %s)", rank_list_text(&others).text);
	fputs(cause->wait ? ": " : ".", telling->evidence);
	if (cause->wait)
		end_with(telling, cause->wait);
	if (state != RANK_FINALIZING && state <= RANK_OUTSIDE)
		fputs(phrase_last_call(cause->status->thread, cause->status->time).text,
		      telling->evidence);
}

static void print_variant(const struct telling *telling, const struct collective_variant *variant,
			  const struct mpi_signature *other)
{
	const struct mpi_signature *own = &variant->collective.signature;
	struct rank_list ranks = rank_list_of(variant->ranks, variant->count);
	FILE *out = telling->evidence;

	fprintf(out, "%s %s %s", rank_list_text(&ranks).text,
		own->call == CALL_Finalize ? "went on to" : "called",
		phrase_call(variant->collective.stack, own->call).text);
	if (own->call != other->call)
		return;
	if (own->root != other->root)
		fprintf(out, " with root %d", own->root);
	else if (own->reduction != other->reduction)
		fprintf(out, " with %s", mpi_reduction_name(own->reduction));
	else
		fprintf(out, " with %s", phrase_count(own->bytes, "byte").text);
}

static void tell_mismatch(struct telling *telling)
{
	const struct cause *cause = telling->cause;
	const struct mismatch *mismatch = cause->mismatch;
	const struct collective_variant *last = &mismatch->variants[mismatch->count - 1];
	const struct mpi_signature *odd = &mismatch->variants->collective.signature;
	const struct mpi_signature *usual = &last->collective.signature;

	if (mismatch->number)
		fprintf(telling->evidence, "The ranks disagree on collective number %s",
			words_of_count(mismatch->number).text);
	else
		fputs("The ranks disagree on a collective", telling->evidence);
	fprintf(telling->evidence, "%s%s: ", cause->comm ? " on " : "",
		cause->comm ? phrase_communicator(cause->comm).text : "");
	for (size_t i = 0; i < min_u64(mismatch->count, VARIANTS_TOLD) - 1; i++) {
		print_variant(telling, &mismatch->variants[i], usual);
		fputs(", ", telling->evidence);
	}
	fputs("but ", telling->evidence);
	print_variant(telling, last, odd);
	putc('.', telling->evidence);
	fprintf(telling->advice, "Every rank of a communicator must %s: ",
		odd->call != usual->call	   ? "call the same collectives in the same order" :
		odd->root != usual->root	   ? "give the same root" :
		odd->reduction != usual->reduction ? "give the same operation" :
						     "give counts and types of the same size");
	if (cause->is_ordered)
		fprintf(telling->advice, "see where rank %d differs from the others.",
			cause->ranks[0]);
	else
		fputs("as many are on each side, so only the program can tell which is right.",
		      telling->advice);
	if (!cause->wait)
		telling->sorts_as = "call-failed";
}

static void tell_never_started(struct telling *telling)
{
	const struct operation *request = telling->cause->operation;

	fprintf(telling->evidence, "Rank %d never started the persistent request of its %s: ",
		telling->cause->ranks[0], phrase_call(request->stack, request->call).text);
	end_with(telling, telling->cause->wait);
	fputs("Call MPI_Start for it.", telling->advice);
}

static void tell_envelope(struct telling *telling)
{
	const struct message *message = telling->cause->message;
	const struct operation *receive = telling->cause->wait->operation;
	unsigned int differences = envelope_differences(&receive->envelope, &message->envelope);
	struct peer sender = { .rank = message->envelope.from, .address.text = "some rank" };
	FILE *out = telling->evidence;

	fputs("A receive waits beside a message that does not match it: ", out);
	print_wait(telling->job, telling->cause->wait, out);
	fprintf(out, "; %s %s it %s", phrase_peer(&sender).text,
		message->is_pending ? "is sending" : "sent",
		phrase_message(&message->envelope).text);
	if (message->stack)
		fprintf(out, ", in %s", phrase_call(message->stack, CALL_Send).text);
	if (message->count > 1)
		fprintf(out, ", %s times", words_of_count(message->count).text);
	fprintf(out, ". %s.",
		differences == OTHER_SOURCE	  ? "The tag agrees and the source does not" :
		differences == OTHER_COMMUNICATOR ? "The tag agrees and the communicator does not" :
		differences == OTHER_TAG	  ? "The tags differ" :
						    "Neither tag nor communicator agrees");
	fprintf(telling->advice, "Check the %s of both calls",
		differences == OTHER_SOURCE	  ? "source and destination" :
		differences == OTHER_COMMUNICATOR ? "communicators" :
						    "tags");
	if (telling->cause->is_ordered)
		fprintf(telling->advice, ", the %s first: the job has received nothing like it.",
			telling->cause->ranks[0] == message->envelope.to ? "receive" : "send");
	else
		fputs(": either may be the wrong one.", telling->advice);
	fputs(" If both are right, the awaited send was left out, or comes too late.",
	      telling->advice);
}

static void tell_flood(struct telling *telling)
{
	const struct cause *cause = telling->cause;

	fprintf(telling->evidence,
		"Rank %d sent %s that rank %d has not received, and nothing gets past them: ",
		cause->ranks[cause->rank_count - 1], phrase_count(cause->count, "message").text,
		cause->ranks[0]);
	end_with(telling, cause->wait);
	fputs("Only so many unexpected messages can be held. Receive them sooner, or let the sender "
	      "wait for the receiver now and then.",
	      telling->advice);
}

static void tell_cycle(struct telling *telling)
{
	const struct cause *cause = telling->cause;
	size_t sends = 0, collectives = 0;
	FILE *out = telling->evidence;

	if (cause->rank_count > 1)
		fprintf(out, "%zu ranks wait for each other in a cycle: ", cause->rank_count);
	else
		fputs("A rank waits for itself: ", out);
	for (size_t i = 0; i < cause->step_count; i++) {
		const struct operation *operation = cause->steps[i]->operation;

		fputs(i ? "; " : "", out);
		print_wait(telling->job, cause->steps[i], out);
		sends += operation && operation->kind == OPERATION_SEND;
		collectives += operation && operation->kind == OPERATION_COLLECTIVE;
	}
	fputs(cause->rank_count > STEPS_TOLD ? "; and so on." : ".", out);
	if (cause->kind == CAUSE_LOCK) {
		fprintf(telling->advice, "Let rank %d release the lock before it waits.",
			cause->ranks[0]);
	} else if (cause->kind == CAUSE_BEHIND) {
		fprintf(out,
			" Rank %d has passed its receives once more, for its sends, than the "
			"%s that wait at the same line.",
			cause->ranks[0], phrase_count(cause->count, "other rank").text);
		fputs("It has probably left out a send: look for a branch that it alone takes.",
		      telling->advice);
	} else if (cause->kind == CAUSE_AHEAD) {
		fprintf(out, " Rank %d has come to its call once more than each of the others.",
			cause->ranks[0]);
		fprintf(telling->advice,
			"It has probably left out the %s: look for a branch that it alone takes.",
			phrase_call(cause->operation->stack, cause->operation->call).text);
	} else if (sends && !collectives) {
		fputs("A large or synchronous send waits for its receive, and any other may: post "
		      "the receives first, or see whether one was left out.",
		      telling->advice);
	} else {
		fprintf(telling->advice,
			"The records do not show which of them is wrong. Find the %s that each one "
			"waits for in its peer's code: one is left out, or comes after the wait.",
			collectives ? "call" : "send");
	}
	if (!cause->is_proven && cause->wait->thread->position == IN_MPI_CALL)
		fputs(" It is no deadlock if another of their threads can still act.",
		      telling->advice);
}

static void tell_no_sender(struct telling *telling)
{
	fprintf(telling->evidence, "All %s wait for any other, and none sends. For one, ",
		phrase_count(telling->cause->rank_count, "rank").text);
	end_with(telling, telling->cause->wait);
	fputs(telling->cause->wait->operation ?
		      "Find the send that this receive is meant for: it is left out, or comes "
		      "after the wait." :
		      "They wait for RMA from a peer, or for something outside libfabric.",
	      telling->advice);
}

static bool has_altered(const struct reported_rule *rule)
{
	return rule->altered;
}

/* Ends the evidence with what else libfabric's record has about that peer. */
static void tell_fabric(struct telling *telling, const char *advice)
{
	const struct cause *cause = telling->cause;
	const struct operation *operation = cause->operation;
	const struct process *process = &telling->job->processes[operation->process];

	char *rules = rule_names(telling->job->rules, has_altered);
	FILE *out = telling->evidence;

	end_with(telling, cause->wait);
	if (operation != cause->wait->operation)
		fprintf(out, " Beneath it, %s %s.", phrase_libfabric(telling->job, operation).text,
			operation->transfer->refused ? "is refused" : "does not end");
	if (operation->transfer->refused)
		fprintf(out, " The provider has answered -FI_EAGAIN %s times.",
			words_of_count(operation->transfer->count).text);
	for (size_t i = 0; i < process->failure_count; i++) {
		const struct failure *failure = &process->failures[i];

		if (is_error_completion(failure) && failure->peer.rank == operation->peer) {
			fprintf(out, " Others have failed with %s.",
				words_of_error(failure->error).text);
			break;
		}
	}
	if (operation->transfer->owed)
		fputs(" A counter that is only read does not show errors.", out);
	if (*operation->transfer->peer.address.text)
		fprintf(out, " The path is from domain %s on host %s to %s.", process->domain,
			process->host, operation->transfer->peer.address.text);
	if (rules)
		fprintf(telling->advice,
			"Flow rules altered the traffic (%s): run without them to tell them from "
			"the network.",
			rules);
	else
		fputs(advice, telling->advice);
	free(rules);
}

static void tell_unreachable(struct telling *telling)
{
	const struct peer *peer = &telling->cause->operation->transfer->peer;

	fprintf(telling->evidence, "%s has never answered, and %s: ", peer->address.text,
		peer->rank == NO_RANK ? "belongs to no recorded process of the job" :
					"yet the rank at that address polls");
	tell_fabric(telling,
		    peer->rank == NO_RANK ?
			    "Check where that address came from, that a process listens there, and "
			    "that no firewall is in the way." :
			    "Check that both hosts chose the same network, and that no firewall is "
			    "in the way.");
}

static void tell_lost(struct telling *telling)
{
	fputs("A message was lost on its way, since one that matches has left its sender: ",
	      telling->evidence);
	tell_fabric(telling, "Both programs did their part: check the network between the two "
			     "hosts, and run with FI_LOG_LEVEL=warn.");
}

static void tell_stalled(struct telling *telling)
{
	const struct transfer *transfer = telling->cause->operation->transfer;

	fputs("A transfer has not finished, though its peer is ready and polls: ",
	      telling->evidence);
	tell_fabric(
		telling,
		is_send(transfer->code) || transfer->refused ?
			"Unless it is very large, check the network between the two hosts." :
			"Check its key and remote address, and read the errors of its queue and "
			"counter. If those are right, check the network.");
}

static void tell_unexplained(struct telling *telling)
{
	fputs("The calls match, and libfabric shows no transfer that is stuck: ",
	      telling->evidence);
	end_with(telling, telling->cause->wait);
	fputs("It may only be slow. Otherwise check the arguments that are not recorded, such as "
	      "arrays of counts, and then the MPI's own transport.",
	      telling->advice);
}

static void tell_truncated(struct telling *telling)
{
	const struct operation *receive = telling->cause->operation;
	const struct message *message = receive->message;

	fprintf(telling->evidence,
		"Rank %d ended in a receive that was too short: %s bytes came from rank %d for a "
		"buffer of %s (%s), from %s to %s.",
		message->envelope.to, words_of_count(message->bytes).text, message->envelope.from,
		words_of_count(receive->bytes).text, phrase_message(&message->envelope).text,
		phrase_call(message->stack, CALL_Send).text,
		phrase_call(receive->stack, receive->call).text);
	fputs("Make the buffer as long as the message, or send less.", telling->advice);
	telling->sorts_as = "call-failed";
}

static void tell_died(struct telling *telling)
{
	const struct cause *cause = telling->cause;
	const struct job *job = telling->job;
	struct phrase process = phrase_process(&job->processes[cause->process]);
	FILE *out = telling->evidence;

	if (cause->kind == CAUSE_DIED) {
		fprintf(out, "Rank %s %s%s%s", process.text, phrase_death(job, cause->process).text,
			job->process_count > 1 ? " first" : "",
			phrase_others(cause->rank_count - 1, "rank").text);
		if (cause->count)
			fprintf(out, ", %s before the others", words_of_ns(cause->count).text);
		print_death_advice(job, cause->process, telling->advice);
	} else {
		fprintf(out, "Rank %s alone was not waiting when the job died", process.text);
		if (cause->operation && cause->operation->kind == OPERATION_COLLECTIVE &&
		    !first_thread(job, cause->process)->position)
			fprintf(out, ", and never entered the %s that the others died in",
				phrase_call(cause->operation->stack, cause->operation->call).text);
		fputs(cause->is_ordered ?
			      "It probably failed, and the launcher killed the rest: look at its "
			      "output." :
			      "Either it crashed and the launcher killed the rest, or the job was "
			      "killed from outside: the launcher's output tells which.",
		      telling->advice);
		if (job->launcher_status % 128 == SIGKILL &&
		    !first_thread(job, cause->process)->position)
			fputs(" The signal was SIGKILL: look at its host's log for an out-of-memory kill.",
			      telling->advice);
	}
	fprintf(out, ".%s",
		phrase_last_call(first_thread(job, cause->process),
				 job->processes[cause->process].liveness.seen)
			.text);
}

static void tell_died_unseen(struct telling *telling)
{
	const struct job *job = telling->job;
	const struct stack *told = NULL;

	fprintf(telling->evidence,
		"The job failed with status %d, and its ranks died too close together to tell which "
		"was first.",
		job->launcher_status);
	for (size_t place = 0, count = 0; place < job->process_count && count < STEPS_TOLD;
	     place++) {
		const struct thread_state *thread = first_thread(job, place);

		if (!thread->stack || thread->stack == told)
			continue;
		fprintf(telling->evidence, " Rank %d was %sin %s.", job->processes[place].rank,
			thread->position ? "" : "last ", thread->stack->site->text);
		told = thread->stack;
		count++;
	}
	fputs("The launcher's output names the rank, unless the job was killed from outside.",
	      telling->advice);
}

static void tell_left_over(struct telling *telling)
{
	const struct message *message = telling->cause->message;
	struct peer sender = { .rank = message->envelope.from, .address.text = "other ranks" };

	fprintf(telling->evidence, "Rank %d ended without receiving %s from %s (%s%s%s)%s.",
		message->envelope.to, phrase_count(message->count, "message").text,
		phrase_peer(&sender).text, phrase_message(&message->envelope).text,
		message->stack ? ", sent in " : "",
		message->stack ? phrase_call(message->stack, CALL_Send).text : "",
		phrase_others(telling->cause->count, "kind").text);
	fputs("Either it has left out a receive, or the sender has one send too many; later "
	      "messages may have been taken for earlier ones.",
	      telling->advice);
	telling->sorts_as = "straggler";
}

static const struct {
	const char *id;
	void (*tell)(struct telling *telling);
} wordings[] = {
	[CAUSE_ABSENT] = { NULL, tell_absent },
	[CAUSE_MISMATCH] = { "collective-mismatch", tell_mismatch },
	[CAUSE_NEVER_STARTED] = { "waited-on", tell_never_started },
	[CAUSE_ENVELOPE] = { "unreceived-messages", tell_envelope },
	[CAUSE_FLOOD] = { "unreceived-messages", tell_flood },
	[CAUSE_LOCK] = { "wait-cycle", tell_cycle },
	[CAUSE_BEHIND] = { "wait-cycle", tell_cycle },
	[CAUSE_AHEAD] = { "wait-cycle", tell_cycle },
	[CAUSE_CYCLE] = { "wait-cycle", tell_cycle },
	[CAUSE_NO_SENDER] = { "all-waiting", tell_no_sender },
	[CAUSE_UNREACHABLE] = { "unreachable-peer", tell_unreachable },
	[CAUSE_LOST] = { "unreceived-messages", tell_lost },
	[CAUSE_STALLED] = { "stuck-transfer", tell_stalled },
	[CAUSE_UNEXPLAINED] = { "all-waiting", tell_unexplained },
	[CAUSE_TRUNCATED] = { "error-completion", tell_truncated },
	[CAUSE_DIED] = { "died-first", tell_died },
	[CAUSE_DIED_OR_LATE] = { "died-first", tell_died },
	[CAUSE_DIED_UNSEEN] = { "died-first", tell_died_unseen },
	[CAUSE_LEFT_OVER] = { "unreceived-messages", tell_left_over },
};

/* Whoever reads of a dead job is to know that the cause is about the time before. */
static void tell_ending(const struct telling *telling, const struct deaths *deaths)
{
	size_t first = index_of(telling->job, deaths->first);

	if (deaths->first_count == 1 && ended_before(telling->job, first, deaths->next_time))
		fprintf(telling->evidence,
			" This was the state when rank %d %s, before the others.",
			deaths->first->rank, phrase_death(telling->job, first).text);
	else
		fputs(" This was the state when the job ended.", telling->evidence);
}

void cause_report(const struct job *job, struct findings *findings, struct cause *cause)
{
	struct verdict verdict = { .ranks = cause->ranks,
				   .rank_count = cause->rank_count,
				   .waiting = cause->held.count,
				   .is_alarm = !cause->is_harmless,
				   .is_certain = cause->is_certain,
				   .is_proven = cause->is_proven,
				   .waited_ns = cause->wait ? cause->wait->ns : 0 };
	size_t lengths[2];
	struct telling telling = { job, cause,
				   must_exist(open_memstream(&verdict.evidence, &lengths[0])),
				   must_exist(open_memstream(&verdict.advice, &lengths[1])),
				   .id = wordings[cause->kind].id };

	wordings[cause->kind].tell(&telling);
	if (cause->held.count && !telling.has_named_the_held)
		fprintf(telling.evidence, " This holds up %s.", rank_list_text(&cause->held).text);
	if (cause->deaths)
		tell_ending(&telling, cause->deaths);
	fclose(telling.evidence);
	fclose(telling.advice);
	text_make_printable(must_exist(verdict.evidence));
	text_make_printable(must_exist(verdict.advice));
	verdict.id = telling.id;
	if (verdict.is_alarm)
		finding_add_verdict(findings, &verdict, telling.sorts_as);
	if (cause->wait || cause->kind == CAUSE_ABSENT)
		*PUSH(findings->verdicts, findings->verdict_count) = verdict;
	else
		verdict_free(&verdict);
}
