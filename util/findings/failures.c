/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These findings report failed calls, and errors on completion queues, event queues and counters.
 */

#include <stdlib.h>
#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/rank_status.h"
#include "util/model/warnings.h"

#define MAX_FAILURES_REPORTED 3
/* A process that dies within this time of a failure is taken to have died of it. */
#define FATAL_WITHIN_NS (2 * NS_PER_S)
/* The time at which a transfer was posted is recorded only to within FISCOPE_TICK_NS. */
#define POSTING_SLACK_NS (2ULL * FISCOPE_TICK_NS)

/* Programs make these calls to learn what a provider can do. */
static bool is_inquiry(const struct failure *failure)
{
	switch (failure->code) {
	case FISCOPE_OP_CONTROL:
		return failure->details->command != FI_ENABLE;
	case FISCOPE_OP_SETOPT:
	case FISCOPE_OP_QUERY_ATOMIC:
	case FISCOPE_OP_QUERY_COLLECTIVE:
	case FISCOPE_OP_OPEN_OPS:
	case FISCOPE_OP_SET_OPS:
	case FISCOPE_OP_CANCEL:
	case FISCOPE_OP_TRYWAIT:
		return true;
	default:
		return failure->error == FI_EINTR;
	}
}

/* Returns whether the process died of the failure, or has made no progress since. */
static bool was_fatal(const struct job *job, const struct failure *failure)
{
	uint64_t since = elapsed(failure->last, job->processes[failure->process].liveness.seen);
	enum process_state state = job->processes[failure->process].state;
	bool went_on = failure->details->flags & FAILURE_PASSED_OVER ||
		       job->processes[failure->process].backlog.last_post >
			       failure->last + POSTING_SLACK_NS;

	if (failure->details->flags & FAILURE_REPAIRED ||
	    (state == PROCESS_EXITED && !exited_with_error(&job->processes[failure->process])))
		return false;
	if (state != PROCESS_RUNNING && since < FATAL_WITHIN_NS)
		return !went_on || (failure->origin != FAILED_CALL && failure->error != FI_EAVAIL);
	if (is_inquiry(failure) || went_on)
		return false;
	return since >= STUCK_NS || failure->last - failure->first >= STUCK_NS;
}

/* After another rank's death, transfers and connections fail for that reason alone. */
static bool follows_a_death(const struct job *job, const struct deaths *deaths,
			    const struct failure *failure)
{
	const struct process *peer = job_process_of(job, failure->peer.rank);

	if (failure->error == FI_ETRUNC)
		return false;
	if (peer && peer->state != PROCESS_RUNNING && index_of(job, peer) != failure->process &&
	    peer->liveness.seen <= failure->first)
		return true;
	return deaths->first && index_of(job, deaths->first) != failure->process &&
	       failure->first >= deaths->time &&
	       (failure->origin != FAILED_CALL || fiscope_op_is_transfer(failure->code));
}

static bool is_unreachable(const struct failure *failure)
{
	int error = failure->error;

	return *failure->peer.address.text &&
	       (error == FI_ECONNREFUSED || error == FI_EHOSTUNREACH || error == FI_ENETUNREACH ||
		(failure->peer.rank == NO_RANK && (error == FI_ETIMEDOUT || error == FI_ENOTCONN)));
}

static struct phrase phrase_place(const struct failure *failure)
{
	const struct site *site = failure->stack ? failure->stack->site : NULL;
	struct phrase phrase = { "" };

	if (site && site->place && strncmp(site->call, "fi_", strlen("fi_")) == 0)
		phrase_append(&phrase, " at %s", site->place);
	else if (site && site->place)
		phrase_append(&phrase, " within %s", site->text);
	return phrase;
}

static struct phrase phrase_category(const struct failure *failure)
{
	if (failure->origin == FAILED_COUNTER)
		return (struct phrase){ "transfer on a counter" };
	if (failure->origin == FAILED_EVENT && !failure->code)
		return (struct phrase){ "connection or other event" };
	if (failure->code == FISCOPE_OP_CONTROL && failure->details->command == FI_ENABLE)
		return (struct phrase){ "fi_enable" };
	return phrase_transfer(failure->code, &failure->peer);
}

