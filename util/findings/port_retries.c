/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These findings report packets that a port had to retransmit. */

#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"
#include "util/model/ports.h"

/* Setting up a connection may cost a few retries. */
#define NOTABLE_RETRIES 10

static bool counts_retries(const struct port_counter *counter)
{
	return counter->kind == NIC_COUNTER_RESENT || counter->kind == NIC_COUNTER_NO_BUFFER;
}

static void add_ranks_of_host(struct finding *finding, const struct job *job, const char *host)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (!strcmp(job->processes[i].host, host))
			finding_add_rank(finding, job->processes[i].rank);
}

void find_port_retries(const struct job *job, struct findings *findings)
{
	const struct port_counter *worst = NULL;
	struct finding *finding;
	size_t rising = 0;

	for (size_t i = 0; i < job->ports->count; i++) {
		const struct port_counter *counter = job->ports->list[i];

		if (change_of(counter) < NOTABLE_RETRIES || !counts_retries(counter))
			continue;
		rising++;
		if (!worst || change_of(counter) > change_of(worst))
			worst = counter;
	}
	if (!worst)
		return;
	finding = finding_add(findings, "port-retries",
			      "Packets were sent again: %s rose by %s on %s/%u of %s%s, though "
			      "other jobs on that host count too.",
			      worst->span.name, format_count(change_of(worst)).text,
			      worst->span.device, (unsigned int)worst->span.port, worst->host,
			      phrase_others(rising - 1, "counter").text);
	if (worst->kind == NIC_COUNTER_NO_BUFFER)
		finding_advise(finding,
			       "A receiver had no buffer ready: post more receives, or sooner.");
	else
		finding_advise(finding,
			       "Look for loss: check the cable, the switch and flow control.");
	add_ranks_of_host(finding, job, worst->host);
}

/* One time-out stalls its message for far longer than any transfer takes, so each one counts. */
void find_network_timeouts(const struct job *job, struct findings *findings)
{
	const struct port_counter *worst = NULL;
	struct finding *finding;
	uint64_t total = 0;

	for (size_t i = 0; i < job->ports->count; i++) {
		const struct port_counter *counter = job->ports->list[i];

		if (counter->kind != NIC_COUNTER_TIMEOUT || !change_of(counter))
			continue;
		total += change_of(counter);
		if (!worst || change_of(counter) > change_of(worst))
			worst = counter;
	}
	if (!worst)
		return;
	finding =
		finding_add(findings, "network-timeouts",
			    "Slingshot counted %s, after each of which a packet was sent again. "
			    "%s rose by %s on %s of %s, though other jobs on that host count too.",
			    phrase_count(total, "time-out").text, worst->span.name,
			    format_count(change_of(worst)).text, worst->span.device, worst->host);
	finding_advise(finding,
		       "The cause is a link or congestion, and not a setting. If the run was "
		       "slow, report that node and the time to the site.");
	add_ranks_of_host(finding, job, worst->host);
}
