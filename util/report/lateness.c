/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ranks that keep others waiting: once by not polling, or all along by being behind. */

#include <stdlib.h>

#include "util/report/pace.h"
#include "util/report/peers.h"
#include "util/report/phrases.h"

/* So much of a gap may be put down to waiting for a CPU, in a process that did. */
#define LONGEST_STARVATION_NS (800 * NS_PER_MS)
#define STRAGGLER_RECEIVES 10
#define STRAGGLER_COST_NS (500 * NS_PER_MS)
/* Its victim waits for a quarter of the run, and the median rank three times as long as it does. */
#define STRAGGLER_COST_SHARE 4
#define STRAGGLER_CONTRAST 3

/* The worst that one process did to another. */
struct charge {
	uint64_t ns; /* 0 if there is none */
	size_t victim;
	uint64_t receives; /* of a lag */
	const char *harm; /* of a gap */
};

struct trial {
	struct job *job;
	struct charge *gaps; /* one for each process, like the next */
	struct charge *lags;
	size_t *last_talkers; /* the peer that was the last to finish, counting from 1 */
	uint64_t median_waiting;
};

static uint64_t length_of(const struct span *span)
{
	return elapsed(span->start, span->end);
}

static uint64_t middle_of(const struct span *span)
{
	return span->start + length_of(span) / 2;
}

static uint64_t last_move_of(const struct rhythm *rhythm)
{
	return max_u64(rhythm->last_transmit, rhythm->last_receive);
}

/* If the sleeper has no more transfers, it was the cause only if the wait ends with the gap. */
static bool sits_out(const struct span *lull, const struct span *gap, const struct rhythm *sleeper)
{
	uint64_t overlap = elapsed(max_u64(lull->start, gap->start), min_u64(lull->end, gap->end));
	uint64_t apart = elapsed(lull->end, gap->end) + elapsed(gap->end, lull->end);

	return overlap >= length_of(gap) / 2 &&
	       (last_move_of(sleeper) > middle_of(gap) || apart <= length_of(gap) / 4);
}

static void charge_gap(struct trial *trial, size_t sleeper, const struct span *gap, size_t victim,
		       const char *harm)
{
	uint64_t excuse = min_u64(trial->job->processes[sleeper].starved, LONGEST_STARVATION_NS);

	if (length_of(gap) >= NOTABLE_GAP_NS + excuse && length_of(gap) > trial->gaps[sleeper].ns)
		trial->gaps[sleeper] = (struct charge){ length_of(gap), victim, .harm = harm };
}

static void try_gaps(struct trial *trial, size_t sleeper, size_t victim)
{
	const struct rhythm *rhythm = &trial->job->pace->rhythms[sleeper];
	const struct spans *lulls = &trial->job->pace->rhythms[victim].lulls;

	for (size_t i = 0, next = 0; i < rhythm->gaps.count; i++) {
		const struct span *gap = &rhythm->gaps.list[i];

		/* Only a lull that covers its middle can cover half of it. */
		while (next < lulls->count && lulls->list[next].end < middle_of(gap))
			next++;
		if (next < lulls->count && sits_out(&lulls->list[next], gap, rhythm))
			charge_gap(trial, sleeper, gap, victim, "waited");
	}
}

static void note_peer(struct trial *trial, size_t process, size_t peer)
{
	const struct rhythm *rhythms = trial->job->pace->rhythms;
	size_t *last = &trial->last_talkers[process];

	if (!*last || last_move_of(&rhythms[peer]) > last_move_of(&rhythms[*last - 1]))
		*last = peer + 1;
}

/* What a rank receives after all its peers have finished was there all along. */
static void try_unread(struct trial *trial, size_t sleeper)
{
	const struct rhythm *rhythms = trial->job->pace->rhythms, *own = &rhythms[sleeper];
	size_t sender = trial->last_talkers[sleeper] - 1;

	for (size_t i = 0; trial->last_talkers[sleeper] && i < own->gaps.count; i++) {
		const struct span *gap = &own->gaps.list[i];

		if (last_move_of(&rhythms[sender]) < middle_of(gap) &&
		    own->last_receive > middle_of(gap))
			charge_gap(trial, sleeper, gap, sender,
				   rhythms[sender].longest_completion >= length_of(gap) / 2 ?
					   "waited" :
					   "had finished and its messages lay unread");
	}
}

/* With nobody else on record, the only sign is a transfer that was outstanding all the while. */
static void try_gaps_alone(struct trial *trial)
{
	const struct rhythm *rhythm = &trial->job->pace->rhythms[0];

	for (size_t i = 0; i < rhythm->gaps.count; i++)
		if (rhythm->longest_completion >= length_of(&rhythm->gaps.list[i]) / 8 * 7)
			charge_gap(trial, 0, &rhythm->gaps.list[i], 0,
				   "had a transfer outstanding");
}

