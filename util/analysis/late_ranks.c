/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This analysis follows each wait from peer to peer, at one instant, to a rank that is not waiting
 * itself.
 */

#include <stdlib.h>

#include "util/analysis/clocks.h"
#include "util/model/profile_parts.h"

#define LONGEST_CHAIN 256
/*
 * The busiest rank is the one with the most time outside MPI. To be blamed for a wait, it must have
 * this many times as much as the waiting rank.
 */
#define CLEARLY_BUSIER 1.1

struct late_rank {
	int rank;
	uint64_t outside_ns; /* This covers the whole profile. */
};

struct ranks_outside {
	size_t count;
	int rank; /* This is one of them. */
};

struct search {
	const struct job *job;
	struct late_rank busiest; /* This rank communicates least. */
	uint64_t *outside_ns; /* Each process has an entry. */
	/*
	 * For each instant and MPI function, this has the busiest of the ranks that were outside
	 * MPI and called that function next.
	 */
	struct map on_their_way;
	struct map outside; /* This has a struct ranks_outside for each instant. */
};

/* A place is a sample and the thread that it belongs to. */
struct place {
	const struct thread *thread;
	struct sample *sample;
};

/* Returns the instant of a sample. All ranks are sampled at the same instants. */
static uint64_t instant_of(const struct thread *thread, size_t index)
{
	uint64_t slot = thread->first_slot + index;

	return (thread->is_exact ? mpi_slot_instant : slot_instant)(slot, thread->level);
}

static enum mpi_call call_at(const struct job *job, struct place place)
{
	const struct stack *stack =
		stack_at(job, place.thread, (size_t)(place.sample - place.thread->samples));

	return stack ? stack->mpi_call : CALL_NONE;
}

static uint64_t arrival_key(const struct job *job, struct place place, uint64_t time)
{
	enum mpi_call call = call_at(job, place);

	return call ? hash_u64(time) + call : 0;
}

/* Returns the rank's sample at a time. A rank communicates if any thread with is_counted does. */
static struct place place_of(const struct job *job, int rank, uint64_t time)
{
	const struct process *process = rank == NO_RANK ? NULL : job_process_of(job, rank);
	struct place place = { 0 };

	if (!process)
		return place;
	THREAD_EACH (thread, &process->profile) {
		uint64_t index = time / slot_length(thread->level) - thread->first_slot;

		if (thread->is_counted && index < thread->sample_count &&
		    (!place.sample || thread->samples[index].state > place.sample->state))
			place = (struct place){ thread, &thread->samples[index] };
	}
	return place;
}

static bool is_outside(const struct job *job, int rank, uint64_t time)
{
	const struct sample *sample = place_of(job, rank, time).sample;

	return sample && sample->state == SAMPLE_OUTSIDE;
}

/* A wait for several requests names the first one's peer alone, which may have sent long ago. */
static bool may_await_busiest(const struct search *search, struct place waiting)
{
	enum mpi_call call = call_at(search->job, waiting);

	return mpi_calls[call].kind == MPI_KIND_COMPLETION && call != CALL_Wait &&
	       call != CALL_Test &&
	       (double)search->busiest.outside_ns >
		       CLEARLY_BUSIER * (double)search->outside_ns[waiting.thread->process];
}

/* Guesses the peer of a wait that names none. */
static int likely_peer(const struct search *search, struct place waiting, uint64_t time)
{
	const struct job *job = search->job;
	const struct ranks_outside *outside = map_get(&search->outside, time);
	const struct late_rank *late;

	if (job->process_count == 2)
		return job->processes[!waiting.thread->process].rank;
	late = map_get(&search->on_their_way, arrival_key(job, waiting, time));
	if (late)
		return late->rank;
	if (outside && outside->count == 1)
		return outside->rank;
	return is_outside(job, search->busiest.rank, time) ? search->busiest.rank : NO_RANK;
}

static void explore(const struct search *search, struct place place, uint64_t time)
{
	enum wait_reason explanation = PEER_UNKNOWN;
	struct sample *chain[LONGEST_CHAIN], *sample;
	bool has_other_peers = false;
	size_t length = 0;
	int rank = NO_RANK;

	while ((sample = place.sample) && sample->state >= SAMPLE_WAITING && !sample->explanation &&
	       length < LONGEST_CHAIN) {
		sample->explanation = BEING_EXPLORED;
		chain[length++] = sample;
		has_other_peers |= may_await_busiest(search, place);
		rank = sample->rank != NO_RANK ? sample->rank : likely_peer(search, place, time);
		place = place_of(search->job, rank, time);
	}
	if (sample && sample->state == SAMPLE_OUTSIDE) {
		explanation = PEER_LATE;
	} else if (sample &&
		   (sample->state == SAMPLE_WORKING || sample->explanation == BEING_EXPLORED)) {
		/* A peer that lacks a CPU only seems to be communicating. */
		explanation = sample->cpu_wait < UINT8_MAX / 2 ? PEER_COMMUNICATING : PEER_UNKNOWN;
	} else if (sample && sample->explanation) {
		explanation = sample->explanation;
		rank = sample->rank;
	}
	if (explanation != PEER_LATE && has_other_peers &&
	    is_outside(search->job, search->busiest.rank, time)) {
		explanation = PEER_LATE;
		rank = search->busiest.rank;
	}
	while (length--) {
		chain[length]->explanation = explanation & 7U;
		if (explanation == PEER_LATE)
			chain[length]->rank = rank;
	}
}

static void survey(struct search *search, const struct thread *thread)
{
	const struct job *job = search->job;
	struct late_rank self = { .rank = job->processes[thread->process].rank };

	MOMENT_EACH (moment, job, thread)
		self.outside_ns += moment.use == USE_OUTSIDE ? moment.ns : 0;
	search->outside_ns[thread->process] = self.outside_ns;
	if (self.outside_ns > search->busiest.outside_ns)
		search->busiest = self;
	for (size_t i = 0; thread->is_exact && i < thread->sample_count; i++) {
		struct place place = { thread, &thread->samples[i] };
		struct ranks_outside *outside;
		struct late_rank *late;
		uint64_t key;

		if (place.sample->state != SAMPLE_OUTSIDE)
			continue;
		outside = map_intern(&search->outside, instant_of(thread, i), sizeof(*outside));
		*outside = (struct ranks_outside){ outside->count + 1, self.rank };
		if (!(key = arrival_key(job, place, instant_of(thread, i))))
			continue;
		late = map_intern(&search->on_their_way, key, sizeof(*late));
		if (self.outside_ns >= late->outside_ns)
			*late = self;
	}
}

static void finish(struct job *job)
{
	struct search search = { .job = job, .busiest.rank = NO_RANK };

	if (job->clocks->disagree)
		return;
	search.outside_ns = must_calloc(job->process_count, sizeof(uint64_t));
	for (size_t process = 0; process < job->process_count; process++)
		if (job->processes[process].profile.counted)
			survey(&search, job->processes[process].profile.counted);
	for (size_t process = 0; process < job->process_count; process++)
		THREAD_EACH (thread, &job->processes[process].profile)
			for (size_t i = 0; thread->is_counted && i < thread->sample_count; i++)
				explore(&search, (struct place){ thread, &thread->samples[i] },
					instant_of(thread, i));
	map_free_values(&search.on_their_way);
	map_free_values(&search.outside);
	free(search.outside_ns);
}

const struct part late_ranks_part = { .finish = finish };
