/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_CAUSE_H
#define UTIL_FINDINGS_CAUSE_H

/* Why a job hangs or has crashed, as facts. Only wording.c and its phrases make sentences of them. */

#include <stdio.h>

#include "util/findings/findings.h"
#include "util/findings/waits.h"

/* Each kind's comment names the members of struct cause that it has. */
enum cause_kind {
	CAUSE_ABSENT, /* The ranks do not wait: process, status, and wait if any other does. */
	CAUSE_MISMATCH, /* comm, which is NULL without MPI's calls, and mismatch */
	CAUSE_NEVER_STARTED, /* wait, and operation, the persistent request that would end it */
	CAUSE_ENVELOPE, /* wait, and message, which lies beside the receive */
	CAUSE_FLOOD, /* wait, and count messages from the second rank to the first */
	CAUSE_LOCK, /* steps, and wait, which is for the lock */
	CAUSE_BEHIND, /* The first rank has left out a send: steps, and count of its peers. */
	CAUSE_AHEAD, /* steps, process, which has left out a collective, and operation, that one */
	CAUSE_CYCLE, /* steps */
	CAUSE_NO_SENDER, /* Every rank waits for any other: wait. */
	CAUSE_UNREACHABLE, /* wait, and operation, the transfer that has had no answer */
	CAUSE_LOST, /* wait, and operation, the receive whose message has left its sender */
	CAUSE_STALLED, /* wait, and operation, the transfer that does not end */
	CAUSE_UNEXPLAINED, /* The programs agree, and libfabric shows nothing: wait. */
	CAUSE_TRUNCATED, /* operation, the receive in which a rank died */
	CAUSE_DIED, /* process, and count, the nanoseconds by which it was first if that is known */
	CAUSE_DIED_OR_LATE, /* process, which alone was in no call when all died */
	CAUSE_DIED_UNSEEN, /* The launcher has failed, and nothing shows for which rank. */
	CAUSE_LEFT_OVER, /* message, and count of the others */
};

#define STEPS_TOLD 4

struct cause {
	enum cause_kind kind;
	int *ranks; /* the likeliest first */
	size_t rank_count;
	bool is_ordered; /* Evidence puts the first rank before the others. */
	bool is_certain; /* It is not only likelier. */
	bool is_proven; /* Some ranks can never go on. */
	bool is_harmless; /* The ranks wait as those of a healthy job do. */
	struct rank_list held; /* the other ranks that wait on those, directly or not */
	const struct deaths *deaths; /* NULL unless the cause dates from the first of these */
	const struct wait *wait;
	const struct wait *steps[STEPS_TOLD];
	size_t step_count;
	const struct operation *operation;
	const struct message *message;
	const struct communicator *comm;
	const struct mismatch *mismatch;
	size_t process;
	const struct rank_status *status;
	uint64_t moment;
	uint64_t count;
};

/* Ignores NO_RANK, and a repeat of the first rank. */
void cause_add_rank(struct cause *cause, int rank);
/* Adds a verdict if ranks wait, and a finding unless there are enough. Takes the ranks over. */
void cause_report(const struct job *job, struct findings *findings, struct cause *cause);

/* The blocked part of the graph that one cause is to explain. */
struct group {
	struct waits *waits;
	const struct wait **list; /* those of a cycle first, in its order, then those behind it */
	size_t count;
	size_t cycle_count;
};

/* evidence.c. Each returns whether it has found its kind of cause, and filled that in. */

bool find_never_started(const struct group *group, struct cause *cause);
bool find_other_envelope(const struct group *group, struct cause *cause);
bool find_flood(const struct group *group, struct cause *cause);
bool find_kept_lock(const struct group *group, struct cause *cause);
bool find_rank_behind(const struct group *group, struct cause *cause);
bool find_rank_ahead(const struct group *group, struct cause *cause);
bool find_stalled_transfer(const struct group *group, struct cause *cause);
/* Where MPI's calls are not recorded. The caller frees the mismatch. */
bool find_other_collective(const struct group *group, struct cause *cause,
			   struct mismatch *mismatch);
void blame_minority(struct cause *cause, const struct mismatch *mismatch);

/* wait_phrases.c */

/* "rank 0 has waited 2 s in MPI_Recv at a.c:4 for tag 7 from rank 1 on MPI_COMM_WORLD" */
void print_wait(const struct job *job, const struct wait *wait, FILE *out);
/* "rank 0's fi_trecv from rank 1 (tag 0x7)" */
struct phrase phrase_libfabric(const struct job *job, const struct operation *operation);
/* Its name, or "the communicator from MPI_Comm_dup at a.c:3". */
struct phrase phrase_communicator(const struct communicator *comm);
/* "tag 7 on MPI_COMM_WORLD" */
struct phrase phrase_message(const struct envelope *envelope);
/* "MPI_Send at a.c:4", or where the stack is NULL the other call alone. */
struct phrase phrase_call(const struct stack *stack, enum mpi_call otherwise);
/* " Its last call was MPI_Send at a.c:4, 2 s earlier.", or "". */
struct phrase phrase_last_call(const struct thread_state *thread, uint64_t time);
/* Completes "Rank 3 ...", of an absent rank. */
void print_state(const struct job *job, const struct cause *cause, FILE *out, FILE *advice);
void print_death_advice(const struct job *job, size_t process, FILE *advice);

#endif
