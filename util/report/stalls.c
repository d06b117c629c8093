/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Long runs of -FI_EAGAIN. */

#include <stdlib.h>

#include "util/report/phrases.h"

#define NOTABLE_REFUSALS 50
#define NOTABLE_STREAK_NS (500 * NS_PER_MS)
/* A provider refuses the first transfer until it has connected, and the peer may be starting. */
#define NOTABLE_FIRST_STREAK_NS (1500 * NS_PER_MS)

struct stalls {
	size_t count;
	int rank;
	struct peer peer;
	struct record_stall longest;
};

static bool is_notable(const struct record_stall *stall)
{
	return is_own_transfer(stall->subject) && stall->longest_count >= NOTABLE_REFUSALS &&
	       stall->longest_ns >= (stall->accepted ? NOTABLE_STREAK_NS : NOTABLE_FIRST_STREAK_NS);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct stalls *stalls = job->stalls =
		job->stalls ? job->stalls : must_calloc(1, sizeof(*stalls));

	RECORD_EACH (record_stall, stall, record->header, BLOCK_STALL) {
		if (!is_notable(stall))
			continue;
		stalls->count++;
		if (stall->longest_ns > stalls->longest.longest_ns)
			*stalls = (struct stalls){ stalls->count, job->processes[process].rank,
						   *job_peer(job, stall->subject.peer), *stall };
	}
}

static void finish(struct job *job)
{
	const struct stalls *stalls = job->stalls;
	const struct record_stall *stall = &stalls->longest;

	if (stalls->count)
		job_add_finding(
			job, "eagain-streak",
			"Rank %d's %s was refused with -FI_EAGAIN %s times in a row, for %s%s. %s",
			stalls->rank, phrase_transfer(stall->subject.code, &stalls->peer).text,
			words_of_count(stall->longest_count).text,
			words_of_ns(stall->longest_ns).text,
			phrase_others(stalls->count - 1, "streak").text,
			stall->accepted ?
				"A queue was full: see that both ranks poll and that receives are "
				"posted, or enlarge the queue." :
				"None had been accepted before: see that the peer polls and can be "
				"reached.");
}

static void free_stalls(struct job *job)
{
	free(job->stalls);
}

const struct section stalls_section = { .merge = merge, .finish = finish, .free = free_stalls };
