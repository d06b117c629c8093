/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Calls that failed, and errors on completion queues, event queues and counters. */

#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/rank_status.h"
#include "util/model/errors.h"
#include "util/model/troubles.h"
#include "util/model/warnings.h"

#define FAILURES_TOLD 3
/* A process that dies within this time of a failure is taken to have died of it. */
#define FATAL_WITHIN_NS (2 * NS_PER_S)
/* A transfer's time of posting is a tick coarse. */
#define POSTING_SLACK_NS (2ULL * FISCOPE_TICK_NS)

/* Programs make these calls to learn what a provider can do. */
static bool is_inquiry(const struct record_failure *failure)
{
	switch (failure->category.code) {
	case FISCOPE_OP_CONTROL:
		return failure->command != FI_ENABLE;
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

/* Whether the process died of it, or has got nowhere since. */
static bool was_fatal(const struct job *job, const struct incident *incident)
{
	const struct record_failure *failure = &incident->failure;
	uint64_t since = elapsed(failure->last, job->vitals->signs[incident->process].seen);
	enum process_state state = job->processes[incident->process].state;
	bool went_on = failure->flags & FAILURE_PASSED_OVER ||
		       job->pending->backlogs[incident->process].last_post >
			       failure->last + POSTING_SLACK_NS;

	if (failure->flags & FAILURE_REPAIRED ||
	    (state == PROCESS_EXITED && !exited_with_error(job, incident->process)))
		return false;
	if (state != PROCESS_RUNNING && since < FATAL_WITHIN_NS)
		return !went_on || (failure->origin != FAILED_CALL && failure->error != FI_EAVAIL);
	if (is_inquiry(failure) || went_on)
		return false;
	return since >= STUCK_NS || failure->last - failure->first >= STUCK_NS;
}

/* After another rank's death, transfers and connections fail for that reason alone. */
static bool follows_a_death(const struct job *job, const struct deaths *deaths,
			    const struct incident *incident)
{
	const struct process *peer = job_process_of(job, incident->peer.rank);

	if (incident->failure.error == FI_ETRUNC)
		return false;
	if (peer && peer->state != PROCESS_RUNNING && index_of(job, peer) != incident->process &&
	    job->vitals->signs[index_of(job, peer)].seen <= incident->failure.first)
		return true;
	return deaths->first && index_of(job, deaths->first) != incident->process &&
	       incident->failure.first >= deaths->time &&
	       (incident->failure.origin != FAILED_CALL ||
		fiscope_op_is_transfer(incident->failure.category.code));
}

static bool is_unreachable(const struct incident *incident)
{
	int error = incident->failure.error;

	return *incident->peer.address.text &&
	       (error == FI_ECONNREFUSED || error == FI_EHOSTUNREACH || error == FI_ENETUNREACH ||
		(incident->peer.rank == NO_RANK &&
		 (error == FI_ETIMEDOUT || error == FI_ENOTCONN)));
}

static struct phrase phrase_place(const struct incident *incident)
{
	const struct site *site = incident->stack ? incident->stack->site : NULL;
	struct phrase phrase = { "" };

	if (site && site->place && strncmp(site->call, "fi_", strlen("fi_")) == 0)
		phrase_append(&phrase, " at %s", site->place);
	else if (site && site->place)
		phrase_append(&phrase, " within %s", site->text);
	return phrase;
}

static struct phrase phrase_category(const struct incident *incident)
{
	const struct record_failure *failure = &incident->failure;

	if (failure->origin == FAILED_COUNTER)
		return (struct phrase){ "transfer on a counter" };
	if (failure->origin == FAILED_EVENT && !failure->category.code)
		return (struct phrase){ "connection or other event" };
	if (failure->category.code == FISCOPE_OP_CONTROL && failure->command == FI_ENABLE)
		return (struct phrase){ "fi_enable" };
	return phrase_transfer(failure->category.code, &incident->peer);
}

/* Providers turn a lack of descriptors or of locked memory into all sorts of errors. */
static const char *find_limit(const struct record_failure *failure, struct phrase *cause)
{
	unsigned int traits = fiscope_op_traits(failure->category.code);
	bool lacks_memory = failure->error == FI_ENOMEM || failure->error == FI_EPERM ||
			    failure->error == FI_EFAULT;

	if (failure->error == FI_EMFILE || failure->free_descriptors < PLENTY_OF_DESCRIPTORS) {
		phrase_append(cause, " The process had met its limit of %s descriptors.",
			      words_of_count(failure->descriptor_limit).text);
		return "Raise it with 'ulimit -n', or close what is no longer used.";
	}
	if (traits & FISCOPE_REGISTERS && lacks_memory &&
	    failure->registered + failure->len > failure->locked_limit) {
		phrase_append(cause, " It asked for %s with %s registered, and may lock %s.",
			      words_of_bytes(failure->len).text,
			      words_of_bytes(failure->registered).text,
			      words_of_bytes(failure->locked_limit).text);
		return "Raise the limit on locked memory with 'ulimit -l', on every host.";
	}
	if (failure->len && (failure->category.code == FISCOPE_OP_CQ_OPEN ||
			     failure->category.code == FISCOPE_OP_EQ_OPEN)) {
		phrase_append(cause, " It asked for a queue of %s entries.",
			      words_of_count(failure->len).text);
		return "If the device allows fewer, ask for fewer; FI_LOG_LEVEL=warn tells.";
	}
	if (failure->error == FI_ENOMEM && failure->locked_limit != UINT64_MAX) {
		phrase_append(cause, " The process may lock only %s.",
			      words_of_bytes(failure->locked_limit).text);
		return "Either that or memory itself ran out: 'ulimit -l unlimited' tells which.";
	}
	return NULL;
}

/* Returns the advice, or NULL if the cause is unknown. */
static const char *find_cause(const struct record_failure *failure, struct phrase *cause)
{
	if (failure->flags & (FAILURE_NO_CQ | FAILURE_NO_AV)) {
		phrase_append(
			cause, " The endpoint had no %s bound.",
			!(failure->flags & FAILURE_NO_AV) ? "completion queue" :
			failure->flags & FAILURE_NO_CQ	  ? "completion queue or address vector" :
							    "address vector");
		return "Call fi_ep_bind() for it first.";
	}
	if (failure->error == FI_ENOKEY &&
	    fiscope_op_traits(failure->category.code) & FISCOPE_REGISTERS) {
		phrase_append(cause, " The key 0x%llx is in use.",
			      (unsigned long long)failure->tag);
		return "Ask for another key, or close the region that has it.";
	}
	if (failure->error == FI_EBUSY && failure->category.code == FISCOPE_OP_CLOSE)
		return "Close the objects that are bound to it, or opened from it, first.";
	if (failure->origin == FAILED_COUNTER)
		return "fi_cq_readerr() on the endpoint's queue gives the error. For RMA, check "
		       "the key and the remote address.";
	return find_limit(failure, cause);
}

static struct finding *tell_call(const struct job *job, struct findings *findings,
				 const struct incident *incident)
{
	const struct record_failure *failure = &incident->failure;
	bool unreachable = is_unreachable(incident);
	struct phrase cause = { "" }, error = { "" };
	const char *advice = unreachable ? "Check that a process listens at that address, and that "
					   "no firewall is in the way." :
					   find_cause(failure, &cause);
	struct finding *finding;

	if (unreachable && incident->peer.rank == NO_RANK)
		phrase_append(&cause, " The address belongs to no recorded process of the job.");
	if (failure->origin != FAILED_COUNTER)
		phrase_append(&error, " with %s", words_of_error(failure->error).text);
	if (failure->origin != FAILED_CALL && *phrase_place(incident).text)
		phrase_append(&error, ", as it learnt%s", phrase_place(incident).text);
	finding = finding_add(findings, unreachable ? "unreachable-peer" : "call-failed",
			      "Rank %d's %s%s failed%s.%s", job->processes[incident->process].rank,
			      phrase_category(incident).text,
			      failure->origin == FAILED_CALL ? phrase_place(incident).text : "",
			      error.text, cause.text);
	if (!advice)
		advice = job->warnings->listening ?
				 "Look for the provider's reason among its warnings, below." :
				 "Run the job with FI_LOG_LEVEL=warn for the provider's reason.";
	finding_advise(finding, "%s", advice);
	return finding;
}

/* One finding for each operation and error, with every rank that it struck. */
void find_failed_calls(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	struct map told = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < job->troubles->incident_count; i++) {
		const struct incident *incident = &job->troubles->incidents[i];
		uint64_t key =
			(uint64_t)incident->failure.error << 8 | incident->failure.category.code;
		struct finding *finding = map_get(&told, key);

		if ((incident->failure.origin == FAILED_COMPLETION && !is_unreachable(incident)) ||
		    !was_fatal(job, incident) || follows_a_death(job, &deaths, incident))
			continue;
		if (!finding && count++ < FAILURES_TOLD) {
			finding = tell_call(job, findings, incident);
			if (map_put(&told, key, finding))
				must_exist(NULL);
		}
		if (finding)
			finding_add_rank(finding, job->processes[incident->process].rank);
	}
	map_free(&told);
}

static const struct incident *first_incident(const struct job *job, int error)
{
	for (size_t i = 0; i < job->troubles->incident_count; i++) {
		const struct incident *incident = &job->troubles->incidents[i];

		if (incident->failure.origin == FAILED_COMPLETION &&
		    incident->failure.error == error)
			return incident;
	}
	return NULL;
}

/* The latest send to the receiver that has the tag and is too long for the buffer. */
static const struct posting *find_oversized(const struct job *job, const struct incident *incident,
					    int *sender)
{
	int receiver = job->processes[incident->process].rank;

	for (size_t process = 0; process < job->process_count; process++) {
		const struct backlog *backlog = &job->pending->backlogs[process];

		if (*sender != NO_RANK && job->processes[process].rank != *sender)
			continue;
		for (size_t i = backlog->history_count; i--;) {
			const struct posting *send = &backlog->history[i];

			if (is_send(send->code) && send->peer == receiver &&
			    send->tag == incident->failure.tag &&
			    send->len > incident->failure.len) {
				*sender = job->processes[process].rank;
				return send;
			}
		}
	}
	return NULL;
}

/* Providers differ in what they report as the overflow, so the sender's word comes first. */
static struct phrase phrase_truncation(const struct job *job, const struct incident *incident,
				       int *sender)
{
	const struct record_failure *failure = &incident->failure;
	const struct posting *send = find_oversized(job, incident, sender);
	struct phrase phrase = { "" };

	if (send || failure->overflow)
		phrase_append(
			&phrase, " %s bytes came",
			words_of_count(send ? send->len : failure->len + failure->overflow).text);
	else
		phrase_append(&phrase, " A longer message came");
	if (*sender != NO_RANK)
		phrase_append(&phrase, " from rank %d", *sender);
	phrase_append(&phrase, " for a buffer of %s", words_of_count(failure->len).text);
	if (send && send->mpi.known)
		phrase_append(&phrase, " (%s)", phrase_envelope(&send->mpi).text);
	phrase_append(&phrase, "%s.", phrase_place(incident).text);
	return phrase;
}

static void tell_completions(const struct job *job, struct findings *findings,
			     const struct deaths *deaths, const struct failure *failure)
{
	const struct record_error *example = &failure->example;
	const struct incident *incident = first_incident(job, example->error);
	bool truncated = incident && example->error == FI_ETRUNC;
	bool is_aftermath = incident && follows_a_death(job, deaths, incident);
	struct peer peer = incident ? incident->peer : failure->peer;
	bool lost_peer = is_aftermath && deaths->first && deaths->first->rank == peer.rank;
	int rank = incident ? job->processes[incident->process].rank : failure->rank;
	struct phrase transfer = phrase_transfer(
		incident ? incident->failure.category.code : example->category.code, &peer);
	struct phrase detail = { "" };
	struct finding *finding;

	if (truncated)
		detail = phrase_truncation(job, incident, &peer.rank);
	else
		phrase_append(&detail, " The provider %s%s.",
			      *example->message ? "said: " : "gave no message", example->message);
	finding = finding_add(
		findings, "error-completion", "%s completed with %s, among them rank %d's %s.%s",
		phrase_count(failure->count, "operation").text, words_of_error(example->error).text,
		rank, transfer.text, detail.text);
	if (truncated)
		finding_advise(finding, "Make the buffer as long as the message, or send less.");
	else if (lost_peer)
		finding_advise(finding, "That came after rank %s %s: start there.",
			       phrase_process(deaths->first).text,
			       phrase_death(job, index_of(job, deaths->first)).text);
	else if (is_aftermath)
		finding_advise(finding, "That came after another rank had ended: start there.");
	else if (fiscope_op_traits(example->category.code) & (FISCOPE_READ | FISCOPE_WRITE))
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
	/* Collectives that differ take each other's messages. */
	if (incident && !is_aftermath && !is_unreachable(incident) && was_fatal(job, incident) &&
	    !(truncated && findings_get(findings, "collective-mismatch")))
		finding->sorts_as = "call-failed";
}

void find_error_completions(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);

	for (size_t i = 0; i < job->errors->failure_count; i++)
		tell_completions(job, findings, &deaths, job->errors->failures[i]);
}
