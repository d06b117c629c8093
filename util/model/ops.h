/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_OPS_H
#define UTIL_MODEL_OPS_H

/* This part has counts and times by operation and size class, summed over the job. */

#include "util/model/job.h"

struct stats {
	struct record_totals tally; /* Its count includes empty polls. */
	uint64_t empty; /* polls, or probes, that found nothing */
	uint64_t eagain;
	uint64_t errors;
	uint64_t routine_errors; /* the errors that are cancelled transmits or unknown sources */
	uint64_t cancelled; /* receives */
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
	unsigned int cause; /* the call within which an inner operation was made */
	bool inner;
	struct stats all;
	struct stats *sizes[SIZE_CLASS_COUNT];
};

struct layer_totals {
	uint64_t opened[FISCOPE_CLASS_LIMIT];
	uint64_t closed[FISCOPE_CLASS_LIMIT];
	uint64_t registered_peak; /* the highest of any process */
	uint64_t unmatched;
	uint64_t remote;
};

struct ops {
	struct map by_key;
	struct op_stats **list; /* the application's first; by cause, then by code */
	size_t count;
	struct layer_totals layers[2]; /* the application's layer, and then the inner one */
	char pmu[16];
};

/* Returns "transfer", "poll" or "call". */
const char *op_kind(unsigned int code);

#endif
