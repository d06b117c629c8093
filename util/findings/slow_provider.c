/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports a job whose traffic went through the kernel's sockets, although there was a
 * faster way.
 */

#include <string.h>

#include "util/findings/suspects.h"
#include "util/model/job.h"
#include "util/model/traffic.h"
#include "util/model/variables.h"

/* EFA's devices have many names, and Omni-Path's port calls its link InfiniBand. */
static const char *provider_for(const struct record_unused_nic *nic)
{
	if (!strcmp(nic->link, "cxi"))
		return "cxi";
	if (!strcmp(nic->driver, "efa") || !strncmp(nic->device, "efa_", strlen("efa_")))
		return "efa";
	return strcmp(nic->driver, "hfi1") ? "verbs" : "opx";
}

static void advise(struct finding *finding, const char *better, const char *chosen)
{
	if (chosen && text_list_find(chosen, ',', better) >= 0)
		finding_advise(
			finding,
			"FI_PROVIDER=%s allows %s, so the program or its MPI passed it over: "
			"set FI_PROVIDER=%s, and run 'fi_info -p %s' on that host.",
			chosen, better, better, better);
	else if (chosen)
		finding_advise(finding, "FI_PROVIDER was %s: set FI_PROVIDER=%s.", chosen, better);
	else
		finding_advise(
			finding,
			"Set FI_PROVIDER=%s, so that the job fails rather than falls back. "
			"If it does fail, 'fi_info -p %s' on that host finds nothing either.",
			better, better);
}

void find_slow_provider(const struct job *job, struct findings *findings)
{
	const struct record_unused_nic *nic;
	struct phrase beside = { "" };
	struct suspects suspects = { 0 };
	const struct process *worst;
	struct finding *finding;
	size_t index;

	for (size_t i = 0; i < job->process_count; i++) {
		const char *provider = job->processes[i].provider;
		bool has_nic = job->processes[i].startup.unused_nic;

		if (job->processes[i].traffic.transmits &&
		    job->processes[i].startup.first_transfer && provider_uses_sockets(provider) &&
		    (has_nic || !strcmp(provider, "sockets")))
			suspects_add(&suspects, &job->processes[i], has_nic);
	}
	if (!suspects.count)
		return;
	worst = suspects.worst.process;
	index = index_of(job, worst);
	nic = job->processes[index].startup.unused_nic;
	if (nic)
		phrase_append(&beside, "although %s has %s active", worst->host, nic->device);
	else
		phrase_append(&beside, "a deprecated provider that was written for testing");
	if (nic && nic->mbps)
		phrase_append(&beside, " at %g Gb/s", nic->mbps / 1000.0);
	finding = finding_add(findings, "slow-provider", "%s sent through %s, %s.",
			      phrase_suspects(&suspects).text, worst->provider, beside.text);
	if (nic)
		advise(finding, provider_for(nic), variable_value(job, index, "FI_PROVIDER"));
	else
		finding_advise(finding, "Set FI_PROVIDER=tcp.");
	finding_take_suspects(finding, &suspects);
}
