/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_CAUSE_H
#define UTIL_FINDINGS_CAUSE_H

/*
 * A cause holds the facts of a hang or a crash. Only wording.c and wait_phrases.c put them in
 * words. "The graph" is the wait-for graph of waits.h, and "the ranks" are those that a cause
 * blames, which are listed in its verdict (see findings.h).
 */

#include "util/findings/findings.h"
#include "util/findings/waits.h"

/* The capitalised words in each kind's comment are the members of struct cause that it sets. */
enum cause_kind {
	CAUSE_ABSENT, /* Others wait for the ranks, the first of which has this STATUS. */
	CAUSE_MISMATCH, /* The ranks' collectives on COMM, which may be NULL, have this MISMATCH. */
	CAUSE_COUNTS, /* The ranks' arrays of counts for this collective OPERATION disagree. */
	CAUSE_NEVER_STARTED, /* Starting this persistent OPERATION would end the wait. */
	/*
	 * This unexpected MESSAGE has these DIFFERENCES from the blocked receive. An earlier WILDCARD
	 * receive, unless NULL, could have taken it in place of one that matches.
	 */
	CAUSE_ENVELOPE,
	CAUSE_FLOOD, /* The first rank has left COUNT of the second's messages unreceived. */
	CAUSE_CYCLE, /* The ranks wait for each other. The next four kinds are cycles too. */
	CAUSE_LOCK, /* The first rank holds a lock. */
	CAUSE_WILDCARD, /* An open WILDCARD receive has the message that the wait is for. */
	CAUSE_BEHIND, /* The first rank has made one send less than COUNT other ranks. */
	CAUSE_AHEAD, /* The first rank has left out this collective OPERATION. */
	CAUSE_NO_SENDER, /* Every rank waits for any other. */
	CAUSE_UNREACHABLE, /* The peer of this libfabric OPERATION has never answered. */
	CAUSE_LOST, /* The message for this libfabric OPERATION has left its sender. */
	CAUSE_STALLED, /* This libfabric OPERATION does not end. */
	CAUSE_UNEXPLAINED, /* The ranks' calls match, and libfabric shows no stuck transfer. */
	CAUSE_TRUNCATED, /* A rank died in this OPERATION, a receive that was too short. */
	CAUSE_DIED, /* This PROCESS died first, by COUNT nanoseconds if that is known. */
	CAUSE_DIED_OR_LATE, /* All died at once, while PROCESS and COUNT others did not wait. */
	CAUSE_DIED_UNSEEN, /* The launcher has failed, and nothing singles a rank out. */
	CAUSE_LEFT_OVER, /* This MESSAGE, and those of COUNT other envelopes, went unreceived. */
};

/* A cause's group is the blocked part of the graph that it is to explain. */
struct cause {
	const struct job *job;
	enum cause_kind kind;
	struct waits *waits; /* This is NULL unless the graph found the cause. */
	struct node_list nodes;
	const struct wait **group; /* The waits of a cycle come first, in its order. */
	size_t group_count, cycle_count;
	struct verdict verdict; /* cause_report() adds the id and the texts. */
	struct map named; /* This set holds the verdict's ranks. */
	bool is_ordered; /* Evidence puts the first rank before the others. */
	bool is_harmless; /* The ranks wait as those of a healthy job do. */
	const struct wait *wait; /* This wait is the example to give; it is NULL if nobody waits. */
	const struct process *process;
	const struct rank_status *status;
	const struct operation *operation;
	const struct message *message;
	const struct communicator *comm;
	const struct mismatch *mismatch;
	const struct stack *wildcard;
	unsigned int differences;
	uint64_t count;
};

/* Sets the kind, and names the ranks unless they are NO_RANK or named already. Returns true. */
bool blame(struct cause *cause, enum cause_kind kind, int first, int second);
/*
 * Puts a cause that was found in words, and frees it in any case. Keeps its verdict if ranks wait,
 * and adds a finding unless the cause is harmless or FINDINGS_OF_A_KIND findings have its id.
 */
void cause_report(struct findings *findings, struct cause *cause, bool is_found);

/* Each of these looks at the cause's group, and returns whether it has found its kind of cause. */
bool find_never_started(struct cause *cause);
bool find_other_envelope(struct cause *cause);
bool find_flood(struct cause *cause);
bool find_kept_lock(struct cause *cause);
bool find_wildcard(struct cause *cause);
bool find_rank_behind(struct cause *cause);
bool find_rank_ahead(struct cause *cause);
bool find_stalled_transfer(struct cause *cause);
/*
 * Finds mismatched collectives from libfabric's tags and sampled stacks, for jobs whose MPI calls
 * are not recorded. The caller frees the mismatch.
 */
bool find_other_collective(struct cause *cause, struct mismatch *mismatch);
bool blame_minority(struct cause *cause, const struct mismatch *mismatch);

struct phrase phrase_wait(const struct wait *wait); /* Gives "rank 0 has waited 2 s in ...". */
/* Gives "rank 0's fi_trecv ...". */
struct phrase phrase_libfabric(const struct operation *operation);
/* Gives "the window from ...". */
struct phrase phrase_communicator(const struct communicator *comm);
/* Gives "tag 7 on MPI_COMM_WORLD". */
struct phrase phrase_message(const struct envelope *envelope);
/* Returns "MPI_Send at a.c:4", or just the name of the call "otherwise" if the stack is NULL. */
struct phrase phrase_call(const struct stack *stack, enum mpi_call otherwise);
/* Returns " Rank 0's last call was MPI_Send at a.c:4, 2 s earlier.", or "". */
struct phrase phrase_last_call(int rank, const struct thread_state *thread, uint64_t time);

#endif
