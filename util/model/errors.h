/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_ERRORS_H
#define UTIL_MODEL_ERRORS_H

/* Failed calls and error completions, by operation and code. */

#include "util/model/job.h"

struct error {
	unsigned int code;
	int error;
	bool in_completion;
	uint64_t count;
	char message[sizeof(((struct record_error *)0)->message)];
};

/* Error completions with one code, told through the rank and peer whose errors ended first. */
struct failure {
	uint64_t count;
	uint64_t time;
	int rank;
	struct peer peer;
	struct record_error example;
};

struct errors {
	struct map by_code;
	struct failure **failures; /* earliest first, whatever the filter */
	size_t failure_count;
	struct map by_key;
	struct error **list;
	size_t count;
};

#endif
