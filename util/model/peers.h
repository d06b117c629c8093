/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_PEERS_H
#define UTIL_MODEL_PEERS_H

/* Who exchanged what with whom. */

#include "util/model/job.h"

/* What one rank did with another. Only pairs that did something have one. */
struct link {
	int from;
	int to; /* NO_RANK for any source and for peers with no record */
	/* Sends, RMA and atomics that the filter admits. */
	uint64_t count;
	uint64_t bytes;
	uint64_t reads; /* among those; their data flows the other way */
	uint64_t read_bytes;
	/* Whatever the filter. */
	uint64_t receives; /* completed */
	uint64_t receive_ns; /* from post to completion, in all */
};

/* For --detail. The entry with no error holds the counts. One follows it for each error code. */
struct link_detail {
	int from;
	struct peer to;
	uint8_t code;
	uint8_t size_class;
	bool lengths_unknown;
	int error;
	struct record_totals tally;
	uint64_t eagain;
	uint64_t errors;
	uint64_t latency_weight;
	uint64_t latency_sum;
};

struct peers {
	struct link *links; /* by from, then by to */
	size_t link_count;
	bool has_local_links; /* Two ranks of one host have a link. */
	struct link_detail *details;
	size_t detail_count;
};

/* Sorts the links from first on, and adds up those of one pair. */
void peers_coalesce(struct peers *peers, size_t first);
/* From finish on; NULL if there is none. */
const struct link *peers_link(const struct peers *peers, int from, int to);

/* Whether the filter admits any read. */
bool peers_have_reads(const struct peers *peers);

/* link_detail.c: the same by operation and size class, for --detail. */
void link_details_merge(struct job *job, const struct record *record, size_t process);
void link_details_finish(struct peers *peers);
/* How many entries after this one are its errors. */
size_t link_detail_errors(const struct peers *peers, size_t index);

#endif
