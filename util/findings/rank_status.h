/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_RANK_STATUS_H
#define UTIL_FINDINGS_RANK_STATUS_H

/* What a process was doing at a moment. Times are since 1970. */

#include "util/analysis/operations.h"
#include "util/findings/deaths.h"

/* A process that makes no progress for this long is stuck. */
#define STUCK_NS NS_PER_S

/* Where ranks in several of these states hold others up, the earliest state takes the blame. */
enum rank_state {
	RANK_DEAD,
	RANK_EXITED,
	RANK_FINALIZING, /* It is in MPI_Finalize or past it, and so will send nothing more. */
	RANK_STOPPED,
	RANK_IN_CALL, /* It is in a call that waits for no other rank. */
	RANK_OUTSIDE, /* It is outside MPI and does not poll, or only a progress thread does. */
	RANK_COMPUTING, /* It computes, and polls in between. */
	RANK_BUSY, /* It has communicated, done I/O or been resumed within the last second. */
	RANK_WAITING,
};

struct rank_status {
	enum rank_state state;
	uint64_t time; /* the moment, or the last sign of life if that is earlier */
	uint64_t quiet; /* how long it had made no progress by then */
	uint64_t since_poll; /* of libfabric */
	bool waits_in_mpi;
	const struct thread_state *thread; /* the one that the state is about */
};

struct rank_status rank_status_at(const struct job *job, size_t process, uint64_t moment);
/*
 * The latest moment that the records of all running ranks cover. They are read one after another,
 * and some are copies, so only ranks that waited before then are known to have waited together.
 */
uint64_t common_moment(const struct job *job);
/* Whether the thread was still in the call that its stack shows. */
bool is_in_its_call(const struct thread_state *thread, const struct rank_status *status);
/* Whether MPI ranks share a host, and neither their calls nor their traffic there is recorded. */
bool hides_local_traffic(const struct job *job);

#endif
