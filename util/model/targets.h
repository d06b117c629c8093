/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_TARGETS_H
#define UTIL_MODEL_TARGETS_H

/* RMA writes by the rank that they went to, which posts nothing for them and so counts nothing. */

#include "util/model/job.h"

struct target {
	int rank;
	uint64_t writes; /* as the writers' records have them, like the next */
	uint64_t bytes;
	uint64_t announced; /* by a completion at the target */
	bool counts_announced; /* its record is there, and not of format 1 */
};

struct targets {
	struct map by_rank;
	struct target **list; /* from finish on, only those that were written to, by rank */
	size_t count;
};

#endif
