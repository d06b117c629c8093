/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports a job that spent much of its time in start-up. */

#include "util/findings/suspects.h"
#include "util/model/job.h"

#define NOTABLE_NS (2 * NS_PER_S)
#define NOTABLE_SHARE 4

static const struct {
	const char *where;
	const char *advice;
} phases[PHASE_COUNT] = {
	[PHASE_PROGRAM] = { "before ",
			    "That is mostly the program's own loading and set-up. Libraries and "
			    "Python modules load slowly from a shared file system: copy them to the "
			    "nodes, or use a container image." },
	[PHASE_PROVIDERS] = { "while libfabric loaded its providers and asked them for devices",
			      "Name the one that the job needs in FI_PROVIDER." },
	[PHASE_ENDPOINT] = { "between opening a fabric and opening an endpoint",
			     "The table of operations in --detail shows whether a call took it." },
	[PHASE_MPI] = { "in MPI_Init",
			"There MPI loads its components and probes devices, and the ranks find each "
			"other: check how long the launcher takes to start them all." },
};

static enum startup_phase longest_phase(const struct startup *startup)
{
	enum startup_phase longest = PHASE_PROGRAM;

	for (enum startup_phase phase = 0; phase < PHASE_COUNT; phase++)
		if (startup->phases[phase] > startup->phases[longest])
			longest = phase;
	return longest;
}

/* MPI_Init waits for the last rank, so time in it is a cause only if no rank was late. */
static size_t find_culprit(const struct job *job, size_t slowest)
{
	const struct process *list = job->processes;
	size_t culprit = slowest;

	if (longest_phase(&list[slowest].startup) != PHASE_MPI)
		return slowest;
	for (size_t i = 0; i < job->process_count; i++)
		if (list[i].startup.ns - list[i].startup.phases[PHASE_MPI] >
		    list[culprit].startup.ns - list[culprit].startup.phases[PHASE_MPI])
			culprit = i;
	return longest_phase(&list[culprit].startup) != PHASE_MPI &&
			       list[culprit].startup.ns >= list[slowest].startup.ns / 2 ?
		       culprit :
		       slowest;
}

void find_slow_start(const struct job *job, struct findings *findings)
{
	const struct startup *startup;
	struct suspects suspects = { 0 };
	enum startup_phase phase;
	struct finding *finding;
	size_t culprit;

	for (size_t i = 0; i < job->process_count; i++) {
		startup = &job->processes[i].startup;
		/* While a job runs, its start-up's share is not known yet. */
		if (startup->is_over && job->processes[i].state != PROCESS_RUNNING &&
		    startup->ns >= max_u64(NOTABLE_NS,
					   process_lifetime(&job->processes[i]) / NOTABLE_SHARE))
			suspects_add(&suspects, &job->processes[i], startup->ns);
	}
	if (!suspects.count)
		return;
	culprit = find_culprit(job, index_of(job, suspects.worst.process));
	startup = &job->processes[culprit].startup;
	phase = longest_phase(startup);
	suspects.worst.process = &job->processes[culprit];
	finding = finding_add(findings, "slow-start",
			      "%s took %s of its %s to start, and %s of that %s%s.",
			      phrase_suspects(&suspects).text, format_ns(startup->ns).text,
			      format_ns(process_lifetime(&job->processes[culprit])).text,
			      format_ns(startup->phases[phase]).text, phases[phase].where,
			      phase != PHASE_PROGRAM ? "" :
			      startup->has_mpi	     ? "it called MPI_Init" :
						       "libfabric loaded its providers");
	finding_advise(finding, "%s", phases[phase].advice);
	finding_take_suspects(finding, &suspects);
}
