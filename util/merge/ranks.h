/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MERGE_RANKS_H
#define UTIL_MERGE_RANKS_H

/* What a job's records tell about the numbers in its captures. */

#include "src/base/map.h"
#include "src/job/mpi_tags.h"

struct recorded_process {
	int rank;
	const struct tag_layout *layout; /* NULL if unknown */
	struct map peers; /* by fi_addr_t */
};

void ranks_load(struct map *processes, const char *dir);
void ranks_free(struct map *processes);

/* By the name in its capture. NULL if it left no record. */
const struct recorded_process *ranks_find(const struct map *processes, const char *name);
/* -1 if it is unknown, or has stood for several ranks. */
int rank_at_address(const struct recorded_process *process, uint64_t fi_addr);

#endif
