/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These findings say what the records lack of an MPI job: its calls, or traffic that libfabric did
 * not carry.
 */

#include "util/findings/suspects.h"
#include "util/model/ops.h"
#include "util/model/peers.h"
#include "util/model/profile.h"

#define ID "partial-bypass"
#define USE_OPTION "To see it all, run the job under 'fiscope run --via-libfabric'."

static bool links_only_hosts(const struct job *job)
{
	for (size_t i = 0; i < job->peers->link_count; i++) {
		const struct link *link = &job->peers->links[i];

		if (link->to != link->from && job_process_of(job, link->to))
			return !job->peers->totals.has_local_links;
	}
	return false;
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

	if (!job->peers->link_count || job_has_mpi_layer(job))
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

static void report_missed_mpi(struct suspects *suspects, struct findings *findings)
{
	static const char link_dynamically[] = "Link the program with the MPI's shared library.";
	static const struct {
		const char *cause;
		const char *advice;
	} texts[] = {
		[LAYER_ABSENT] = { "its MPI is linked statically, or is not one that fiscope knows",
				   link_dynamically },
		[LAYER_TURNED_OFF] = { "FI_PERF_MPI=0 turned that off",
				       "Unset it for the profile." },
		[LAYER_MET_STATIC_MPI] = { "its MPI is linked statically", link_dynamically },
		[LAYER_MET_UNKNOWN_MPI] = { "its MPI has an ABI that fiscope does not know",
					    "Open MPI, MPICH and those with their ABIs are known." },
		[LAYER_REFUSED] = { "the kernel would not let the MPI's symbol table be changed",
				    "Look for an SELinux or seccomp policy against mprotect()." },
	};
	enum layer_state state = suspects->worst.process->mpi_layer;
	struct finding *finding = finding_add(
		findings, "mpi-unmeasured",
		"%s did not have its MPI calls timed: %s. So it has no share of time, no sites and "
		"no MPI traffic here, and only what went through libfabric is shown.",
		phrase_suspects(suspects).text, texts[state].cause);

	finding_advise(finding, "%s", texts[state].advice);
	finding_take_suspects(finding, suspects);
}

static void report_flag(const struct job *job, struct findings *findings, uint32_t flag,
			const char *what)
{
	struct suspects suspects = { 0 };

	for (size_t place = 0; place < job->process_count; place++)
		if (job->processes[place].mpi_layer_flags & flag)
			suspects_add(&suspects, &job->processes[place], job->process_count - place);
	if (suspects.count)
		finding_take_suspects(finding_add(findings, "mpi-unmeasured", "%s %s.",
						  phrase_suspects(&suspects).text, what),
				      &suspects);
}

void find_unmeasured_mpi(const struct job *job, struct findings *findings)
{
	struct suspects missed = { 0 };

	for (size_t place = 0; place < job->process_count; place++)
		if (job->processes[place].profile.misses_mpi)
			suspects_add(&missed, &job->processes[place], job->process_count - place);
	if (missed.count)
		report_missed_mpi(&missed, findings);
	report_flag(
		job, findings, LAYER_LOADED_LATE,
		"was already running MPI when fiscope was loaded, so its first calls are missing");
	report_flag(
		job, findings, LAYER_INCOMPLETE,
		"ran out of room for MPI's requests or messages, so its traffic is undercounted");
}
