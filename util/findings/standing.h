/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_STANDING_H
#define UTIL_FINDINGS_STANDING_H

/* What each process was doing at a moment, and the moments at which a job is worth judging. */

#include "util/findings/phrases.h"
#include "util/model/pending.h"
#include "util/model/vitals.h"

/* A process that gets nowhere for this long is stuck. */
#define STUCK_NS NS_PER_S

/* The first three are out of action. */
enum stance {
	STANCE_DEAD, /* killed, or exited with an error */
	STANCE_STOPPED,
	STANCE_EXITED,
	STANCE_IN_CALL, /* one that is not meant to block */
	STANCE_OUTSIDE, /* it does not poll, or only a library's own thread does */
	STANCE_COMPUTING, /* it polls now and then */
	STANCE_BUSY, /* it has got somewhere lately */
	STANCE_WAITING,
};

struct standing {
	enum stance stance;
	uint64_t time; /* the moment, or the last sign of life if that is earlier */
	uint64_t quiet; /* how long it had got nowhere by then */
	uint64_t since_poll;
	bool is_finalizing; /* in MPI_Finalize(), or past it */
	const struct sighting *in_call;
};

/* Moments are since 1970. */
struct standing standing_at(const struct job *job, size_t process, uint64_t moment);

bool exited_with_error(const struct job *job, size_t process);
/* Whether the process was killed or lost with its node, or exited with an error and an endpoint open. */
bool has_died(const struct job *job, size_t process);
/* Whether it can be told to have ended before the moment, though its clock and its ticks may err. */
bool ended_before(const struct job *job, size_t process, uint64_t moment);

struct deaths {
	const struct process *first; /* NULL if no rank died */
	uint64_t time; /* of the first; else the end of the job */
	size_t first_count; /* with those that cannot be told to have outlived it */
	uint64_t next_time; /* of the first death after those; else the end of the job */
};

struct deaths deaths_of(const struct job *job);

static inline size_t index_of(const struct job *job, const struct process *process)
{
	return (size_t)(process - job->processes);
}

static inline bool is_collective_call(const struct site *site)
{
	return site->role == CALL_COLLECTIVE || site->role == CALL_START_UP ||
	       site->role == CALL_SHUTDOWN;
}

/* The user's call that the process was last seen in, or NULL. */
const struct site *site_of(const struct job *job, size_t process);
/* Whether it was still in that call. */
bool is_where_sampled(const struct job *job, size_t process, const struct standing *standing);
struct phrase phrase_process(const struct process *process); /* "3 (pid 71 on node2)" */
struct phrase phrase_death(const struct job *job, size_t process); /* "exited with status 3" */
/* " It was last sampled in MPI_Send at a.c:4, 2 s earlier.", or "". */
struct phrase phrase_last_sample(const struct job *job, size_t process, uint64_t time);

#endif
