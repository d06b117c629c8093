/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_VITALS_H
#define UTIL_MODEL_VITALS_H

/* When each process last got anywhere, and where it was last seen. */

#include "util/model/stacks.h"

/* One thread, as last sampled. Times here are since 1970. */
struct sighting {
	const struct stack *stack; /* NULL if none is known */
	uint64_t time;
	int tid;
	bool attached; /* the stack is its real one, and no sample */
	bool blocked; /* the stack is that of a blocking call which has not returned */
	unsigned int in_call; /* the call that ticks have found it in since the next, or 0 */
	uint64_t in_call_since;
};

struct vital_signs {
	uint64_t seen; /* the last sign of life; for a process that runs, when it was read */
	uint64_t staleness; /* how much later it may have lived, if the record is a copy */
	uint64_t moved; /* the latest transmit, completion or call that is no poll; 0 if unknown */
	uint64_t lull_start; /* the latest second or more without one, of those that ended */
	uint64_t lull_end;
	/* Of the last half second or so; 0 if unknown. */
	uint64_t window_ns;
	uint64_t window_cpu_ns;
	uint64_t window_polls;
	struct sighting *threads; /* the one that says most about the program is first */
	size_t thread_count;
};

struct vitals {
	struct vital_signs *signs; /* one for each process */
	size_t count;
};

/* Never NULL. */
const struct sighting *sighting_of(const struct job *job, size_t process);
/* Whether the stack is of a thread that MPI or another library runs for itself. */
bool is_background(const struct stack *stack);

#endif
