/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_COMMUNICATORS_H
#define UTIL_ANALYSIS_COMMUNICATORS_H

/*
 * MPI's communicators, windows and files, and the first collective on which their members disagree.
 * Where a directory holds one run after another, only the processes of the latest are members.
 */

#include "util/model/job.h"

struct collective {
	struct mpi_signature signature; /* MPI_Finalize stands after a member's last one. */
	const struct stack *stack;
};

/* The members that made one version of a collective. */
struct collective_variant {
	struct collective collective;
	int *ranks;
	size_t count;
};

struct mismatch {
	uint64_t number; /* on the communicator, from 1; 0 if it is too long ago to tell */
	struct collective_variant *variants; /* the rarest first; there are none or several */
	size_t count;
};

struct comm_member {
	size_t process;
	int rank_in_comm;
	uint64_t entered; /* collectives */
	bool is_inside; /* Its latest collective has not ended. */
	struct collective_log *log;
};

struct communicator {
	uint64_t key;
	enum mpi_comm_kind kind;
	char *name; /* NULL if it has none */
	const struct stack *stack; /* that made it */
	size_t size; /* of both groups; members that left no record are not listed */
	bool is_unbalanced; /* Its messages could not all be counted. */
	struct comm_member *members; /* by how many collectives they have entered, then by rank */
	size_t member_count;
	struct map by_rank_in_comm; /* the members, unless it is an intercommunicator */
	struct mismatch mismatch;
};

struct communicators {
	struct communicator **list;
	size_t count;
	struct map by_key;
	struct map by_id; /* of the record that is being merged */
	struct map logs;
	struct map by_rank; /* the processes of the latest run */
};

/* While a record is being merged. NULL if the id is unknown, or its creation was not seen. */
struct communicator *communicator_of(const struct job *job, uint32_t id);
/* From finish on. The rank's process in the latest MPI run, or else its first; NULL if it has none. */
const struct process *job_latest_process_of(const struct job *job, int rank);

static inline bool is_process_of_its_rank(const struct job *job, size_t process)
{
	return job_latest_process_of(job, job->processes[process].rank) == &job->processes[process];
}

/* Whether the process is of that run, and its MPI calls are recorded. */
bool is_in_mpi_run(const struct job *job, size_t process);

/* How many members have not entered the collective with this number. They are the first ones. */
size_t members_before(const struct communicator *comm, uint64_t number);

/* Adds the rank to the variant that agrees with the collective, or to a new one. */
void mismatch_add(struct mismatch *mismatch, const struct collective *collective, int rank);
/* Sorts the variants, or drops them if there is only one. */
void mismatch_finish(struct mismatch *mismatch);
void mismatch_free(struct mismatch *mismatch);

#endif
