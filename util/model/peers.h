/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PEERS_H
#define UTIL_MODEL_PEERS_H

/*
 * This part says who exchanged what with whom. It has the links of all processes, in libfabric or
 * in MPI.
 */

#include "util/model/job.h"

/*
 * This holds one rank's transfers of one peer, operation and size class, for --detail. The entry
 * whose error is 0 has the counts, and one follows it for each error code.
 */
struct link_detail {
	int from;
	struct peer to;
	uint8_t code;
	uint8_t size_class;
	bool lengths_unknown;
	int error;
	struct record_totals totals;
	uint64_t eagain;
	uint64_t errors;
	uint64_t latency_weight;
	uint64_t latency_sum;
};

struct peers {
	enum link_layer layer;
	/* The links are sorted by ranks. A large job has only each rank's busiest. */
	struct link *links;
	size_t link_count;
	struct link_totals totals;
	struct link_detail *details;
	size_t detail_count;
};

/*
 * This is MPI's point-to-point and one-sided traffic, whatever carried it. It has no receives or
 * details.
 */
struct mpi_peers {
	struct peers pairs;
};

/* Returns NULL if the ranks have no link, or a large job has dropped it. */
const struct link *peers_link(const struct peers *peers, int from, int to);

/* Visits every link in order. If some were not kept, this reads the records again. */
void peers_each(const struct job *job, const struct peers *peers,
		void (*visit)(const struct link *link, void *arg), void *arg);

static inline bool peers_have_reads(const struct peers *peers)
{
	return peers->totals.has_reads;
}

/* This is false if either rank left no record. */
bool link_is_within_node(const struct job *job, const struct link *link);

/* link_detail.c keeps the links by operation and size class, for --detail. */
void link_details_merge(struct job *job, const struct record *record, size_t process);
void link_details_finish(struct peers *peers);
/* Returns how many of the entries after this one are its errors. */
size_t link_detail_errors(const struct peers *peers, size_t index);

#endif
