/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports transfers that the provider refused for a long time. */

#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"
#include "util/model/stalls.h"

#define NOTABLE_REFUSALS 50
#define NOTABLE_STREAK_NS (500 * NS_PER_MS)
/* A provider refuses the first transfer until it has connected, and the peer may be starting. */
#define NOTABLE_FIRST_STREAK_NS (1500 * NS_PER_MS)

static bool is_notable(const struct record_stall *stall)
{
	return stall->longest_count >= NOTABLE_REFUSALS &&
	       stall->longest_ns >= (stall->accepted ? NOTABLE_STREAK_NS : NOTABLE_FIRST_STREAK_NS);
}

void find_eagain_streak(const struct job *job, struct findings *findings)
{
	const struct stall *longest = NULL;
	struct finding *finding;
	size_t count = 0;

	for (size_t i = 0; i < job->stalls->count; i++) {
		const struct stall *stall = &job->stalls->list[i];

		if (!is_notable(&stall->runs))
			continue;
		count++;
		if (!longest || stall->runs.longest_ns > longest->runs.longest_ns)
			longest = stall;
	}
	if (!longest)
		return;
	finding = finding_add(
		findings, "eagain-streak",
		"Rank %d's %s was refused with -FI_EAGAIN %s times in a row, for %s%s.",
		job->processes[longest->process].rank,
		phrase_transfer(longest->runs.category.code, &longest->peer).text,
		format_count(longest->runs.longest_count).text,
		format_ns(longest->runs.longest_ns).text, phrase_others(count - 1, "streak").text);
	if (longest->runs.accepted && !strcmp(job->processes[longest->process].provider, "cxi"))
		finding_advise(finding,
			       "A queue was full, or the receiver's NIC ran out of room to "
			       "match: see that both ranks poll, raise FI_CXI_DEFAULT_CQ_SIZE or "
			       "FI_CXI_DEFAULT_TX_SIZE, or set FI_CXI_RX_MATCH_MODE=hybrid.");
	else if (longest->runs.accepted)
		finding_advise(finding, "A queue was full: see that both ranks poll and that "
					"receives are posted, or enlarge the queue.");
	else
		finding_advise(finding, "None had been accepted before: see that the peer polls "
					"and can be reached.");
	finding_add_rank(finding, longest->peer.rank);
	finding_add_rank(finding, job->processes[longest->process].rank);
}
