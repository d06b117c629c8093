/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_SUSPECTS_H
#define UTIL_FINDINGS_SUSPECTS_H

/*
 * Suspects are the processes that show one finding. The finding describes the worst of them, which
 * has the highest measure, and counts the others.
 */

#include "util/findings/findings.h"
#include "util/findings/phrases.h"

struct suspect {
	const struct process *process;
	uint64_t measure;
};

/* A zeroed list is empty. */
struct suspects {
	struct suspect *list;
	size_t count;
	struct suspect worst;
};

/* Returns whether this process is now the worst. */
bool suspects_add(struct suspects *suspects, const struct process *process, uint64_t measure);
/* Gives "Rank 3 (and 2 more ranks)". */
struct phrase phrase_suspects(const struct suspects *suspects);
/* Gives the finding their ranks, worst first, and frees the list. */
void finding_take_suspects(struct finding *finding, struct suspects *suspects);

#endif
