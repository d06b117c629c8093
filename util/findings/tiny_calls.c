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
/* An iteration of a solver has at most this many messages for each collective, and the reverse. */
#define MAX_MESSAGES_OF_COLLECTIVE 64
#define MAX_COLLECTIVES_OF_MESSAGE 8
/* A wait for fewer requests than this may be for one message to each neighbour. */
#define MIN_POSTS_OF_WAIT 64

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

/*
 * An iterative solver alternates between a few messages and a reduction, each of which needs the
 * result of the one before. Its calls cannot be batched, however small and quick they are.
 */
static bool alternates_with_collectives(const struct process *process)
{
	uint64_t messages = 0, collectives = 0;

	PATH_EACH (path, process->profile.counted) {
		enum mpi_call call = path->stack ? path->stack->mpi_call : CALL_NONE;

		if (moves_data(call))
			*(mpi_calls[call].kind == MPI_KIND_COLLECTIVE ? &collectives : &messages) +=
				path->calls.count;
	}
	return messages > collectives / MAX_COLLECTIVES_OF_MESSAGE &&
	       collectives > messages / MAX_MESSAGES_OF_COLLECTIVE;
}

/* Returns whether the call's transfer may go on after it has returned. */
static bool only_posts(enum mpi_call call)
{
	return mpi_calls[call].traits & CALL_NONBLOCKING ||
	       mpi_calls[call].kind == MPI_KIND_START || mpi_calls[call].kind == MPI_KIND_ONE_SIDED;
}

static bool completes(enum mpi_call call)
{
	return mpi_calls[call].kind == MPI_KIND_COMPLETION ||
	       mpi_calls[call].kind == MPI_KIND_EPOCH || call == CALL_Win_fence;
}

/* Returns the time in the calls that follow a loop of posts, each of which completes many. */
static uint64_t completing_time(const struct process *process, uint64_t posts)
{
	const struct progress *progress = &process->progress;
	uint64_t ns = 0;

	for (size_t i = 0; i < progress->loop_count; i++) {
		const struct tight_loop *loop = &progress->loops[i];
		const struct stack *stack = site_stack_of(process, loop->site);

		if (stack && completes(stack->mpi_call) &&
		    loop->calls < posts / MIN_POSTS_OF_WAIT &&
		    loop->completed_bytes / MAX_MEAN_BYTES <= posts)
			ns += loop->after_loop_ns;
	}
	return ns;
}

static struct tiny_calls tiny_calls_of(const struct process *process)
{
	const struct progress *progress = &process->progress;
	struct tiny_calls tiny = { 0 };
	uint64_t completing_ns = 0, posts = 0;
	bool has_large = false;

	if (alternates_with_collectives(process))
		return tiny;
	for (size_t i = 0; i < progress->loop_count; i++) {
		const struct tight_loop *loop = &progress->loops[i];
		const struct stack *stack = site_stack_of(process, loop->site);

		if (!stack || loop->calls < MIN_CALLS || !loop->ns)
			continue;
		if (!moves_data(stack->mpi_call)) {
			completing_ns += loop->ns;
		} else if (loop->bytes / loop->calls > MAX_MEAN_BYTES) {
			has_large = true;
		} else if (loop->bytes) {
			tiny.ns += loop->ns;
			posts += only_posts(stack->mpi_call) ? loop->calls : 0;
			if (!tiny.longest || loop->ns > tiny.longest->ns)
				tiny.longest = loop;
		}
	}
	/* Waits and flushes in a tight loop belong to the tiny calls, unless large ones are there too. */
	if (tiny.longest && !has_large)
		tiny.ns += completing_ns + completing_time(process, posts);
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
