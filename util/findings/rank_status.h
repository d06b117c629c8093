/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_RANK_STATUS_H
#define UTIL_FINDINGS_RANK_STATUS_H

/* A status says what a process was doing at a moment. Times are since 1970. */

#include "util/analysis/operations.h"
#include "util/findings/deaths.h"

/* A process that makes no progress for this long is stuck. */
#define STUCK_NS NS_PER_S

/* If ranks in several of these states hold others up, the state listed first takes the blame. */
enum rank_state {
	RANK_DEAD,
	RANK_EXITED,
	RANK_FINALIZING, /* The rank is in MPI_Finalize or past it, and will send nothing more. */
	RANK_STOPPED,
	RANK_IN_CALL, /* The rank is in a call that waits for no other rank. */
	RANK_OUTSIDE, /* The rank is outside MPI, and at most a progress thread polls. */
	RANK_COMPUTING, /* The rank computes, and polls in between. */
	RANK_BUSY, /* The rank has communicated, done I/O or been resumed within the last second. */
	RANK_WAITING,
};

struct rank_status {
	const struct process *process;
	const struct thread_state *thread; /* The state is that of this thread. */
	enum rank_state state;
	uint64_t time; /* This is the moment, or the last sign of life if that is earlier. */
	uint64_t quiet; /* The process had made no progress for this long by then. */
	uint64_t since_poll; /* The process had not polled libfabric for this long. */
	bool waits_in_mpi;
};

struct rank_status rank_status_at(const struct process *process, uint64_t moment);
/*
 * Returns the latest moment that the records of all running ranks cover. Records are read in turn,
 * and some are periodic copies from other nodes, so only ranks that waited before this moment are
 * known to have waited together.
 */
uint64_t common_moment(const struct job *job);
/* Returns whether the thread was still in the call that its stack shows. */
bool is_in_its_call(const struct thread_state *thread, const struct rank_status *status);
/* Returns whether MPI ranks share a host, where neither their calls nor their traffic is recorded. */
bool hides_local_traffic(const struct job *job);

#endif
