/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/clocks.h"

#include "util/model/job.h"

/* Ranks' samples are compared only if a typical wait is this many times as long as the skew. */
#define MIN_WAIT_OVER_SKEW 4

static void add_exit(struct collective_exits *exits, uint64_t number, uint64_t time)
{
	if (number > exits->number)
		*exits = (struct collective_exits){ .number = number, .first = time };
	if (number < exits->number)
		return;
	exits->first = min_u64(exits->first, time);
	exits->last = max_u64(exits->last, time);
	exits->count++;
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	RECORD_EACH (record_mpi_comm, comm, record->header, BLOCK_MPI_COMM) {
		if (comm->key != WORLD_COMM_KEY)
			continue;
		job->clocks->rank_count++;
		for (uint64_t age = 0; age < min_u64(comm->collectives, MPI_LATEST_COLLECTIVES);
		     age++) {
			uint64_t number = comm->collectives - age;
			size_t index = number % MPI_LATEST_COLLECTIVES;
			const struct record_mpi_collective *call = &comm->latest[index];
			unsigned int traits = mpi_calls[call->signature.call].traits;

			if (call->ended && traits & CALL_SYNCHRONISES &&
			    !(traits & CALL_NONBLOCKING))
				add_exit(&job->clocks->exits[index], number,
					 call->ended + record->header->wall_offset);
		}
	}
}

/* Returns the mean length of the call that a thread is in at a random instant in MPI. */
static double typical_wait(const struct job *job)
{
	double ns = 0, weighted = 0;

	EACH_PROCESS (process, job) {
		if (!process->profile.counted)
			continue;
		PATH_EACH (path, process->profile.counted) {
			ns += (double)path->ns;
			weighted +=
				(double)path->ns * (double)path->ns /
				(double)max_u64(elapsed(path->calls.empty, path->calls.count), 1);
		}
	}
	return ns > 0 ? weighted / ns : 0;
}

static void finish(struct job *job)
{
	struct clocks *clocks = job->clocks;
	uint64_t skew = UINT64_MAX;

	clocks->are_checked = job_host_count(job) == 1;
	for (size_t i = 0; i < MPI_LATEST_COLLECTIVES && !clocks->are_checked; i++)
		if (clocks->exits[i].count > 1 && clocks->exits[i].count == clocks->rank_count)
			skew = min_u64(skew, clocks->exits[i].last - clocks->exits[i].first);
	if (skew == UINT64_MAX)
		return;
	clocks->skew_ns = skew;
	clocks->are_checked = true;
	clocks->disagree = (double)skew * MIN_WAIT_OVER_SKEW > typical_wait(job);
}

const struct part clocks_part = { .size = sizeof(struct clocks), .merge = merge, .finish = finish };
