/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports a loop that makes very many MPI calls of a few bytes each. */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/savings.h"
#include "util/findings/suspects.h"

#define MIN_CALLS 10000
#define MAX_MEAN_BYTES 256
/* Short bursts of tiny calls are usual, so they must take more of the run than other faults. */
#define MIN_SAVING_ONE_IN 5

/* These are one rank's tight loops of tiny calls. */
struct tiny_calls {
	const struct tight_loop *longest; /* This is the longest loop that moves data, or NULL. */
	uint64_t ns;
};

static bool moves_data(enum mpi_call call)
{
	enum mpi_kind kind = mpi_calls[call].kind;

	return kind == MPI_KIND_MESSAGE || kind == MPI_KIND_ONE_SIDED || kind == MPI_KIND_START ||
	       kind == MPI_KIND_COLLECTIVE || kind == MPI_KIND_FILE_ACCESS;
}

static struct tiny_calls tiny_calls_of(const struct process *process)
{
	const struct progress *progress = &process->progress;
	struct tiny_calls tiny = { 0 };
	uint64_t completing_ns = 0;
	bool has_large = false;

	for (size_t i = 0; i < progress->loop_count; i++) {
		const struct tight_loop *loop = &progress->loops[i];
		const struct stack *stack = site_stack_of(process, loop->site);

		if (!stack || loop->calls < MIN_CALLS)
			continue;
		if (!moves_data(stack->mpi_call)) {
			completing_ns += loop->ns;
		} else if (loop->bytes / loop->calls > MAX_MEAN_BYTES) {
			has_large = true;
		} else if (loop->bytes) {
			tiny.ns += loop->ns;
			if (!tiny.longest || loop->ns > tiny.longest->ns)
				tiny.longest = loop;
		}
	}
	/* Waits and flushes in a tight loop belong to the tiny calls, unless large ones are there too. */
	if (tiny.longest && !has_large)
		tiny.ns += completing_ns;
	return tiny;
}

void find_tiny_calls(const struct job *job, struct findings *findings)
{
	struct suspects suspects = { 0 };
	uint64_t saving = UINT64_MAX;
	const struct process *worst;
	struct finding *finding;
	struct tiny_calls tiny;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		if (!has_run_time(job, process))
			continue;
		/* The run cannot shrink by more than the least time that any rank spends in MPI. */
		saving = min_u64(saving, communication_time_of(process));
		tiny = tiny_calls_of(process);
		if (tiny.ns >= run_time_of(process) / MIN_SAVING_ONE_IN && tiny.longest)
			suspects_add(&suspects, process, tiny.ns);
	}
	worst = suspects.worst.process;
	saving = min_u64(saving, suspects.worst.measure);
	if (!worst || saving < run_time_of(worst) / MIN_SAVING_ONE_IN ||
	    !saving_is_notable(worst, saving)) {
		free(suspects.list);
		return;
	}
	tiny = tiny_calls_of(worst);
	finding = finding_add(
		findings, "tiny-calls",
		"%s calls %s %s times in a loop that does little else, with %s in each call.",
		phrase_suspects(&suspects).text, phrase_mpi_site(worst, tiny.longest->site).text,
		format_count(tiny.longest->calls).text,
		format_bytes(tiny.longest->bytes / tiny.longest->calls).text);
	finding_advise(
		finding,
		"Batch the values into one buffer and make one call for many. That would save %s.",
		phrase_saving(worst, saving).text);
	finding_take_suspects(finding, &suspects);
}
