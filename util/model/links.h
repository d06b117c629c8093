/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LINKS_H
#define UTIL_MODEL_LINKS_H

/* Links say what one process exchanged with each other rank, in libfabric or in MPI. */

#include "util/model/part.h"

/* A link says what one rank did with another. Only pairs that did something have one. */
struct link {
	int from;
	int to; /* This is NO_RANK for any source, and for peers that left no record. */
	/* These are of the sends, RMA and atomics that the filter admits. */
	uint64_t count;
	uint64_t bytes;
	uint64_t reads; /* This many of them are reads or MPI gets, whose data flows back. */
	uint64_t read_bytes;
	/* These are of libfabric's completed receives, whatever the filter. */
	uint64_t receives;
	uint64_t receive_ns; /* This is the sum of the times from post to completion. */
};

/* These totals are of all the links of a process or a job, whether they are kept or not. */
struct link_totals {
	uint64_t count;
	uint64_t bytes;
	uint64_t bytes_within_nodes;
	uint64_t omitted; /* This many links with a count are not kept. */
	bool has_reads;
	bool has_local_links; /* Two ranks of one host have a link. */
};

struct links {
	struct link *list; /* The peers part (peers.h) moves this list into the job's. */
	size_t count;
	struct link_totals totals;
};

enum link_layer { LINKS_OF_LIBFABRIC, LINKS_OF_MPI };

/* Adds all of a record's links, in no order, to a list that starts zeroed. */
void links_read(struct links *links, enum link_layer layer, const struct job *job,
		const struct record *record, const struct process *process);
/* Works out the totals, and keeps only the busiest links if there are too many. */
void links_summarize(struct links *links, const struct job *job, const struct process *process);
/* Sorts links by their ranks, and adds up those of one pair. Returns how many are left. */
size_t links_coalesce(struct link *list, size_t count);
int links_by_ranks(const void *left, const void *right);

#endif
