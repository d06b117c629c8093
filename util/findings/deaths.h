/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_DEATHS_H
#define UTIL_FINDINGS_DEATHS_H

/* Which processes died, and in what order. Times are since 1970. */

#include "util/findings/phrases.h"
#include "util/model/job.h"

/* Whether a signal, or a launcher's status, is that of a fault in the program. */
bool is_crash(int signal);
bool exited_with_error(const struct job *job, size_t process);
/* Whether it was killed, was lost with its node, or exited with an error while it communicated. */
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

struct phrase phrase_process(const struct process *process); /* "3 (pid 71 on node2)" */
struct phrase phrase_death(const struct job *job, size_t process); /* "exited with status 3" */

#endif
