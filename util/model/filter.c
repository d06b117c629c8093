/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/filter.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

#define OP_PREFIX "fi_"

/* Returns -1 unless a rank starts at *text, which it then moves past. */
static int take_rank(char **text)
{
	long rank = isdigit((unsigned char)**text) ? strtol(*text, text, 10) : -1;

	return rank <= INT_MAX ? (int)rank : -1;
}

static void add_ranks(struct rank_set *set, char *word)
{
	char *rest = word;
	int first = take_rank(&rest), last = first;

	if (*rest == '-') {
		rest++;
		last = take_rank(&rest);
	}
	if (first < 0 || last < first || *rest)
		usage_error("'%s' is neither a rank nor a range such as 4-7", word);
	*PUSH(set->ranges, set->count) = (struct rank_range){ first, last };
}

static void add_op(struct filter *filter, const char *word)
{
	size_t skipped = strncmp(word, OP_PREFIX, strlen(OP_PREFIX)) != 0 ? strlen(OP_PREFIX) : 0;
	struct suggestion suggestion = { .typed = word };

	filter->chooses_ops = true;
	for (unsigned int code = 0; code < FISCOPE_OP_LIMIT; code++) {
		const char *name = fiscope_op_name(code);

		if (strncmp(name, OP_PREFIX, strlen(OP_PREFIX)) != 0)
			continue;
		if (!strcmp(name + skipped, word)) {
			filter->ops[code] = true;
			return;
		}
		suggestion_offer(&suggestion, name + skipped);
	}
	if (suggestion.best)
		usage_error("unknown operation '%s'; did you mean '%s'?", word, suggestion.best);
	usage_error("unknown operation '%s'", word);
}

void filter_add(struct filter *filter, int option, const char *list)
{
	char *copy = must_format("%s", list), *rest = copy, *word;

	while ((word = strsep(&rest, ","))) {
		if (option == OPTION_OP)
			add_op(filter, word);
		else
			add_ranks(option == OPTION_RANK ? &filter->ranks : &filter->peers, word);
	}
	free(copy);
}

void filter_free(struct filter *filter)
{
	free(filter->ranks.ranges);
	free(filter->peers.ranges);
}

bool rank_set_admits(const struct rank_set *set, int rank)
{
	for (size_t i = 0; i < set->count; i++)
		if (rank >= set->ranges[i].first && rank <= set->ranges[i].last)
			return true;
	return !set->count;
}
