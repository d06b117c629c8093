/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_FILTER_H
#define UTIL_MODEL_FILTER_H

/* A filter holds the options --rank, --op and --peer. A zeroed filter lets everything through. */

#include <fiscope/ops.h>

#include "util/command/command.h"

struct rank_set {
	struct rank_range {
		int first;
		int last;
	} * ranges;
	size_t count;
};

struct filter {
	struct rank_set ranks;
	struct rank_set peers;
	bool chooses_ops;
	bool ops[FISCOPE_OP_LIMIT];
};

enum { OPTION_RANK = 256, OPTION_OP, OPTION_PEER };

/* clang-format off */
#define FILTER_OPTIONS                                    \
	{ "rank", required_argument, NULL, OPTION_RANK }, \
	{ "op", required_argument, NULL, OPTION_OP },     \
	{ "peer", required_argument, NULL, OPTION_PEER }
/* clang-format on */

#define FILTER_USAGE                                                          \
	"  --rank LIST       only these ranks, such as 0,4-7\n"               \
	"  --op LIST         only these operations, such as tsend,fi_trecv\n" \
	"  --peer LIST       only transfers with these ranks\n"

/* Takes one of FILTER_OPTIONS. A bad list is a usage error. */
void filter_add(struct filter *filter, int option, const char *list);
void filter_free(struct filter *filter);

bool rank_set_admits(const struct rank_set *set, int rank);

static inline bool filter_is_set(const struct filter *filter)
{
	return filter->ranks.count || filter->peers.count || filter->chooses_ops;
}

static inline bool filter_admits(const struct filter *filter, int rank, unsigned int code, int peer)
{
	return rank_set_admits(&filter->ranks, rank) && rank_set_admits(&filter->peers, peer) &&
	       (!filter->chooses_ops || filter->ops[code]);
}

/* Returns whether either of the two ranks may be shown, with the other as its peer. */
static inline bool filter_admits_pair(const struct filter *filter, int one, int other)
{
	return (rank_set_admits(&filter->ranks, one) && rank_set_admits(&filter->peers, other)) ||
	       (rank_set_admits(&filter->ranks, other) && rank_set_admits(&filter->peers, one));
}

#endif
