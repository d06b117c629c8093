/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds a rank that keeps others waiting by not polling. In a gap a process does not poll
 * libfabric, and in an idle period it polls while it waits for a transfer. The process with the gap
 * is called the sleeper here, and the one that it delays is the victim.
 */

#include <stdlib.h>

#include "util/findings/suspects.h"
#include "util/model/activity.h"
#include "util/model/peers.h"
#include "util/model/pending.h"
#include "util/model/profile.h"

/* If a process waited for a CPU, up to this much of a gap is attributed to that. */
#define MAX_STARVATION_NS (800 * NS_PER_MS)

/* This is a process's longest gap that affected another process. */
struct costly_gap {
	uint64_t ns; /* This is 0 if there is no such gap. */
	size_t victim;
	const char *harm;
};

struct search {
	const struct job *job;
	struct costly_gap *gaps; /* Both arrays have an entry for each process. */
	/* This is 1 plus the index of the peer whose last transfer was latest, or 0. */
	size_t *last_peers;
};

static uint64_t length_of(const struct span *span)
{
	return elapsed(span->start, span->end);
}

static uint64_t middle_of(const struct span *span)
{
	return span->start + length_of(span) / 2;
}

static uint64_t last_transfer_of(const struct activity *activity)
{
	return max_u64(activity->last_transmit, activity->last_receive);
}

/*
 * Returns whether the gap explains the victim's idle period, which must cover half of it. If the
 * process with the gap transfers nothing afterwards, the two must also end at about the same time.
 */
static bool is_idle_during(const struct span *idle, const struct span *gap,
			   const struct activity *sleeper)
{
	uint64_t overlap = elapsed(max_u64(idle->start, gap->start), min_u64(idle->end, gap->end));
	uint64_t apart = elapsed(idle->end, gap->end) + elapsed(gap->end, idle->end);

	return overlap >= length_of(gap) / 2 &&
	       (last_transfer_of(sleeper) > middle_of(gap) || apart <= length_of(gap) / 4);
}

/* Within MPI_Init a rank waits for the launcher and the other ranks, and the program cannot poll. */
static uint64_t part_in_start_up(const struct job *job, size_t process, const struct span *gap)
{
	const struct process_profile *profile = &job->processes[process].profile;

	if (!job->processes[process].mpi || !profile->counted || !profile->start_up_ns)
		return 0;
	return elapsed(gap->start, profile->start_up_end);
}

/* Returns what a rank did at a time. The moment's ns is 0 if the profile does not cover that. */
static struct moment moment_at(const struct job *job, size_t process, uint64_t time)
{
	MOMENT_EACH (moment, job, job->processes[process].profile.counted)
		if (moment.start <= time && time < moment.start + moment.ns)
			return moment;
	return (struct moment){ 0 };
}

static bool has_timed_mpi(const struct process *process)
{
	return process->profile.counted && process->profile.counted->is_exact;
}

/* Returns the first MPI call after a time that the process spent outside MPI, or NULL. */
static const struct stack *call_after(const struct process *process, uint64_t time)
{
	COMPUTING_EACH (sample, &process->computing)
		if ((double)elapsed(sample->began, time) <= sample->stretch_ns)
			return sample->before;
	return NULL;
}

static struct mpi_call_info call_of(const struct stack *stack)
{
	return mpi_calls[stack ? stack->mpi_call : CALL_NONE];
}

static bool is_blocking_message(struct mpi_call_info call, enum mpi_call_trait direction)
{
	return call.kind == MPI_KIND_MESSAGE &&
	       (call.traits & (CALL_SENDS | CALL_RECEIVES | CALL_NONBLOCKING)) == direction;
}

/*
 * Polling helps only if there is something to move. A victim that waits in MPI for a send or a
 * collective that the sleeper has yet to call would wait just as long.
 */
static bool could_polling_help(const struct job *job, size_t sleeper, const struct span *gap,
			       size_t victim)
{
	struct mpi_call_info next, waits_in;
	struct moment wait;

	if (!has_timed_mpi(&job->processes[sleeper]) || !has_timed_mpi(&job->processes[victim]))
		return true;
	next = call_of(call_after(&job->processes[sleeper], middle_of(gap)));
	if (next.kind == MPI_KIND_COMPLETION || next.kind == MPI_KIND_PROBE ||
	    is_blocking_message(next, CALL_RECEIVES))
		return true;
	wait = moment_at(job, victim, middle_of(gap));
	waits_in = call_of(wait.stack);
	/* A victim outside MPI may be waiting in another library that uses libfabric. */
	return wait.ns && (wait.use == USE_OUTSIDE || wait.use == USE_LATE_RECEIVER ||
			   is_blocking_message(waits_in, CALL_SENDS) ||
			   waits_in.kind == MPI_KIND_ONE_SIDED || waits_in.kind == MPI_KIND_EPOCH);
}

