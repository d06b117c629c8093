/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These findings report ranks that use a worse NIC than they could. */

#include <stdlib.h>

#include "util/findings/suspects.h"
#include "util/model/nics.h"

void find_remote_nic(const struct job *job, struct findings *findings)
{
	bool *counted = must_calloc(job->process_count, sizeof(*counted));
	const struct nic_use *example = NULL;
	struct suspects suspects = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < job->nics->count; i++) {
		const struct nic_use *use = &job->nics->uses[i];

		if (!nic_is_remote(&use->port) || counted[index_of(job, use->process)])
			continue;
		counted[index_of(job, use->process)] = true;
		if (suspects_add(&suspects, use->process, 1))
			example = use;
	}
	free(counted);
	if (!example)
		return;
	finding = finding_add(findings, "remote-nic",
			      "%zu rank%s a NIC on a remote NUMA node: rank %d on %s runs on node "
			      "%d, and %s is on node %d.",
			      suspects.count, suspects.count == 1 ? " uses" : "s use",
			      example->process->rank, example->process->host,
			      __builtin_ctzll(example->port.process_nodes), example->port.device,
			      example->port.numa_node);
	finding_advise(finding, "Wrap each rank in 'fiscope run --nic numa=local', or bind it "
				"nearer to its NIC.");
	finding_take_suspects(finding, &suspects);
}

void find_crowded_nic(const struct job *job, struct findings *findings)
{
	const struct nics *nics = job->nics;
	size_t hosts = 0, example_ranks = 0, example_idle = 0;
	const struct nic_use *example = NULL;
	struct finding *finding;

	for (size_t i = 0, uses; i < nics->count; i += uses) {
		size_t ranks = nic_run_length(nics, i, nic_uses_by_port), ports;

		uses = nic_run_length(nics, i, nic_uses_by_host);
		ports = uses / ranks;
		if (ranks < 2 || nic_run_length(nics, i, nic_uses_by_device) < uses ||
		    nics->uses[i].port.node_ports <= ports || hosts++)
			continue;
		example = &nics->uses[i];
		example_ranks = ranks;
		example_idle = example->port.node_ports - ports;
	}
	if (!example)
		return;
	finding = finding_add(findings, "crowded-nic",
			      "On %zu host%s all ranks crowd onto one NIC: the %zu on %s use %s, "
			      "and leave %zu other active port%s idle.",
			      hosts, hosts == 1 ? "" : "s", example_ranks, example->process->host,
			      example->port.device, example_idle, example_idle == 1 ? "" : "s");
	finding_advise(finding, "Wrap each rank in 'fiscope run --nic numa=local' to spread them.");
	for (size_t i = 0; i < example_ranks; i++)
		finding_add_rank(finding, example[i].process->rank);
}
