/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/prose.h"

#include <stdlib.h>
#include <string.h>

#include "util/findings/phrases.h"
#include "util/model/job.h"
#include "util/table/formats.h"

static bool ended_before(const struct process *process, const struct process *other)
{
	return !other || process->started + process->duration < other->started + other->duration;
}

/* Gives " (SIGTERM); 1 exited with status 3", naming the signal or status of the first to end. */
static struct phrase phrase_endings(const struct job *job)
{
	const struct process *signalled = NULL, *failed = NULL;
	size_t killed = 0, alike = 0, failures = 0, unfinished = 0, replaced = 0;
	struct phrase phrase = { "" };

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		if (process->signal && ended_before(process, signalled))
			signalled = process;
		if (process->state == PROCESS_EXITED && process->exit_status > 0 &&
		    ended_before(process, failed))
			failed = process;
	}
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		killed += process->state == PROCESS_KILLED;
		alike += signalled && process->signal == signalled->signal;
		failures += failed && process->state == PROCESS_EXITED &&
			    process->exit_status == failed->exit_status;
		replaced += process->state == PROCESS_EXITED && process->flags & RECORD_EXECS;
		unfinished += process->outstanding > 0;
	}
	if (alike && alike == killed)
		phrase_append(&phrase, " (%s)", format_signal(signalled->signal).text);
	else if (alike && killed)
		phrase_append(&phrase, " (%zu by %s)", alike,
			      format_signal(signalled->signal).text);
	if (failures)
		phrase_append(&phrase, "; %zu exited with status %d", failures,
			      failed->exit_status);
	if (replaced)
		phrase_append(&phrase, "; %zu ended by exec", replaced);
	if (unfinished)
		phrase_append(&phrase, "; %zu exited with transfers pending", unfinished);
	return phrase;
}

/* Gives "over tcp;ofi_rxm, libfabric 1.17, Open MPI v4.1.4 (pml cm)", from the lowest ranks. */
static struct phrase phrase_libraries(const struct job *job)
{
	const struct process *fabric = NULL, *mpi = NULL;
	struct phrase phrase = { "" };

	for (size_t place = job->process_count; place--;) {
		const struct process *process = &job->processes[place];

		fabric = process->libfabric_version ? process : fabric;
		mpi = *process->mpi_library ? process : mpi;
	}
	if (fabric)
		phrase_append(&phrase, "over %s, libfabric %u.%u",
			      *fabric->provider ? fabric->provider : "no domain",
			      FI_MAJOR(fabric->libfabric_version),
			      FI_MINOR(fabric->libfabric_version));
	else
		phrase_append(&phrase, "on %s", phrase_count(job_host_count(job), "node").text);
	if (mpi)
		phrase_append(&phrase, ", %s", mpi->mpi_library);
	if (mpi && *mpi->mpi_transport)
		phrase_append(&phrase, " (%s)", mpi->mpi_transport);
	return phrase;
}

/* Gives the lifetime of the process that lived longest. */
static struct phrase phrase_lifetime(const struct job *job)
{
	struct phrase phrase = { "" };
	size_t longest = 0;

	for (size_t i = 0; i < job->process_count; i++)
		if (process_lifetime(&job->processes[i]) >
		    process_lifetime(&job->processes[longest]))
			longest = i;
	phrase_append(&phrase, "%s", format_ns(process_lifetime(&job->processes[longest])).text);
	if (job->processes[longest].startup.ns)
		phrase_append(&phrase, " with %s of start-up",
			      format_ns(job->processes[longest].startup.ns).text);
	return phrase;
}

char *job_summary(const struct job *job)
{
	static const char *const conditions[] = { "running", "stopped", "killed", "unknown" };
	char counts[96] = "";

	for (size_t kind = 0; kind < ARRAY_SIZE(conditions); kind++) {
		size_t count = 0, len = strlen(counts);

		for (size_t i = 0; i < job->process_count; i++)
			count += !strcmp(process_condition(&job->processes[i]), conditions[kind]);
		if (count)
			snprintf(counts + len, sizeof(counts) - len, "; %s %s",
				 format_count(count).text, conditions[kind]);
	}
	return must_format("%s process%s %s, %s%s%s%s", format_count(job->process_count).text,
			   job->process_count == 1 ? "" : "es", phrase_libraries(job).text,
			   phrase_lifetime(job).text, counts, phrase_endings(job).text,
			   job_mpi_traits(job) & MPI_VIA_LIBFABRIC ?
				   "; MPI rerouted by --via-libfabric, which changes its times" :
				   "");
}

char *rules_warning(const struct job *job)
{
	char *names = rule_names(job->rules, has_altered), *warning = NULL;

	if (names)
		warning = must_format(
			"Traffic was altered by flow rules (%s): these figures are not the job's own.",
			names);
	free(names);
	return warning;
}

void print_bullet(const char *text, FILE *out)
{
	print_wrapped("  * ", text, terminal_width(out), out);
}

void print_folded_findings(const struct findings *findings, FILE *out)
{
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->list[i];
		char *text;

		if (finding->cause)
			continue;
		text = must_format("%s: %s", finding->id, finding->text);
		print_bullet(text, out);
		free(text);
		for (const struct finding *symptom = finding->symptoms; symptom;
		     symptom = symptom->next_symptom) {
			text = must_format("Explains %s: %s", symptom->id, symptom->evidence);
			print_wrapped("      - ", text, terminal_width(out), out);
			free(text);
		}
	}
}
