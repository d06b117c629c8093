/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds a straggler, a rank that keeps others waiting, in records that have no time profile.
 * It uses the times of polls and receives.
 */

#include "util/findings/straggler.h"

#include <stdlib.h>

#include "util/findings/suspects.h"
#include "util/model/activity.h"
#include "util/model/peers.h"

#define STRAGGLER_RECEIVES 10
#define STRAGGLER_COST_NS (500 * NS_PER_MS)
/*
 * Some rank must wait for the straggler for a quarter of the run, and the median rank must wait
 * three times as long as the straggler does.
 */
#define STRAGGLER_COST_SHARE 4
#define STRAGGLER_CONTRAST 3

/* This is the longest that one process kept another waiting in receives. */
struct lag {
	uint64_t ns; /* This is 0 if it kept nobody waiting. */
	size_t victim;
	uint64_t receives;
};

struct search {
	const struct job *job;
	struct lag *lags; /* Each process has an entry. */
	uint64_t median_waiting;
};

/*
 * Returns the lesser of two upper bounds on a process's wait: its time in polls, and its transfers'
 * time to complete. The first includes the wait for a CPU, which is long on a crowded host.
 */
static uint64_t waiting_of(const struct job *job, size_t process)
{
	const struct activity *activity = &job->processes[process].activity;

	return min_u64(activity->polling_ns + job->processes[process].starved,
		       activity->completion_ns);
}

static void try_lag(struct search *search, size_t suspect, size_t victim,
		    const struct link *receives)
{
	const struct job *job = search->job;
	uint64_t cost = min_u64(receives->receive_ns, job->processes[victim].duration);

	if (receives->receives >= STRAGGLER_RECEIVES &&
	    job->processes[suspect].activity.receives >= STRAGGLER_RECEIVES &&
	    cost >= max_u64(STRAGGLER_COST_NS,
			    job->processes[victim].duration / STRAGGLER_COST_SHARE) &&
	    waiting_of(job, victim) >= cost / STRAGGLER_COST_SHARE &&
	    waiting_of(job, suspect) < search->median_waiting / STRAGGLER_CONTRAST &&
	    cost > search->lags[suspect].ns)
		search->lags[suspect] = (struct lag){ cost, victim, receives->receives };
}

static int rising(const void *left, const void *right)
{
	return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t median_waiting(const struct job *job)
{
	uint64_t *times = must_calloc(job->process_count, sizeof(*times)), median;

	for (size_t i = 0; i < job->process_count; i++)
		times[i] = waiting_of(job, i);
	qsort(times, job->process_count, sizeof(*times), rising);
	median = times[job->process_count / 2];
	free(times);
	return median;
}

static void try_link(struct search *search, const struct link *link)
{
	const struct job *job = search->job;
	const struct process *from = job_process_of(job, link->from);
	const struct process *to = job_process_of(job, link->to);
	const struct link *from_anyone;

	if (!from || !to || from == to)
		return;
	try_lag(search, (size_t)(to - job->processes), (size_t)(from - job->processes), link);
	from_anyone = peers_link(job->peers, link->to, NO_RANK);
	if (from_anyone)
		try_lag(search, (size_t)(from - job->processes), (size_t)(to - job->processes),
			from_anyone);
}

static void report(const struct search *search, struct findings *findings)
{
	const struct job *job = search->job;
	struct suspects suspects = { 0 };
	struct finding *finding;
	const struct lag *lag;
	size_t worst = 0;

	for (size_t i = 0; i < job->process_count; i++)
		if (search->lags[i].ns &&
		    suspects_add(&suspects, &job->processes[i], search->lags[i].ns))
			worst = i;
	if (!suspects.count)
		return;
	lag = &search->lags[worst];
	finding = finding_add(findings, "straggler",
			      "Rank %d on %s%s is behind the others: it waited %s where the median "
			      "rank waited %s, and rank %d spent %s on %s.",
			      job->processes[worst].rank, job->processes[worst].host,
			      phrase_others(suspects.count - 1, "rank").text,
			      format_ns(waiting_of(job, worst)).text,
			      format_ns(search->median_waiting).text,
			      job->processes[lag->victim].rank, format_ns(lag->ns).text,
			      phrase_count(lag->receives, "receive").text);
	finding_advise(finding, "Give it less work, or look for what slows its host.");
	finding_take_suspects(finding, &suspects);
}

void find_straggler_without_samples(const struct job *job, struct findings *findings)
{
	struct search search = {
		.job = job,
		.lags = must_calloc(job->process_count, sizeof(struct lag)),
		.median_waiting = median_waiting(job),
	};

	for (size_t i = 0; i < job->peers->link_count; i++)
		try_link(&search, &job->peers->links[i]);
	report(&search, findings);
	free(search.lags);
}
