/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Part of an MPI job's traffic that did not go through libfabric, and so is in no table. */

#include <string.h>

#include "util/findings/findings.h"
#include "util/model/ops.h"
#include "util/model/peers.h"

#define ID "partial-bypass"
#define USE_OPTION "To see it all, run the job under 'fiscope run --via-libfabric'."

static bool links_only_hosts(const struct job *job)
{
	bool any = false;

	for (size_t i = 0; i < job->peers->link_count; i++) {
		const struct link *link = &job->peers->links[i];
		const struct process *from = job_process_of(job, link->from);
		const struct process *to = job_process_of(job, link->to);

		if (from && to && from != to && !strcmp(from->host, to->host))
			return false;
		any |= from && to && from != to;
	}
	return any;
}

static bool used_rma(const struct job *job)
{
	for (size_t i = 0; i < job->ops->count; i++) {
		const struct op_stats *op = job->ops->list[i];

		if (!op->inner && fiscope_op_is_transfer(op->code) &&
		    !(fiscope_op_traits(op->code) & (FISCOPE_SEND | FISCOPE_RECV)))
			return true;
	}
	return false;
}

void find_partial_bypass(const struct job *job, struct findings *findings)
{
	uint64_t traits = job_mpi_traits(job);
	bool crowded = job_ranks_share_a_host(job), routed = traits & MPI_VIA_LIBFABRIC;

	if (!job->peers->link_count)
		return;
	if (crowded && !routed && links_only_hosts(job))
		finding_advise(
			finding_add(findings, ID,
				    "Ranks share nodes, yet all that was recorded went between "
				    "nodes: MPI sends the rest through shared memory."),
			USE_OPTION);
	else if (crowded && traits & MPI_COLLECTIVES_MAY_BYPASS)
		finding_advise(finding_add(findings, ID,
					   "Intel MPI runs collectives within a node in shared "
					   "memory, so their traffic and waits are not shown."),
			       USE_OPTION);
	if (traits & MPI_WINDOWS_MAY_BYPASS && (crowded || !used_rma(job)))
		finding_advise(
			finding_add(findings, ID,
				    "The program can make MPI windows, and Open MPI may have "
				    "kept their traffic and waits outside libfabric."),
			routed ? "Open MPI 5 has no way around that within a node, and Open "
				 "MPI 4 needs OMPI_MCA_osc=pt2pt." :
				 "'fiscope run --via-libfabric' brings them in under Open MPI 4.");
}
