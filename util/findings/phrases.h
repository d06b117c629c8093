/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_PHRASES_H
#define UTIL_FINDINGS_PHRASES_H

/*
 * These functions make parts of sentences and table cells, and return them by value, as those of
 * src/text/units.h do.
 */

#include "src/text/units.h"
#include "util/model/mpi_tags.h"
#include "util/model/rules.h"

struct phrase {
	char text[640];
};

struct phrase phrase_of(const char *format, ...) PRINTF(1, 2);
void phrase_append(struct phrase *phrase, const char *format, ...) PRINTF(2, 3);

/* Ranks must be added to the list in rising order. A zeroed list is empty. */
struct rank_list {
	struct rank_range ranges[8];
	size_t range_count;
	size_t count;
	bool cut;
};

void rank_list_add_range(struct rank_list *list, int first, int last);
void rank_list_add(struct rank_list *list, int rank);
struct rank_list rank_list_of(const int *ranks, size_t count); /* The ranks may be in any order. */
struct phrase rank_list_text(const struct rank_list *list); /* Gives "ranks 0-2, 5". */

struct phrase phrase_count(uint64_t count, const char *noun); /* Gives "1,024 calls". */
/* Gives " (and 2 more links)", or "". */
struct phrase phrase_others(uint64_t count, const char *noun);
/* Gives "rank 3", or the text "otherwise" for NO_RANK. */
struct phrase phrase_rank(int rank, const char *otherwise);
struct phrase phrase_peer(const struct peer *peer); /* Gives "rank 3", an address, or "any". */
/* Gives "fi_send to rank 3". */
struct phrase phrase_transfer(unsigned int code, const struct peer *peer);
/* Gives "tag 7 on MPI_COMM_WORLD". */
struct phrase phrase_envelope(const struct mpi_envelope *envelope);
/* Gives what phrase_envelope() does, or "tag 0x7" if the envelope is unknown. */
struct phrase phrase_tag(const struct mpi_envelope *envelope, uint64_t tag);

struct formatted format_error(int error); /* Gives "FI_ETRUNC". */

/*
 * Returns a text such as "a, b and 3 more", which the caller frees, or NULL if no rule passes the
 * test.
 */
char *rule_names(const struct rules *rules, bool (*test)(const struct reported_rule *rule));

#endif