static void keep_gap(struct search *search, size_t sleeper, const struct span *gap, size_t victim,
		     const char *harm)
{
	uint64_t excuse = min_u64(search->job->processes[sleeper].starved, MAX_STARVATION_NS) +
			  part_in_start_up(search->job, sleeper, gap);

	if (length_of(gap) >= NOTABLE_GAP_NS + excuse &&
	    length_of(gap) > search->gaps[sleeper].ns &&
	    could_polling_help(search->job, sleeper, gap, victim))
		search->gaps[sleeper] = (struct costly_gap){ length_of(gap), victim, harm };
}

static void try_gaps(struct search *search, size_t sleeper, size_t victim)
{
	const struct activity *activity = &search->job->processes[sleeper].activity;
	const struct spans *idle_periods = &search->job->processes[victim].activity.idle_periods;

	for (size_t i = 0, next = 0; i < activity->gaps.count; i++) {
		const struct span *gap = &activity->gaps.list[i];

		/* Only an idle period that covers the middle of the gap can cover half of it. */
		while (next < idle_periods->count && idle_periods->list[next].end < middle_of(gap))
			next++;
		if (next < idle_periods->count &&
		    is_idle_during(&idle_periods->list[next], gap, activity))
			keep_gap(search, sleeper, gap, victim, "waited");
	}
}

static void note_peer(struct search *search, size_t process, size_t peer)
{
	const struct process *processes = search->job->processes;
	size_t *last = &search->last_peers[process];

	if (!*last || last_transfer_of(&processes[peer].activity) >
			      last_transfer_of(&processes[*last - 1].activity))
		*last = peer + 1;
}

static uint64_t longest_wait_of(const struct job *job, size_t process)
{
	uint64_t oldest;

	outstanding_of(job, process, &oldest);
	return max_u64(oldest, job->processes[process].activity.longest_completion);
}

/*
 * If a rank still receives after a gap, and all its peers had made their last transfers by the
 * middle of that gap, then their messages lay unread during it.
 */
static void try_unread(struct search *search, size_t sleeper)
{
	const struct process *processes = search->job->processes;
	const struct activity *own = &processes[sleeper].activity;
	size_t sender = search->last_peers[sleeper] - 1;

	for (size_t i = 0; search->last_peers[sleeper] && i < own->gaps.count; i++) {
		const struct span *gap = &own->gaps.list[i];

		if (last_transfer_of(&processes[sender].activity) < middle_of(gap) &&
		    own->last_receive > middle_of(gap))
			keep_gap(search, sleeper, gap, sender,
				 longest_wait_of(search->job, sender) >= length_of(gap) / 2 ?
					 "waited" :
					 "had finished and its messages lay unread");
	}
}

/* With only one record, the only evidence is a transfer that was outstanding throughout the gap. */
static void try_gaps_alone(struct search *search)
{
	const struct activity *activity = &search->job->processes[0].activity;

	for (size_t i = 0; i < activity->gaps.count; i++)
		if (activity->longest_completion >= length_of(&activity->gaps.list[i]) / 8 * 7)
			keep_gap(search, 0, &activity->gaps.list[i], 0,
				 "had a transfer outstanding");
}

static void try_link(struct search *search, const struct link *link)
{
	const struct job *job = search->job;
	const struct process *from = job_process_of(job, link->from);
	const struct process *to = job_process_of(job, link->to);
	size_t near, far;

	if (!from || !to || from == to)
		return;
	near = (size_t)(from - job->processes);
	far = (size_t)(to - job->processes);
	note_peer(search, near, far);
	note_peer(search, far, near);
	try_gaps(search, near, far);
	try_gaps(search, far, near);
}

static void report(const struct search *search, struct findings *findings)
{
	const struct job *job = search->job;
	const struct process *processes = job->processes;
	struct suspects suspects = { 0 };
	const struct costly_gap *gap;
	struct finding *finding;
	size_t worst = 0;

	for (size_t i = 0; i < job->process_count; i++)
		if (search->gaps[i].ns &&
		    suspects_add(&suspects, &job->processes[i], search->gaps[i].ns))
			worst = i;
	if (!suspects.count)
		return;
	gap = &search->gaps[worst];
	finding = finding_add(
		findings, "polling-gap",
		"%s did not poll for %s, while rank %d %s. Gaps inflate completion latency, and "
		"the longest on those ranks was %s.",
		phrase_suspects(&suspects).text, format_ns(gap->ns).text,
		job->processes[gap->victim].rank, gap->harm,
		format_ns(max_u64(processes[worst].activity.longest_completion,
				  processes[gap->victim].activity.longest_completion))
			.text);
	finding_advise(finding, "Poll during long computations (in MPI, with MPI_Test), or use a "
				"progress thread.");
	finding_take_suspects(finding, &suspects);
}

void find_polling_gap(const struct job *job, struct findings *findings)
{
	struct search search = {
		.job = job,
		.gaps = must_calloc(job->process_count, sizeof(struct costly_gap)),
		.last_peers = must_calloc(job->process_count, sizeof(size_t)),
	};

	for (size_t i = 0; i < job->peers->link_count; i++)
		try_link(&search, &job->peers->links[i]);
	for (size_t i = 0; i < job->process_count; i++)
		try_unread(&search, i);
	if (job->process_count == 1)
		try_gaps_alone(&search);
	report(&search, findings);
	free(search.gaps);
	free(search.last_peers);
}
