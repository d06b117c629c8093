/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/suspects.h"

#include <stdlib.h>

bool suspects_add(struct suspects *suspects, const struct process *process, uint64_t measure)
{
	*PUSH(suspects->list, suspects->count) = (struct suspect){ process, measure };
	if (suspects->worst.process && measure <= suspects->worst.measure)
		return false;
	suspects->worst = suspects->list[suspects->count - 1];
	return true;
}

struct phrase phrase_suspects(const struct suspects *suspects)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "Rank %d%s", suspects->worst.process->rank,
		      phrase_others(suspects->count - 1, "rank").text);
	return phrase;
}

static int worst_first(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return a->measure != b->measure ? compare_u64(b->measure, a->measure) :
					  a->process->rank - b->process->rank;
}

void finding_take_suspects(struct finding *finding, struct suspects *suspects)
{
	qsort(suspects->list, suspects->count, sizeof(*suspects->list), worst_first);
	finding_add_rank(finding, suspects->worst.process->rank);
	for (size_t i = 0; i < suspects->count; i++)
		finding_add_rank(finding, suspects->list[i].process->rank);
	free(suspects->list);
}
