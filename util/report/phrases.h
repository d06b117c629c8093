/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_PHRASES_H
#define UTIL_REPORT_PHRASES_H

/* Parts of sentences and table cells, returned by value like those of src/units.h. */

#include "src/units.h"
#include "util/report/job.h"

struct phrase {
	char text[192];
};

void phrase_append(struct phrase *phrase, const char *format, ...) PRINTF(2, 3);

/* Takes ranks in rising order. A zeroed list is empty. */
struct rank_list {
	struct rank_range ranges[8];
	size_t range_count;
	size_t count;
	bool cut;
};

void rank_list_add_range(struct rank_list *list, int first, int last);
void rank_list_add(struct rank_list *list, int rank);
struct phrase rank_list_text(const struct rank_list *list); /* "ranks 0-2, 5" */

struct phrase phrase_count(uint64_t count, const char *noun); /* "1,024 calls" */
struct phrase phrase_others(uint64_t count, const char *noun); /* " (and 2 more links)", or "" */
struct phrase phrase_peer(const struct peer *peer); /* "rank 3", an address, or "any" */
struct phrase phrase_transfer(unsigned int code, const struct peer *peer); /* "fi_send to rank 3" */

struct words words_of_error(int error); /* "FI_ETRUNC" */
/* The bytes that were sent, or that arrived. */
struct words words_of_moved(unsigned int code, const struct fiscope_tally *tally,
			    bool lengths_unknown);
/* These give "-" for nothing. */
struct words words_or_dash(uint64_t value, struct words (*words_of)(uint64_t value));
struct words words_of_quantile(const struct histogram *histogram, double share);

/* Members that several parts of the JSON share. */
void json_rank(struct json *json, const char *key, int rank);
void json_peer(struct json *json, const struct peer *peer);
void json_received(struct json *json, unsigned int code, const struct fiscope_tally *tally,
		   bool lengths_unknown);

/* One item of a list, wrapped if out is a terminal. */
void print_bullet(const char *text, FILE *out);

#endif
