/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding explains the codes in EFA's error completions, and names the host that they have in
 * common.
 */

#include <string.h>

#include "util/findings/deaths.h"
#include "util/findings/findings.h"
#include "util/findings/phrases.h"

/* The codes are those of libfabric's prov/efa/src/efa_errno.h. */
static const struct meaning {
	int codes[3];
	const char *event;
	const char *advice;
} meanings[] = {
	{ { 15 },
	  "the peer never answered",
	  "Check that the security group allows all traffic to and from itself, and that the "
	  "instances share a subnet." },
	{ { 13, 4124 },
	  "the peer had answered, and then stopped",
	  "If its process was still running, its NIC or instance has failed: replace that node." },
	{ { 8, 9, 4126 },
	  "the peer's NIC answered, but its endpoint was gone or made no handshake",
	  "Find out why that process closed its endpoint, or ended." },
	{ { 10 },
	  "the peer had no receive posted",
	  "Post more receives there, or raise FI_EFA_RX_SIZE." },
	{ { 5, 7 },
	  "a registration did not cover the buffer, or lacked the access",
	  "Check the descriptor, the key and the remote address." },
};

/* This describes the senders of the failed transfers, or their peers. */
struct end {
	const char *host; /* The host is NULL until one is seen. */
	int rank;
	bool has_several_hosts;
};

struct error_summary {
	const struct failure *example;
	uint64_t count;
	struct end senders;
	struct end peers;
};

static void add_to_end(struct end *end, const char *host, int rank)
{
	if (!end->host)
		*end = (struct end){ .host = host, .rank = rank };
	end->has_several_hosts |= strcmp(end->host, host) != 0;
}

/* A peer that had ended is the reason by itself, and other findings say so. */
static bool counts(const struct job *job, const struct failure *error,
		   const struct meaning *meaning)
{
	const struct process *peer = job_process_of(job, error->peer.rank);
	bool matches = false;

	for (size_t i = 0; i < ARRAY_SIZE(meaning->codes); i++)
		matches |= meaning->codes[i] && meaning->codes[i] == error->provider_error;
	return matches && is_failed_transfer(error) &&
	       !strcmp(job->processes[error->process].provider, "efa") &&
	       !(peer && (peer->state == PROCESS_EXITED || peer->state == PROCESS_KILLED) &&
		 ended_before(peer, error->last));
}

static struct phrase phrase_common_end(const struct error_summary *summary)
{
	struct phrase phrase = { "" };

	if (!summary->peers.has_several_hosts && *summary->peers.host)
		phrase_append(&phrase, " All went to %s.", summary->peers.host);
	else if (!summary->senders.has_several_hosts && summary->peers.has_several_hosts)
		phrase_append(&phrase, " All came from %s, and went to several hosts.",
			      summary->senders.host);
	return phrase;
}

static void explain(const struct job *job, struct findings *findings, const struct meaning *meaning)
{
	struct error_summary summary = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < job->failures->count; i++) {
		const struct failure *error = job->failures->list[i];
		const struct process *peer = job_process_of(job, error->peer.rank);
		const struct process *sender = &job->processes[error->process];

		if (!counts(job, error, meaning))
			continue;
		summary.example = summary.example ? summary.example : error;
		summary.count += error->count;
		add_to_end(&summary.senders, sender->host, sender->rank);
		add_to_end(&summary.peers, peer ? peer->host : error->peer.address.text,
			   error->peer.rank);
	}
	if (!summary.example)
		return;
	finding = finding_add(
		findings, "efa-error",
		"EFA failed %s, among them rank %d's to %s, because %s (its error %d).%s",
		phrase_count(summary.count, "transfer").text, summary.senders.rank,
		phrase_peer(&summary.example->peer).text, meaning->event,
		summary.example->provider_error, phrase_common_end(&summary).text);
	finding_advise(finding, "%s", meaning->advice);
	finding_add_rank(finding, summary.peers.has_several_hosts ? summary.senders.rank :
								    summary.peers.rank);
	for (size_t i = 0; i < job->failures->count; i++) {
		const struct failure *error = job->failures->list[i];

		if (counts(job, error, meaning)) {
			finding_add_rank(finding, job->processes[error->process].rank);
			finding_add_rank(finding, error->peer.rank);
		}
	}
}

void find_efa_errors(const struct job *job, struct findings *findings)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		explain(job, findings, &meanings[i]);
}
