/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_COMMUNICATORS_H
#define UTIL_ANALYSIS_COMMUNICATORS_H

/*
 * This analysis finds MPI's communicators, windows and files, and the first collective on which
 * their members disagree. Where a directory holds one run after another, only the processes of the
 * latest are members.
 */

#include "util/model/job.h"

struct collective {
	struct mpi_signature signature; /* MPI_Finalize counts as a member's last collective. */
	const struct stack *stack;
	/* This hashes the collectives up to this one, or is 0 if they cannot be compared. */
	uint64_t digest;
};

/* A variant is one set of arguments for a collective, with the ranks that passed those. */
struct variant {
	struct collective collective;
	int *ranks;
	size_t count;
};

struct mismatch {
	uint64_t number; /* Collectives count from 1. The number is 0 if it is unknown. */
	struct variant *variants; /* There are none or several, and the rarest comes first. */
	size_t count;
};

struct comm_member {
	const struct process *process;
	int rank_in_comm;
	uint64_t entered; /* The member has begun this many collectives. */
	bool is_inside; /* The member's latest collective has not ended. */
	const struct collective_log *log;
};

/* This adds up the counts_sum (src/record/mpi.h) that some members have for one collective. */
struct counts_total {
	uint64_t number;
	uint32_t sum;
	uint32_t members;
};

struct communicator {
	uint64_t key;
	enum mpi_comm_kind kind;
	char *name; /* The name is NULL if the program gave none. */
	const struct stack *stack; /* This call made the communicator. */
	/*
	 * The size includes an intercommunicator's remote group, and members that left no record.
	 */
	size_t size;
	bool is_unbalanced; /* Some of the communicator's messages were not counted. */
	struct comm_member *members; /* Those that have entered fewer collectives come first. */
	size_t member_count;
	struct map by_rank_in_comm; /* This map of the members is empty for an intercommunicator. */
	struct mismatch mismatch;
	struct counts_total counts[MPI_LATEST_COLLECTIVES];
};

struct communicators {
	struct communicator **list;
	size_t count;
	struct map by_key;
	struct map logs;
	/* Some members have left an MPI_Intercomm_create, perhaps, and others have not. */
	bool has_half_made;
};

/* Returns NULL unless the process's record saw the communicator's creation. */
struct communicator *communicator_of(const struct process *process, uint32_t id);
/* Orders communicators, which may be NULL, in the same way in every reading of a job. */
int compare_communicators(const struct communicator *a, const struct communicator *b);
/* Returns the rank's process in the latest MPI run, or else its first, or else NULL. */
const struct process *job_latest_process_of(const struct job *job, int rank);
/* Returns how many members have not entered the collective with this number. */
size_t members_before(const struct communicator *comm, uint64_t number);
/* Returns whether some member of a collective expects another size than its peer sends. */
bool counts_differ(const struct communicator *comm, uint64_t number);
/* Returns the number that a rank of the job has in the communicator, or NO_RANK. */
int rank_in(const struct communicator *comm, int rank);

/* Adds the rank to the variant that agrees with the collective, or to a new one. */
void mismatch_add(struct mismatch *mismatch, const struct collective *collective, int rank);
/* Sorts the variants, or drops them if there is only one. */
void mismatch_finish(struct mismatch *mismatch);
void mismatch_free(struct mismatch *mismatch);

#endif
