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
	unsigned int code; /* This is the operation's code, or 0 if that is unknown. */
	enum failure_origin origin;
	int error;
	int provider_error; /* This is 0 if the provider gave none. */
	char *message; /* The provider's message may be empty. */
	bool is_routine; /* See error_is_routine(). */
	/*
	 * The count is 0 for an EQ's or a counter's error, and if another struct failure already
	 * counts the same errors.
	 */
	uint64_t count;
	uint64_t first; /* Times are since 1970. Without details, first equals last. */
	uint64_t last;
	const struct stack *stack; /* This is the first failure's stack, or NULL. */
	struct record_failure *details; /* These are the first failure's details, or NULL. */
};

/* Each process owns its failures. This lists them for the whole job. */
struct failures {
	const struct failure **list; /* This lists all failures, the earliest first. */
	size_t count;
	/* These sum the failures that the filter admits, by operation and error. */
	struct failure *totals;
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
