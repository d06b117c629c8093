/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_DEATHS_H
#define UTIL_FINDINGS_DEATHS_H

/* These tell which processes died, and in what order. Times are since 1970. */

#include "util/findings/phrases.h"
#include "util/model/job.h"

struct deaths {
	const struct process *first; /* The first to die is NULL if no rank did. */
	uint64_t time; /* This is when the first rank died, or else when the job ended. */
	size_t first_count; /* This many ranks, the first included, died at about that time. */
	uint64_t next_time; /* This is the first clearly later death, or else the job's end. */
};

struct deaths deaths_of(const struct job *job);
/* Returns whether a signal, or a launcher's status, is that of a fault in the program. */
bool is_crash(int signal);
bool exited_with_error(const struct process *process);
/* A process has died if it was killed, lost its node, or exited with an error while it communicated. */
bool has_died(const struct process *process);
/* Returns the end of the job if the record does not tell. */
uint64_t time_of_death(const struct job *job, const struct process *process);
/*
 * Returns whether the process surely ended before the moment, allowing for clock skew and for the
 * age of its record's last update.
 */
bool ended_before(const struct process *process, uint64_t moment);

struct phrase phrase_process(const struct process *process); /* Gives "3 (pid 71 on node2)". */
/* Gives text such as "died of SIGBUS". */
struct phrase phrase_death(const struct job *job, const struct process *process);

#endif
