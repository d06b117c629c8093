/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_FAILURES_H
#define UTIL_MODEL_FAILURES_H

/*
 * This part has the failed calls, the error completions, and the errors on event queues and
 * counters.
 */

#include "src/record/symptoms.h"
#include "util/model/part.h"

/* A failure says how often one of a process's operations failed in one way, with one peer. */
struct failure {
	size_t process;
	struct peer peer;
	unsigned int code; /* of the operation; 0 if that is unknown */
	enum failure_origin origin;
	int error;
	int provider_error; /* may be 0 */
	char *message; /* the provider's; may be "" */
	bool is_routine; /* See error_is_routine(). */
	uint64_t count; /* 0 for an event or a counter, and where another failure has the count */
	uint64_t first; /* since 1970; without details it is the same as the last */
	uint64_t last;
	const struct stack *stack; /* of the first; NULL if unknown */
	struct record_failure *details; /* of the first; NULL if the record has none */
};

/* The failures are the processes' own, and these are two ways to list them. */
struct failures {
	const struct failure **list; /* all of them, the earliest first */
	size_t count;
	struct failure *totals; /* those that the filter admits, added up by operation and error */
	size_t total_count;
};

static inline bool is_error_completion(const struct failure *failure)
{
	return failure->origin == FAILED_COMPLETION && failure->count && !failure->is_routine;
}

/* A cancelled transmit counts too, since tcp cancels those of a connection that it has lost. */
static inline bool is_failed_transfer(const struct failure *failure)
{
	return is_error_completion(failure) ||
	       (failure->origin == FAILED_COMPLETION && failure->count &&
		is_own_transmit((struct category){ .code = (uint8_t)failure->code }));
}

#endif