/* Two upper bounds. On a crowded host, a rank that waits spends much of that time off the CPU. */
static uint64_t waiting_of(const struct job *job, size_t process)
{
	const struct rhythm *rhythm = &job->pace->rhythms[process];

	return min_u64(rhythm->polling_ns + job->processes[process].starved, rhythm->completion_ns);
}

static void try_lag(struct trial *trial, size_t suspect, size_t victim, const struct link *receives)
{
	const struct job *job = trial->job;
	uint64_t cost = min_u64(receives->receive_ns, job->processes[victim].duration);

	if (receives->receives >= STRAGGLER_RECEIVES &&
	    job->pace->rhythms[suspect].receives >= STRAGGLER_RECEIVES &&
	    cost >= max_u64(STRAGGLER_COST_NS,
			    job->processes[victim].duration / STRAGGLER_COST_SHARE) &&
	    waiting_of(job, victim) >= cost / STRAGGLER_COST_SHARE &&
	    waiting_of(job, suspect) < trial->median_waiting / STRAGGLER_CONTRAST &&
	    cost > trial->lags[suspect].ns)
		trial->lags[suspect] =
			(struct charge){ cost, victim, .receives = receives->receives };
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

static void try_link(struct trial *trial, const struct link *link)
{
	const struct job *job = trial->job;
	const struct process *from = job_process_of(job, link->from);
	const struct process *to = job_process_of(job, link->to);
	const struct link *from_anyone;
	size_t near, far;

	if (!from || !to || from == to)
		return;
	near = (size_t)(from - job->processes);
	far = (size_t)(to - job->processes);
	note_peer(trial, near, far);
	note_peer(trial, far, near);
	try_gaps(trial, near, far);
	try_gaps(trial, far, near);
	try_lag(trial, far, near, link);
	from_anyone = peers_link(job->peers, link->to, NO_RANK);
	if (from_anyone)
		try_lag(trial, near, far, from_anyone);
}

/* Returns how many processes are charged. */
static size_t find_worst(const struct job *job, const struct charge *charges, size_t *worst)
{
	size_t count = 0;

	*worst = 0;
	for (size_t i = 0; i < job->process_count; i++) {
		count += !!charges[i].ns;
		*worst = charges[i].ns > charges[*worst].ns ? i : *worst;
	}
	return count;
}

static void report_gaps(struct job *job, const struct charge *charges)
{
	size_t worst, count = find_worst(job, charges, &worst), victim = charges[worst].victim;
	const struct rhythm *rhythms = job->pace->rhythms;

	if (!count)
		return;
	job_add_finding(
		job, "polling-gap",
		"Rank %d%s did not poll for %s, while rank %d %s. Gaps inflate completion latency, and the longest on those ranks was %s. Poll during long computations (in MPI, with MPI_Test), or use "
		"a progress thread.",
		job->processes[worst].rank, phrase_others(count - 1, "rank").text,
		words_of_ns(charges[worst].ns).text, job->processes[victim].rank,
		charges[worst].harm,
		words_of_ns(max_u64(rhythms[worst].longest_completion,
				    rhythms[victim].longest_completion))
			.text);
}

static void report_lags(const struct trial *trial)
{
	struct job *job = trial->job;
	size_t worst, count = find_worst(job, trial->lags, &worst);
	const struct charge *charge = &trial->lags[worst];

	if (count)
		job_add_finding(
			job, "straggler",
			"Rank %d on %s%s is behind the others: it waited %s where the median rank "
			"waited %s, and rank %d spent %s on %s. Give it less work, or look for what "
			"slows its host.",
			job->processes[worst].rank, job->processes[worst].host,
			phrase_others(count - 1, "rank").text,
			words_of_ns(waiting_of(job, worst)).text,
			words_of_ns(trial->median_waiting).text,
			job->processes[charge->victim].rank, words_of_ns(charge->ns).text,
			phrase_count(charge->receives, "receive").text);
}

void lateness_judge(struct job *job)
{
	struct trial trial = {
		.job = job,
		.gaps = must_calloc(job->process_count, sizeof(struct charge)),
		.lags = must_calloc(job->process_count, sizeof(struct charge)),
		.last_talkers = must_calloc(job->process_count, sizeof(size_t)),
		.median_waiting = median_waiting(job),
	};

	for (size_t i = 0; i < job->peers->link_count; i++)
		try_link(&trial, &job->peers->links[i]);
	for (size_t i = 0; i < job->process_count; i++)
		try_unread(&trial, i);
	if (job->process_count == 1)
		try_gaps_alone(&trial);
	report_lags(&trial);
	report_gaps(job, trial.gaps);
	free(trial.gaps);
	free(trial.lags);
	free(trial.last_talkers);
}
