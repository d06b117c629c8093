/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_MPI_PEERS_H
#define UTIL_MODEL_MPI_PEERS_H

/* MPI's point-to-point and one-sided traffic, whatever carried it. A get is a link's read. */

#include "util/model/peers.h"

struct mpi_peers {
	struct peers pairs; /* with no receives and no details */
	/* Their sums: */
	uint64_t count;
	uint64_t bytes;
	uint64_t bytes_within_nodes;
};

/* False if either rank left no record. */
bool link_is_within_node(const struct job *job, const struct link *link);

#endif
