/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_TARGETS_H
#define UTIL_MODEL_TARGETS_H

/* This counts RMA writes by target rank. A target posts nothing, so its own record lacks them. */

#include "util/model/job.h"

struct target {
	int rank;
	uint64_t writes; /* The writes and bytes come from the writers' records. */
	uint64_t bytes;
	uint64_t announced; /* This many writes caused a completion at the target. */
	bool counts_announced; /* The target's record is present, so announced is valid. */
};

struct targets {
	struct map by_rank;
	/* After finish(), this lists the ranks that were written to, in order. */
	struct target **list;
	size_t count;
};

#endif
