/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_PEERS_H
#define UTIL_REPORT_PEERS_H

/* Who exchanged what with whom. */

#include "util/report/job.h"

/* What one rank did with another. Only pairs that did something have one. */
struct link {
	int from;
	int to; /* NO_RANK for any source and for peers with no record */
	/* Sends, RMA and atomics that the filter admits. */
	uint64_t count;
	uint64_t bytes;
	/* Whatever the filter. */
	uint64_t receives; /* completed */
	uint64_t receive_ns; /* from post to completion, in all */
};

struct peers {
	struct link *links; /* by from, then by to */
	size_t link_count;
	struct link_detail *details;
	size_t detail_count;
};

/* From finish on; NULL if there is none. */
const struct link *peers_link(const struct peers *peers, int from, int to);

/* link_detail.c: the same by operation and size class, for --detail. */
void link_details_merge(struct job *job, const struct record *record, size_t process);
void link_details_finish(struct peers *peers);
void link_details_print_text(const struct peers *peers, FILE *out);
void link_details_print_json(const struct peers *peers, struct json *json);

#endif
