/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_OPS_H
#define UTIL_MODEL_OPS_H

/* This part has counts and times by operation and size class, summed over the job. */

#include "util/model/job.h"

struct stats {
	struct record_totals totals; /* Its count includes empty polls. */
	uint64_t empty; /* This counts the polls, or probes, that found nothing. */
	uint64_t eagain;
	uint64_t errors;
	uint64_t routine_errors; /* This many errors are cancelled transmits or unknown sources. */
	uint64_t cancelled; /* Only receives count as cancelled. */
	uint64_t untracked;
	uint64_t ambiguous;
	uint64_t abandoned;
	bool lengths_unknown;
	uint64_t pmu_weight;
	uint64_t pmu_sum;
	/* A histogram is NULL if nothing was timed. */
	struct histogram *call; /* For polls, it has only those that found something. */
	struct histogram *empty_call;
	struct histogram *completion;
};

struct op_stats {
	unsigned int code;
	/*
	 * An inner operation is one that a layered provider, such as rxm, makes on the provider
	 * beneath it. cause is the application's call within which it did so.
	 */
	unsigned int cause;
	bool inner;
	struct stats all;
	struct stats *sizes[SIZE_CLASS_COUNT];
};

struct layer_totals {
	uint64_t opened[FISCOPE_CLASS_LIMIT];
	uint64_t closed[FISCOPE_CLASS_LIMIT];
	uint64_t registered_peak; /* This is the highest peak of any process. */
	uint64_t unmatched;
	uint64_t remote;
};

struct ops {
	struct map by_key;
	/* The application's operations come first; inner ones are sorted by cause and code. */
	struct op_stats **list;
	size_t count;
	/* The application's layer comes first, then the inner one. */
	struct layer_totals layers[2];
	char pmu[16];
};

/* Returns "transfer", "poll" or "call". */
const char *op_kind(unsigned int code);

#endif
