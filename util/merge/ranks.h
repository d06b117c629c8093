/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MERGE_RANKS_H
#define UTIL_MERGE_RANKS_H

/* Uses a job's records to decode the addresses and tags in its captures. */

#include "src/base/map.h"
#include "src/job/mpi_tags.h"

struct recorded_process {
	int rank;
	const struct tag_layout *layout; /* This is NULL if unknown. */
	struct map peers; /* This maps each fi_addr_t to a rank. */
};

void ranks_load(struct map *processes, const char *dir);
void ranks_free(struct map *processes);

/* Finds a process by the name in its capture. Returns NULL if it left no record. */
const struct recorded_process *ranks_find(const struct map *processes, const char *name);
/* Returns -1 if the address is unknown, or was used for several ranks. */
int rank_at_address(const struct recorded_process *process, uint64_t fi_addr);

#endif