/* Providers turn a lack of descriptors or of locked memory into all sorts of errors. */
static const char *find_limit(const struct failure *failure, struct phrase *cause)
{
	unsigned int traits = fiscope_op_traits(failure->code);
	bool lacks_memory = failure->error == FI_ENOMEM || failure->error == FI_EPERM ||
			    failure->error == FI_EFAULT;

	if (failure->error == FI_EMFILE ||
	    failure->details->free_descriptors < PLENTY_OF_DESCRIPTORS) {
		phrase_append(cause, " The process had met its limit of %s descriptors.",
			      format_count(failure->details->descriptor_limit).text);
		return "Raise it with 'ulimit -n', or close what is no longer used.";
	}
	if (traits & FISCOPE_REGISTERS && lacks_memory &&
	    failure->details->registered + failure->details->len > failure->details->locked_limit) {
		phrase_append(cause, " It asked for %s with %s registered, and may lock %s.",
			      format_bytes(failure->details->len).text,
			      format_bytes(failure->details->registered).text,
			      format_bytes(failure->details->locked_limit).text);
		return "Raise the limit on locked memory with 'ulimit -l', on every host.";
	}
	if (failure->details->len &&
	    (failure->code == FISCOPE_OP_CQ_OPEN || failure->code == FISCOPE_OP_EQ_OPEN)) {
		phrase_append(cause, " It asked for a queue of %s entries.",
			      format_count(failure->details->len).text);
		return "If the device allows fewer, ask for fewer; FI_LOG_LEVEL=warn tells.";
	}
	if (failure->error == FI_ENOMEM && failure->details->locked_limit != UINT64_MAX) {
		phrase_append(cause, " The process may lock only %s.",
			      format_bytes(failure->details->locked_limit).text);
		return "Either that or memory itself ran out: 'ulimit -l unlimited' tells which.";
	}
	return NULL;
}

/* Returns the advice, or NULL if the cause is unknown. */
static const char *find_cause(const struct failure *failure, struct phrase *cause)
{
	if (failure->details->flags & (FAILURE_NO_CQ | FAILURE_NO_AV)) {
		phrase_append(cause, " The endpoint had no %s bound.",
			      !(failure->details->flags & FAILURE_NO_AV) ?
				      "completion queue" :
			      failure->details->flags & FAILURE_NO_CQ ?
				      "completion queue or address vector" :
				      "address vector");
		return "Call fi_ep_bind() for it first.";
	}
	if (failure->error == FI_ENOKEY && fiscope_op_traits(failure->code) & FISCOPE_REGISTERS) {
		phrase_append(cause, " The key 0x%llx is in use.",
			      (unsigned long long)failure->details->tag);
		return "Ask for another key, or close the region that has it.";
	}
	if (failure->error == FI_EBUSY && failure->code == FISCOPE_OP_CLOSE)
		return "Close the objects that are bound to it, or opened from it, first.";
	if (failure->origin == FAILED_COUNTER)
		return "fi_cq_readerr() on the endpoint's queue gives the error. For RMA, check "
		       "the key and the remote address.";
	return find_limit(failure, cause);
}

static struct finding *report_call(const struct job *job, struct findings *findings,
				   const struct failure *failure)
{
	bool unreachable = is_unreachable(failure);
	struct phrase cause = { "" }, error = { "" };
	const char *advice = unreachable ? "Check that a process listens at that address, and that "
					   "no firewall is in the way." :
					   find_cause(failure, &cause);
	struct finding *finding;

	if (unreachable && failure->peer.rank == NO_RANK)
		phrase_append(&cause, " The address belongs to no recorded process of the job.");
	if (failure->origin != FAILED_COUNTER)
		phrase_append(&error, " with %s", format_error(failure->error).text);
	if (failure->origin != FAILED_CALL && *phrase_place(failure).text)
		phrase_append(&error, ", as it learnt%s", phrase_place(failure).text);
	finding = finding_add(findings, unreachable ? "unreachable-peer" : "call-failed",
			      "Rank %d's %s%s failed%s.%s", job->processes[failure->process].rank,
			      phrase_category(failure).text,
			      failure->origin == FAILED_CALL ? phrase_place(failure).text : "",
			      error.text, cause.text);
	if (!advice)
		advice = job->warnings->listening ?
				 "Look for the provider's reason among its warnings, below." :
				 "Run the job with FI_LOG_LEVEL=warn for the provider's reason.";
	finding_advise(finding, "%s", advice);
	return finding;
}

/* Adds one finding for each operation and error, which names every rank that had it. */
void find_failed_calls(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	struct map reported = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < job->failures->count; i++) {
		const struct failure *failure = job->failures->list[i];
		uint64_t key = (uint64_t)failure->error << 8 | failure->code;
		struct finding *finding = map_get(&reported, key);

		if (!failure->details ||
		    (failure->origin == FAILED_COMPLETION && !is_unreachable(failure)) ||
		    !was_fatal(job, failure) || follows_a_death(job, &deaths, failure))
			continue;
		if (!finding && count++ < MAX_FAILURES_REPORTED) {
			finding = report_call(job, findings, failure);
			must_put(&reported, key, finding);
		}
		if (finding)
			finding_add_rank(finding, job->processes[failure->process].rank);
	}
	map_free(&reported);
}

/* Returns the latest send to the receiver that has the tag and is too long for the buffer. */
static const struct history_entry *find_oversized(const struct job *job,
						  const struct failure *failure, int *sender)
{
	int receiver = job->processes[failure->process].rank;

	for (size_t process = 0; process < job->process_count; process++) {
		const struct backlog *backlog = &job->processes[process].backlog;

		if (*sender != NO_RANK && job->processes[process].rank != *sender)
			continue;
		if (*sender != NO_RANK)
			backlog = backlog_with_history(job, &job->processes[process]);
		for (size_t i = backlog->history_count; i--;) {
			const struct history_entry *send = &backlog->history[i];

			if (is_send(send->code) && send->peer == receiver &&
			    send->tag == failure->details->tag &&
			    send->len > failure->details->len) {
				*sender = job->processes[process].rank;
				return send;
			}
		}
	}
	return NULL;
}

/* Providers differ in what they report as the overflow, so the sender's length is preferred. */
static struct phrase phrase_truncation(const struct job *job, const struct failure *failure,
				       int *sender)
{
	const struct history_entry *send = find_oversized(job, failure, sender);
	struct mpi_envelope mpi = { 0 };
	struct phrase phrase = { "" };

	if (send || failure->details->overflow)
		phrase_append(
			&phrase, " %s bytes came",
			format_count(send ? send->len :
					    failure->details->len + failure->details->overflow)
				.text);
	else
		phrase_append(&phrase, " A longer message came");
	if (*sender != NO_RANK)
		phrase_append(&phrase, " from rank %d", *sender);
	phrase_append(&phrase, " for a buffer of %s", format_count(failure->details->len).text);
	if (send)
		mpi = tag_envelope(job_process_of(job, *sender)->backlog.layout, send->code,
				   send->tag, 0);
	if (mpi.known)
		phrase_append(&phrase, " (%s)", phrase_envelope(&mpi).text);
	phrase_append(&phrase, "%s.", phrase_place(failure).text);
	return phrase;
}

static void report_completions(const struct job *job, struct findings *findings,
			       const struct deaths *deaths, const struct failure *failure,
			       uint64_t count)
{
	bool truncated = failure->details && failure->error == FI_ETRUNC;
	bool is_aftermath = failure->details && follows_a_death(job, deaths, failure);
	struct peer peer = failure->peer;
	bool lost_peer = is_aftermath && deaths->first && deaths->first->rank == peer.rank;
	int rank = job->processes[failure->process].rank;
	struct phrase transfer = phrase_transfer(failure->code, &peer);
	struct phrase detail = { "" };
	struct finding *finding;

	if (truncated)
		detail = phrase_truncation(job, failure, &peer.rank);
	else
		phrase_append(&detail, " The provider %s%s.",
			      *failure->message ? "said: " : "gave no message", failure->message);
	finding = finding_add(findings, "error-completion",
			      "%s completed with %s, among them rank %d's %s.%s",
			      phrase_count(count, "operation").text,
			      format_error(failure->error).text, rank, transfer.text, detail.text);
	if (truncated)
		finding_advise(finding, "Make the buffer as long as the message, or send less.");
	else if (lost_peer)
		finding_advise(finding, "That came after rank %s %s: start there.",
			       phrase_process(deaths->first).text,
			       phrase_death(job, deaths->first).text);
	else if (is_aftermath)
		finding_advise(finding, "That came after another rank had ended: start there.");
	else if (fiscope_op_traits(failure->code) & (FISCOPE_READ | FISCOPE_WRITE))
		finding_advise(finding, "Check the key, the remote address and the region's "
					"access; FI_LOG_LEVEL=warn on both ranks may say more.");
	else if (job->warnings->listening)
		finding_advise(finding, "Run 'fiscope pending' for the operations before it, and "
					"look for the cause among the providers' warnings, below.");
	else
		finding_advise(finding, "Run 'fiscope pending' for the operations before it, and "
					"the job with FI_LOG_LEVEL=warn for the cause.");
	finding_add_rank(finding, lost_peer ? peer.rank : rank);
	finding_add_rank(finding, lost_peer ? rank : peer.rank);
	/*
	 * A fatal error ranks as a failed call does, unless it is a truncation that a collective
	 * mismatch explains: collectives that differ receive each other's messages.
	 */
	if (failure->details && !is_aftermath && !is_unreachable(failure) &&
	    was_fatal(job, failure) &&
	    !(truncated && findings_get(findings, "collective-mismatch")))
		finding->sorts_as = "call-failed";
}

/* This sums up the error completions that have one code. */
struct completions {
	uint64_t count;
	const struct failure *example; /* This is the earliest, preferring one with details. */
};

void find_error_completions(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	struct completions **list = NULL;
	struct map by_error = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < job->failures->count; i++) {
		const struct failure *failure = job->failures->list[i];
		struct completions *same;

		if (!is_error_completion(failure))
			continue;
		same = map_intern(&by_error, (uint64_t)failure->error, sizeof(*same));
		if (!same->example)
			*PUSH(list, count) = same;
		if (!same->example || (failure->details && !same->example->details))
			same->example = failure;
		same->count += failure->count;
	}
	for (size_t i = 0; i < count; i++)
		report_completions(job, findings, &deaths, list[i]->example, list[i]->count);
	free(list);
	map_free_values(&by_error);
}
